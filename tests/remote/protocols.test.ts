import { connect } from "millrace/remote";
import { describe, expect, test } from "vitest";
import { agUiRun } from "./streams.js";
import { backend, chatOn, Feed, partsOf, sse, transcriptOf } from "./support.js";

const url = "http://backend.test/api";

describe("ai-sdk", () => {
  const protocol = "ai-sdk";
  const opening = [
    { type: "start", messageId: "m" },
    { type: "text-start", id: "0" },
    { type: "text-delta", id: "0", delta: "One" },
  ];

  test("resumeStream replaces a partly shown message with its replay, and 204 changes nothing", async () => {
    const whole = sse(...opening, { type: "text-delta", id: "0", delta: " two" }, "[DONE]");
    const server = backend([sse(...opening), whole, new Response(null, { status: 204 })]);
    const chat = chatOn({ protocol, ...server }, { id: "a/b" });
    await chat.sendMessage("Hi");
    expect(chat.getState().error?.code).toBe("truncated");
    await chat.resumeStream();
    expect(transcriptOf(chat)).toEqual(["user: Hi", "assistant: One two"]);
    const { messages } = chat.getState();
    await chat.resumeStream();
    expect(chat.getState()).toMatchObject({ status: "ready", messages });
    expect(server.requests[2]).toMatchObject({ method: "GET", url: `${url}/a%2Fb/stream` });
  });

  test("calls the useChat callbacks, and posts a client tool's output", async () => {
    const toolCall = { toolCallId: "c", toolName: "locate", input: {} };
    const toast = { type: "data-toast", data: 1, transient: true };
    const first = sse(opening[0], toast, { type: "tool-input-available", ...toolCall }, "[DONE]");
    const server = backend([first, sse({ type: "error", errorText: "Broke" })]);
    const heard: unknown[] = [];
    const chat = chatOn(
      { protocol, ...server },
      {
        onData: (part) => heard.push(part),
        onToolCall: (call) => (
          heard.push(call),
          chat.addToolOutput({ toolCallId: "c", output: 7 })
        ),
        onError: ({ message }) => heard.push(message),
        onFinish: ({ message, isError }) => heard.push([message.id, isError]),
      },
    );
    await chat.sendMessage("Hi");
    await chat.settled();
    expect(heard).toEqual([toast, { toolCall }, ["m", false], "Broke", ["m", true]]);
    expect(server.requests[1].body).toMatchObject({
      trigger: "submit-message",
      messageId: "m",
      messages: [{}, { parts: [{ state: "output-available", output: 7 }] }],
    });
  });

  test("posts the id of the message that the app asked to replace, as useChat does", async () => {
    const server = backend(() => sse(...opening.slice(1), "[DONE]"));
    const chat = chatOn({ protocol, ...server });
    await chat.sendMessage({ id: "u", parts: [{ type: "text", text: "Hi" }] });
    await chat.regenerate();
    const { id } = chat.getState().messages[1];
    await chat.regenerate({ messageId: id });
    await chat.sendMessage({ text: "Hello", messageId: "u" });
    expect(server.requests.map(({ body }) => [body.trigger, body.messageId])).toEqual([
      ["submit-message", undefined],
      ["regenerate-message", undefined],
      ["regenerate-message", id],
      ["submit-message", "u"],
    ]);
  });

  test("an abort chunk stops the run", async () => {
    const agent = connect({ protocol, url, ...backend([sse(...opening, { type: "abort" })]) });
    expect(await agent.send("Hi")).toMatchObject({ status: "aborted", text: "One" });
  });
});

