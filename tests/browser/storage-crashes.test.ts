import { turn } from "millrace/testing";
import { expect, test } from "vitest";
import { faultsIn, textOf } from "../ts/chat-support.js";
import { useSite } from "./storage-site.js";

const startSite = useSite();
const SEED = Number(process.env.SEED ?? 7);
const ROUNDS = 100;
const REPLY = "All of that is done now.";

/** Each user message gets a step of two tools, then one with an approval, then the reply. */
function script({ body: { messages } }, index) {
  const steps = messages
    .slice(messages.findLastIndex(({ role }) => role === "user"))
    .filter(({ role }) => role === "assistant");
  const call = (name, at) => ({ name, id: `${name}-${index}-${at}`, input: { to: "someone" } });
  const names = [
    ["mail", "look"],
    ["pay", "mail"],
  ][steps.length];
  return names ? turn.toolCalls(names.map(call), { text: "One moment." }) : turn.text(REPLY);
}

/** Runs in the page: acts as a user would, and gives the accepted messages at the `count`th event. */
function useUntil([round, count]) {
  const { chat } = window;
  const accepted = [];
  return new Promise((resolve) => {
    chat.listen(() => --count === 0 && resolve(accepted));
    void (async () => {
      for (let sent = 0; count > 0;) {
        await chat.resumeStream();
        const { pending, queue } = chat.getState();
        if (pending[0]) await chat.addToolApprovalResponse({ id: pending[0].id, approved: true });
        else if (queue[0]) await chat.sendQueued();
        else {
          const [first, second] = [`m${round}.${sent++}`, `m${round}.${sent++}`];
          const sending = chat.sendMessage(first);
          if (round % 3 === 0) void chat.sendMessage(second);
          await sending;
          // Once `sendMessage` has resolved, what the chat shows must not be lost.
          accepted.push(first, ...(round % 3 === 0 ? [second] : []));
        }
      }
    })();
  });
}

test(
  `${ROUNDS} reloads and kills lose no message and run no tool twice (seed ${SEED})`,
  { timeout: 900_000 },
  async () => {
    let state = SEED;
    const random = (limit) => (state = (state * 48271) % 2147483647) % limit;
    const { openTab, runs, requests } = await startSite(script, {
      mock: { delayMs: 1, deltaLength: 12 },
    });
    const accepted = [];

    let tab = await openTab();
    for (let round = 0; round < ROUNDS; round++) {
      accepted.push(...(await tab.page.evaluate(useUntil, [round, 1 + random(90)])));
      if (random(5) > 0) {
        await tab.reload();
      } else {
        await tab.kill();
        tab = await openTab();
      }
    }
    await tab.shows({ status: "ready" });
    await tab.call("sendMessage", "last");

    const { messages, queued, storageError, branches } = await tab.state();
    const asked = [...messages.filter(({ role }) => role === "user").map(textOf), ...queued];
    const sentToModel = requests.flatMap(({ body }) =>
      body.messages.filter(({ role }) => role === "user").slice(-1),
    );
    expect(asked).toEqual(
      expect.arrayContaining([...accepted, ...sentToModel.map(({ content }) => content)]),
    );
    expect(asked).toEqual([...new Set(asked)]);
    const once = runs.filter(({ name }) => name !== "look").map(({ toolCallId }) => toolCallId);
    expect(once).toEqual([...new Set(once)]);
    expect(requests.flatMap(faultsIn)).toEqual([]);
    expect(messages.map(textOf).filter((text) => text.split(REPLY).length > 2)).toEqual([]);
    expect([storageError, Object.values(branches).filter(({ count }) => count > 1)]).toEqual([
      undefined,
      [],
    ]);

    // The loop met what it is meant to test.
    expect(accepted.length).toBeGreaterThan(10);
    expect(runs.filter(({ name }) => name === "pay").length).toBeGreaterThan(5);
    expect(JSON.stringify(messages)).toContain('"interrupted":true');
  },
);
