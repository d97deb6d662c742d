import { expect, test } from "vitest";
import { openChat } from "../ts/storage-support.js";
import { memoryStorage } from "millrace/storage";
import { turn } from "millrace/testing";
import { simulate } from "./chats/world.js";

/** Beyond the everyday seeds, these have found faults. */
const REGRESSIONS = [
  13593, 15057, 19337, 24286, 26613, 27553, 31391, 41683, 42181, 42943, 45839, 64362, 73876,
];

const { SEED, SEEDS = "2000" } = process.env;
const [first, count] = [Number(SEED ?? 0), SEED && !process.env.SEEDS ? 1 : Number(SEEDS)];

test(
  `chats on one storage lose no message, run no tool twice, settle and agree (${count} seeds)`,
  { timeout: 60_000 + count * 200 },
  async () => {
    // The lazy chunks and the wasm load on the real clock.
    await (await openChat(memoryStorage(), [turn.text("Ready")])).chat.sendMessage("Load");
    const seen = new Set();
    const seeds = Array.from({ length: count }, (_, at) => first + at);
    for (const seed of SEED ? seeds : [...REGRESSIONS, ...seeds]) {
      const world = await simulate(seed);
      expect(world.violations, `SEED=${seed}\n${world.log.join("\n")}\n`).toEqual([]);
      for (const name of world.seen) seen.add(name);
    }
    if (count < 1000) return;
    const rare = [
      "switchBranch",
      "sendQueued",
      "deleteThread",
      "conflict",
      "unanswered write",
      "edit item",
    ];
    expect([...seen]).toEqual(expect.arrayContaining(rare));
  },
);
