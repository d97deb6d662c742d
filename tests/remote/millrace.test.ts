/* eslint-disable @typescript-eslint/no-explicit-any -- wire JSON has no types */
import { createAgent, createChat, tool, type AgentOptions } from "millrace";
import { connect } from "millrace/remote";
import { mockModel, turn } from "millrace/testing";
import { subagent, todos } from "millrace/tools";
import { describe, expect, test, vi } from "vitest";
import { backend, chatOn, Feed, partsOf, sse, transcriptOf } from "./support.js";

const protocol = "millrace";
const url = "http://backend.test/api";
const start = [
  { type: "run.start", messageId: "ignored" },
  { type: "step.start", step: 1 },
];
const done = (status = "complete") => ({ type: "run.done", result: { status } });
const call = { toolCallId: "c1", toolName: "pay" };
const gate = sse(
  ...start,
  { type: "tool.input.start", ...call },
  { type: "tool.input.done", ...call, input: { cents: 5 } },
  { type: "step.done", step: 1, finishReason: "tool-calls", usage: {} },
  { type: "approval.requested", kind: "approval", id: "c1", ...call, signature: "signed" },
  done("paused"),
);

test("gives the events and state of the local run whose events it reads", async () => {
  const inputSchema = { type: "object" };
  const settings = { model: "gpt-5", baseURL: "http://model.test" };
  const child = createAgent({
    ...settings,
    fetch: mockModel([turn.text("Found.")], { strict: true }),
  });
  const options: AgentOptions = {
    ...settings,
    fetch: mockModel(
      [
        turn.toolCall("run", {}),
        turn.toolCall("todos", { todos: [{ id: "1", content: "Bake", status: "pending" }] }),
        turn.toolCall("helper", { task: "Look" }),
        turn.text("Héllo 👋"),
      ],
      { strict: true },
    ),
    tools: {
      run: tool({
        inputSchema,
        async *execute(_, { shell, emit }) {
          shell("out", "stderr");
          emit?.("progress", { half: true });
          yield 1;
          yield null;
        },
      }),
      todos: todos(),
      helper: subagent({ agent: child, description: "Helps" }),
    },
  };
  const events: any[] = [];
  const local = createChat({ agent: createAgent(options), onEvent: (event) => events.push(event) });
  await local.sendMessage("Hi");
  const bare = ({ runId: _, messageId: __, threadId: ___, result, ...event }: any) =>
    result ? { ...event, result: { ...result, messages: undefined, pending: undefined } } : event;

  const remote = chatOn({ protocol, ...backend([sse(...events.map(bare))]) });
  await remote.sendMessage("Hi");

  expect(remote.events.map(bare)).toEqual(events.map(bare));
  expect(remote.events[0].threadId).toBe(remote.getState().threadId);
  const { messages, shell, subagents, usage, todos: list } = local.getState();
  expect(Object.keys({ ...shell, ...subagents })).toHaveLength(2);
  expect(remote.getState()).toMatchObject({ shell, subagents, usage, todos: list });
  expect({ ...remote.getState().messages[1], id: "" }).toEqual({ ...messages[1], id: "" });
});

test("posts the history, the surface and only what was chosen", async () => {
  const server = backend(() => sse(done()));
  const chat = chatOn({ protocol, ...server, body: () => ({ tenant: 1, trigger: "no" }) });
  await chat.sendMessage("One");
  await chat.setModel("small");
  await chat.sendMessage("Two", { body: { extra: true } });
  expect(server.requests[0].body).toEqual({
    tenant: 1,
    threadId: chat.getState().threadId,
    messages: [expect.objectContaining({ role: "user" })],
    messageId: (chat.events[0] as any).messageId,
    trigger: "send",
    surface: "chat",
    canReset: true,
  });
  expect(server.requests[1].body).toMatchObject({ model: "small", extra: true });
});

test("refuses what the protocol cannot carry", async () => {
  const server = backend(() => new Feed());
  const agent = connect({ protocol, url, ...server });
  const unsupported = { code: "unsupported" };
  await expect(agent.send("Hi", { output: { schema: {} } })).rejects.toMatchObject(unsupported);
  await expect(agent.send("Hi", { model: { model: "a" } })).rejects.toMatchObject(unsupported);
  expect(server.requests).toEqual([]);
  const run = agent.stream("Hi");
  await expect(run.steer("More")).rejects.toMatchObject(unsupported);
  agent.dispose();
  expect((await run.result).status).toBe("aborted");
});

