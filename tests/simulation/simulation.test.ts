// SEED=123 repeats one conversation.

import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { assertSameOutline, outline } from "./contract.js";
import { random } from "./random.js";
import { converse } from "./world.js";

const RUNS = 10_000;
const CRASHES = 500;
const TEN_MINUTES = 600_000;

beforeAll(() => void vi.useFakeTimers({ toFake: ["Date", "setTimeout", "clearTimeout"] }));
afterAll(() => void vi.useRealTimers());

/** Moves the clock on whenever nothing else can happen, and names the seed of a failure. */
async function simulate(seed, play) {
  let isDone = false;
  const playing = play().finally(() => (isDone = true));
  playing.catch(() => {});
  while (!isDone) {
    await new Promise(setImmediate);
    if (!isDone) vi.advanceTimersToNextTimer();
  }
  vi.clearAllTimers();
  return playing.catch((error) => {
    error.message = `With SEED=${seed}: ${error.message}`;
    throw error;
  });
}

const only = process.env.SEED;

test(
  `the contracts hold through ${RUNS} runs with faults, stops and steers`,
  { timeout: TEN_MINUTES },
  async () => {
    if (only) return void (await simulate(only, () => converse(only, { chaos: true })));
    const seen = new Set();
    for (let seed = 0, runs = 0; runs < RUNS; seed++) {
      const world = await simulate(seed, () => converse(seed, { chaos: true }));
      runs += world.runs;
      for (const thing of [...world.seen, ...world.statuses]) seen.add(thing);
    }
    const wanted = `complete paused aborted max-steps error step.reset provider.retry provider.fallback
    tool.denied question.asked subagent.done input.steered compaction.done`;
    expect([...seen]).toEqual(expect.arrayContaining(wanted.split(/\s+/)));
  },
);

test(
  "an agent thrown away at a checkpoint resumes from its messages",
  { timeout: TEN_MINUTES },
  async () => {
    const kinds = new Set();
    for (const seed of only ? [only] : Array(CRASHES).keys()) {
      await simulate(seed, async () => {
        const calm = await converse(seed, {});
        const crashed = await converse(seed, {
          crashAt: random(seed, "crash").below(calm.checkpoints),
        });
        expect(crashed.result.status).toBe("complete");

        const isInFlight = (part) =>
          part.toolMetadata?.millrace.started && !part.state.startsWith("output-");
        const lost = crashed.crash
          .at(-1)
          .parts.filter((part) => isInFlight(part) && part.type !== "tool-repeatable");
        const [expected, actual] = [calm, crashed].map(({ result }) =>
          outline(result.messages.at(-1)),
        );
        actual.forEach((part, index) => {
          if (!lost.some(({ toolCallId }) => toolCallId === part.id)) return;
          expect(part.errorText).toContain("outcome is unknown");
          actual[index] = expected[index];
        });
        assertSameOutline(actual, expected);
        kinds.add(lost.length > 0);
      });
    }
    if (!only) expect(kinds.size).toBe(2);
  },
);
