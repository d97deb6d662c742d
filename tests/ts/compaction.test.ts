import { createChat } from "millrace";
import { turn } from "millrace/testing";
import { expect, test } from "vitest";
import { collect, failure, ofType, roundTrip, sent, setUp, typesOf } from "../support/agent.js";

/** Three exchanges, each with a call. */
function history({ output = "short", text = "short" }) {
  return [1, 2, 3].flatMap((n) => [
    { id: `u${n}`, role: "user", parts: [{ type: "text", text: `question-${n} ${text}` }] },
    {
      id: `a${n}`,
      role: "assistant",
      parts: [
        { type: "step-start" },
        {
          type: "tool-t",
          toolCallId: `c${n}`,
          state: "output-available",
          input: {},
          output: `output-${n} ${output}`,
        },
        { type: "step-start" },
        { type: "text", text: `answer-${n}` },
      ],
    },
  ]);
}

const long = "word ".repeat(400);
const compaction = { contextWindow: 1_250, keepRecent: 3 };
const marks = (request) =>
  sent(request)
    .match(/(question|output|answer)-\d|SUMMARY/g)
    .join(" ");

test("a conversation that fits is left alone", async () => {
  const { agent } = setUp([turn.text("Hi")], { compaction });
  const { events } = await collect(agent.stream("Next", { messages: history({}) }));
  expect(typesOf(events)).not.toContain("compaction.start");
});

test("old tool outputs go first, and the transcript stays", async () => {
  const messages = history({ output: long });
  const { agent, requests } = setUp([turn.text("Hi")], { compaction });
  const { events, result } = await collect(agent.stream("Next", { messages }));
  expect(marks(requests[0])).toBe(
    "question-1 answer-1 question-2 answer-2 question-3 output-3 answer-3",
  );
  const [done] = ofType(events, "compaction.done");
  expect(done.tokensAfter).toBeLessThan(done.tokensBefore / 2);
  expect(result.messages.slice(0, 6)).toEqual(messages);
});

test("then comes a summary, which later runs reuse from the messages", async () => {
  const turns = [turn.text("SUMMARY"), turn.text("Hi"), turn.text("Again")];
  const { agent, requests } = setUp(turns, { compaction: { ...compaction, model: "small" } });
  const chat = createChat({ agent, messages: history({ text: long }) });
  await chat.sendMessage("Next");
  expect(requests[0].body.model).toBe("small");
  expect(marks(requests[0])).toContain("question-1 output-1 answer-1");
  expect(marks(requests[1])).toBe("SUMMARY output-3 answer-3");
  expect(chat.getState()).toMatchObject({
    usage: { inputTokens: 20 },
    context: { tokens: 15, window: 1_250 },
  });
  expect(chat.getState().messages).toHaveLength(8);

  await agent.send("More", { messages: roundTrip(chat.getState().messages) });
  expect(marks(requests[2])).toBe("SUMMARY output-3 answer-3");
});

test.each([
  ["fails", turn.error(500)],
  ["is cut off", turn.text("SUMMARY", { finishReason: "length" })],
  ["is empty", turn.text("")],
])("a summary that %s loses nothing", async (_, summary) => {
  const { agent, requests } = setUp([summary, turn.text("Hi")], { compaction });
  const { events } = await collect(agent.stream("Next", { messages: history({ text: long }) }));
  expect(ofType(events, "compaction.done")[0].errorText).toBeTruthy();
  expect(marks(requests[1])).toMatch(/^question-1 .*answer-3$/);
});

test("an overflow compacts once and retries", async () => {
  const overflow = turn.error(400, { message: "prompt is too long" });
  const messages = history({});
  const saved = setUp([overflow, turn.text("SUMMARY"), turn.text("Hi")], { compaction });
  expect((await saved.agent.send("Next", { messages })).steps).toMatchObject([{ text: "Hi" }]);
  expect(marks(saved.requests[2])).toBe("SUMMARY output-3 answer-3");

  const lost = setUp([overflow, turn.text("SUMMARY"), overflow], { compaction });
  expect((await failure(lost.agent.send("Next", { messages }))).code).toBe("context_overflow");
  expect(lost.requests).toHaveLength(3);
});

test.each([
  [
    "pruned",
    { prunedBefore: { messageId: "a3", part: 3 } },
    "question-1 answer-1 question-2 answer-2 question-3",
  ],
  ["summarised", { summarizedBefore: { messageId: "a3", part: 3 }, summary: "SUMMARY" }, "SUMMARY"],
])("an output that was %s is not read again at each step", async (_, stored, start) => {
  let reads = 0;
  const messages = history({});
  for (const { parts } of messages.filter(({ role }) => role === "assistant")) {
    parts[1].output = { toJSON: () => (reads++, long) };
  }
  messages.at(-1).metadata = { millrace: { compaction: stored } };
  const readsAtStep = [];
  const { agent, requests } = setUp([turn.toolCall("t"), turn.toolCall("t"), turn.text("Hi")], {
    compaction: { contextWindow: 100_000 },
    hooks: { afterStep: () => readsAtStep.push(reads) },
  });
  await agent.send("Next", { messages });
  expect(marks(requests[2])).toBe(`${start} answer-3`);
  expect(sent(requests[2])).not.toMatch(/word|----/);
  expect(readsAtStep[2]).toBe(readsAtStep[0]);
});
