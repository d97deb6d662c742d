// What a chat does in a turn must not grow with its history. These tests count reads, not time.

import { createChat } from "millrace";
import { memoryStorage } from "millrace/storage";
import { turn } from "millrace/testing";
import { expect, onTestFinished, test } from "vitest";
import { agentOver } from "../../pkg/src/shim/run/agent.js";
import { withContinueRequests } from "../../pkg/src/shim/run/continue-request.js";
import { grantsIn } from "../../pkg/src/shim/run/grants.js";
import { applyPatches } from "../../pkg/src/shim/run/patches.js";
import { chatWith, spyTool, texts } from "./chat-support.js";

const usage = { inputTokens: 1 };

function partsOf(id: string) {
  const call = { type: "tool-search", toolCallId: id, state: "output-available", output: "A mill" };
  return [call, { type: "text", text: "Found" }];
}

/** Questions, and answers with a call each. `counter` counts every read of one's fields. */
function historyOf(length: number, counter: { reads: number }) {
  return Array.from({ length }, (_, index) => {
    const id = `message-${index}`;
    const message =
      index % 2
        ? { id, role: "assistant", parts: partsOf(id), metadata: { millrace: { usage } } }
        : { id, role: "user", parts: [{ type: "text", text: "Which mill?" }] };
    return new Proxy(message, { get: (target, name) => (counter.reads++, target[name]) });
  });
}

/** Asks of the history what the loop does, and writes a reply by patches. */
async function drive(activeRun) {
  const { display, messageId: id } = activeRun;
  activeRun.emit({ type: "run.start", messageId: id });
  await activeRun.request.checkpoint();
  withContinueRequests(display.read().messages);
  grantsIn(display.read().messages);
  const changes = [
    [[], { id, role: "assistant", status: "running", parts: [] }],
    [["parts"], partsOf(id)],
    [["metadata", "millrace", "usage"], usage],
    [["status"], "complete"],
  ];
  for (const [path, value] of changes) {
    display.expect((state) => applyPatches(state, [{ op: "set", id, path, value }]), true);
    await activeRun.request.checkpoint();
  }
  activeRun.emit({ type: "run.done", result: { status: "complete", steps: [] } });
}

async function readsInWarmTurn(length: number, { isStored, isBranched }) {
  const counter = { reads: 0 };
  const chat = createChat({
    agent: agentOver({ drive, warm: async () => {} }),
    messages: historyOf(length, counter),
    storage: isStored ? memoryStorage() : undefined,
  });
  onTestFinished(chat.dispose);
  chat.subscribe(() => {});
  await chat.sendMessage("One");
  if (isBranched) await chat.regenerate();
  await chat.settled();

  counter.reads = 0;
  await chat.sendMessage("Two");
  await chat.settled();
  const { reads } = counter;

  const { messages, branches, usage } = chat.getState();
  expect(texts(chat).slice(-4)).toEqual(["One", "Found", "Two", "Found"]);
  expect(usage).toEqual({ inputTokens: length / 2 + 2 });
  expect(Object.keys(branches)).toEqual(messages.map(({ id }) => id));
  expect(branches[messages.at(-3).id].count).toBe(isBranched ? 2 : 1);
  return reads;
}

test.each([
  { isStored: false, isBranched: false },
  { isStored: false, isBranched: true },
  { isStored: true, isBranched: false },
  { isStored: true, isBranched: true },
])("a turn reads no more of 4,000 old messages than of 40: %o", async (kind) => {
  expect(await readsInWarmTurn(4000, kind)).toBe(await readsInWarmTurn(40, kind));
});

test("a call copies the old messages only if its tool reads them", async () => {
  const counter = { reads: 0 };
  const search = spyTool({
    needsApproval: () => ((counter.reads = 0), false),
    execute: (_input, context) => [counter.reads, context.messages.length],
  });
  const { chat, state } = chatWith([turn.toolCall("search", {}), turn.text("Found")], {
    agent: { tools: { search } },
    messages: historyOf(40, counter),
  });
  await chat.sendMessage("One");
  const call = state()
    .messages.at(-1)
    .parts.find(({ toolCallId }) => toolCallId);
  expect(call.output).toEqual([0, 41]);
});

test("totals follow messages that the app has changed in place, and set again", () => {
  const messages = historyOf(4, { reads: 0 });
  const chat = createChat({ agent: agentOver({ drive, warm: async () => {} }), messages });
  expect(chat.getState().usage).toEqual({ inputTokens: 2 });
  messages[1].metadata = { millrace: { usage: { inputTokens: 10 } } };
  chat.setMessages(messages.slice(0, 3));
  expect(chat.getState().usage).toEqual({ inputTokens: 10 });
});