test("forwards unknown events, and drops repeated ones", async () => {
  const delta = { type: "text.delta", partId: "t", text: "Hi", seq: 5 };
  const chat = chatOn({
    protocol,
    ...backend([sse(...start, delta, delta, { type: "new", a: 1 }, done())]),
  });
  await chat.sendMessage("Hi");
  expect(transcriptOf(chat)[1]).toBe("assistant: Hi");
  expect(chat.events).toContainEqual(expect.objectContaining({ type: "new", a: 1 }));
});

test("stores signatures, and keeps them from listeners", async () => {
  const compaction = { type: "compaction.done", compaction: { summary: "S" }, signature: "sealed" };
  const chat = chatOn({ protocol, ...backend([sse(compaction) + gate]) });
  await chat.sendMessage("Pay");
  expect(partsOf(chat)[0].toolMetadata.millrace.signature).toBe("signed");
  expect(chat.getState().messages[1].metadata).toMatchObject({
    millrace: { compaction: { summary: "S", signature: "sealed" } },
  });
  expect(chat.events.filter((event) => "signature" in event)).toEqual([]);
});

describe("a stream that ends before its run", () => {
  const partial = [
    { type: "text.delta", partId: "t", text: "So far" },
    { type: "tool.input.start", ...call },
    { type: "tool.input.delta", ...call, text: '{"ce' },
  ];

  test("closes what was open, and keeps the text", async () => {
    const agent = connect({ protocol, url, ...backend([sse(...start, ...partial)]) });
    const error = await agent.send("Hi").catch((error) => error);
    expect(error).toMatchObject({ code: "truncated", result: { text: "So far" } });
    expect(error.result.messages[1]).toMatchObject({
      status: "incomplete",
      parts: [{}, { text: "So far", state: "done" }, { state: "output-error", rawInput: '{"ce' }],
    });
  });

  test("withdraws unchecked text when it is stopped", async () => {
    const feed = new Feed().send({ type: "step.start", step: 1, guarded: true }, partial[0]);
    const chat = chatOn({ protocol, ...backend([feed]) });
    void chat.sendMessage("Hi");
    await vi.waitUntil(() => chat.getState().status === "streaming", 30_000);
    await chat.stop();
    expect(transcriptOf(chat)).toEqual(["user: Hi"]);
    expect(feed.isCancelled).toBe(true);
  });
});

describe("an approved call", () => {
  async function approve(answer: string | Response) {
    const server = backend([gate, answer, sse(done())]);
    const chat = chatOn({ protocol, ...server });
    await chat.sendMessage("Pay");
    await chat.addToolApprovalResponse({ id: "c1", approved: true });
    const posted = (index: number) => server.requests[index].body.messages[1].parts[1];
    return { chat, posted };
  }

  test("is posted unmarked, and never again after a dropped connection", async () => {
    const { chat, posted } = await approve("");
    expect(posted(1).state).toBe("approval-responded");
    expect(posted(1).toolMetadata.millrace.started).toBeUndefined();
    await chat.resumeStream();
    expect(posted(2)).toMatchObject({
      state: "output-error",
      toolMetadata: { millrace: { started: true, interrupted: true } },
    });
  });

  test("can be sent again after a refusal", async () => {
    const refusal = { error: { code: "limit", message: "Not now" } };
    const { chat, posted } = await approve(Response.json(refusal, { status: 429 }));
    expect(chat.getState().error).toMatchObject({ code: "limit", status: 429 });
    await chat.resumeStream();
    expect(posted(2)).toEqual(posted(1));
  });

  test("is not posted while it is still pending", async () => {
    const server = backend([gate]);
    const agent = connect({ protocol, url, ...server });
    const { messages } = await agent.send("Pay");
    expect(await agent.resume(messages).result).toMatchObject({
      status: "paused",
      pending: [call],
    });
    expect(server.requests).toHaveLength(1);
  });
});

test("leaves a message that was too large out of later posts", async () => {
  const server = backend([new Response("Too large", { status: 413 }), sse(done())]);
  const chat = chatOn({ protocol, ...server });
  await chat.sendMessage("Huge");
  await chat.sendMessage("Small");
  expect(chat.getState().messages[0].metadata).toEqual({ millrace: { refused: true } });
  expect(server.requests[1].body.messages).toMatchObject([{ parts: [{ text: "Small" }] }]);
});