describe("ag-ui", () => {
  const protocol = "ag-ui";
  const say = (delta: string, more = {}) => ({
    type: "TEXT_MESSAGE_CHUNK",
    messageId: "a",
    delta,
    ...more,
  });
  const call = { type: "TOOL_CALL_CHUNK", toolCallId: "c", toolCallName: "pay", delta: '{"n":1}' };
  const result = { type: "TOOL_CALL_RESULT", toolCallId: "c", messageId: "r", content: "2" };

  test("interrupts wait as approvals and questions, and are answered through resume", async () => {
    const interrupts = [
      { id: "i", reason: "tool_call", toolCallId: "c" },
      { id: "j", reason: "input_required", message: "Which?" },
    ];
    const paused = agUiRun([call], { outcome: { type: "interrupt", interrupts } });
    const server = backend([sse(...paused), sse(...agUiRun([result])), sse(...agUiRun([]))]);
    const chat = chatOn({ protocol, ...server });
    await chat.sendMessage("Hi");
    expect(chat.getState().pending).toMatchObject([
      { kind: "approval", id: "i" },
      { input: { question: "Which?" } },
    ]);
    await chat.addToolApprovalResponse({ id: "i", approved: true });
    await chat.addToolOutput({ toolCallId: "j", output: "B" });
    await chat.sendMessage("Next");
    expect(server.requests.map(({ body }) => body.resume)).toEqual([
      undefined,
      [
        { interruptId: "i", status: "resolved", payload: { approved: true } },
        { interruptId: "j", status: "resolved", payload: "B" },
      ],
      undefined,
    ]);
    expect(partsOf(chat, 1)[0]).toMatchObject({ state: "output-available", output: 2 });
  });

  test("shows sub-agents, activities, older thoughts and usage", async () => {
    const child = { subagentRunId: "s" };
    const activity = { messageId: "p", activityType: "plan" };
    const events = [
      { type: "THINKING_TEXT_MESSAGE_START" },
      { type: "THINKING_TEXT_MESSAGE_CONTENT", delta: "Hm" },
      { type: "SUBAGENT_STARTED", name: "scout", ...child },
      say("Found", child),
      { ...call, ...child },
      { ...result, ...child },
      { type: "SUBAGENT_FINISHED", ...child },
      { type: "SUBAGENT_STARTED", name: "other", subagentRunId: "t" },
      { type: "SUBAGENT_ERROR", message: "Lost", subagentRunId: "t" },
      { type: "ACTIVITY_SNAPSHOT", ...activity, content: { done: 0 } },
      { type: "ACTIVITY_DELTA", ...activity, patch: [{ op: "replace", path: "/done", value: 1 }] },
    ];
    const usage = [{ inputTokens: 1 }, { inputTokens: 2 }];
    const chat = chatOn({ protocol, ...backend([sse(...agUiRun(events, { usage }))]) });
    await chat.sendMessage("Hi");
    expect(partsOf(chat)).toMatchObject([{ text: "Hm" }, { data: { content: { done: 1 } } }]);
    expect(chat.getState()).toMatchObject({
      usage: { inputTokens: 3 },
      subagents: {
        s: { status: "complete", text: "Found", tools: [{ input: { n: 1 }, output: 2 }] },
        t: { status: "error" },
      },
    });
  });

  test("a replay over a partly shown message gives the uninterrupted result", async () => {
    const cut = sse(say("One"), { ...call, delta: '{"n' });
    const chat = chatOn({
      protocol,
      ...backend([cut, sse(...agUiRun([say("On"), say("e two"), call, result]))]),
    });
    await chat.sendMessage("Hi");
    await chat.resumeStream();
    expect(transcriptOf(chat)[1]).toBe("assistant: One two | [tool-pay output-available]");
    expect(partsOf(chat)[1].input).toEqual({ n: 1 });
  });

  test("__proto__ is plain data, and a patch that does not apply changes nothing", async () => {
    const patch = (...delta: object[]) => ({ type: "STATE_DELTA", delta });
    const events = [
      { type: "STATE_SNAPSHOT", snapshot: { a: 1 } },
      patch({ op: "add", path: "/__proto__", value: { polluted: 1 } }),
      patch(
        { op: "remove", path: "/a" },
        { op: "add", path: "/constructor/prototype/polluted", value: 1 },
      ),
      say("Fine"),
      { type: "RUN_ERROR", message: "Broke" },
    ];
    const chat = chatOn({ protocol, ...backend([sse(...events)]) });
    await chat.sendMessage("Hi");
    expect(JSON.stringify(chat.getState().appState)).toBe('{"a":1,"__proto__":{"polluted":1}}');
    expect("polluted" in {}).toBe(false);
    expect(chat.getState()).toMatchObject({
      error: { message: "Broke" },
      notices: [{ level: "warning" }],
    });
    expect(transcriptOf(chat)[1]).toBe("assistant: Fine");
  });
});

describe("selectools", () => {
  const protocol = "selectools";
  const result = { type: "result", output: "{}", session_id: "s" };

  test("carries the session over, sends no header of its own, and lets go at [DONE]", async () => {
    const feeds = [new Feed(), new Feed()].map((feed) => feed.send(result, "[DONE]"));
    const server = backend(feeds);
    const agent = connect({ protocol, url, ...server });
    await agent.send("One");
    await agent.send("Two");
    expect(server.requests.map(({ body }) => body.session_id)).toEqual([undefined, "s"]);
    expect(Object.keys(server.requests[0].headers)).toEqual(["accept", "content-type"]);
    expect(feeds[0].isCancelled).toBe(true);
  });

  test("signals synthesis with a pending part, and reuse with the text to retract", async () => {
    const feed = new Feed().send({ type: "event", event: "structured_synthesis_start" });
    const reuse = sse(
      { type: "chunk", content: "{}" },
      { type: "event", event: "structured_reuse" },
      result,
    );
    const chat = chatOn({ protocol, ...backend([feed, reuse]) });
    const sent = chat.sendMessage("One");
    await expect
      .poll(() => partsOf(chat), { timeout: 30_000 })
      .toMatchObject([{ data: { state: "pending" } }]);
    feed.send(result).end();
    await sent.then(() => chat.sendMessage("Two"));
    expect(chat.events.filter(({ type }) => type.startsWith("structured"))).toMatchObject([
      { type: "structured.synthesis_start" },
      { type: "structured.done", output: {} },
      { type: "structured.reuse", partIds: ["streamed"] },
      { type: "structured.done" },
    ]);
  });
});
