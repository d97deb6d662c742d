import { turn } from "millrace/testing";
import { askUser, todos } from "millrace/tools";
import { describe, expect, test, vi } from "vitest";
import {
  calls,
  chatWith,
  faultsIn,
  queued,
  said,
  shown,
  slowTool,
  spyTool,
  texts,
} from "./chat-support.js";

const payCall = (id) => turn.toolCall("pay", { sum: 5 }, { id });

function payingChat(turns, options = {}) {
  const tools = { pay: spyTool({ needsApproval: true }), look: spyTool(), ask: askUser() };
  return { ...chatWith(turns, { agent: { tools }, ...options }), ...tools };
}

describe("approvals", () => {
  test("the chat goes on after the last answer, and a repeat does nothing", async () => {
    const step = turn.toolCalls([
      { name: "pay", id: "p1" },
      { name: "pay", id: "p2" },
      { name: "look" },
    ]);
    const { chat, state, requests, pay, look } = payingChat([step, turn.text("Paid one")]);
    await chat.sendMessage("Pay");
    expect(state().pending.map(({ kind, id }) => [kind, id])).toEqual([
      ["approval", "p1"],
      ["approval", "p2"],
    ]);
    expect(look.execute).toHaveBeenCalledOnce();

    await chat.addToolApprovalResponse({ id: "p1", approved: true });
    expect([state().status, pay.execute.mock.calls]).toEqual(["ready", []]);
    const done = chat.addToolApprovalResponse({ id: "p2", approved: false, reason: "Too dear" });
    expect(state().status).toBe("submitted");
    await Promise.all([done, chat.addToolApprovalResponse({ id: "p2", approved: true })]);
    await chat.addToolApprovalResponse({ id: "p1", approved: true });

    expect(pay.execute).toHaveBeenCalledOnce();
    expect(calls(chat).map((call) => call.state)).toEqual([
      "output-available",
      "output-denied",
      "output-available",
    ]);
    expect(JSON.stringify(requests[1].body)).toContain("Too dear");
    await expect(chat.addToolApprovalResponse({ id: "x", approved: true })).rejects.toThrow('"x"');
  });

  test("always covers the tool for its thread, and no other", async () => {
    const turns = [payCall("p1"), turn.text("One"), payCall("p2"), turn.text("Two"), payCall("p3")];
    const { chat, state, pay } = payingChat(turns);
    await chat.sendMessage("a");
    await chat.addToolApprovalResponse({ id: "p1", approved: true, always: true });
    await chat.sendMessage("b");
    await chat.newThread();
    await chat.sendMessage("c");
    expect(pay.execute).toHaveBeenCalledTimes(2);
    expect(state().pending).toMatchObject([{ id: "p3" }]);
  });

  test.each([
    ["sending", (chat) => chat.sendMessage("Never mind")],
    ["editing", (chat) => chat.editMessage(chat.getState().messages[0].id, "Never mind")],
    ["regenerating", (chat) => chat.regenerate()],
  ])("%s during a pause cancels what was pending", async (_, act) => {
    const { chat, state, requests, pay } = payingChat([payCall("p1"), turn.text("Fine")]);
    await chat.sendMessage("Pay");
    const paused = state().messages[1].id;
    await act(chat);
    chat.switchBranch(paused);
    await chat.addToolApprovalResponse({ id: "p1", approved: true });

    expect([state().pending, pay.execute.mock.calls, faultsIn(requests[1])]).toEqual([[], [], []]);
  });

  test("pending calls and todos follow the branch", async () => {
    const list = (content) => turn.toolCall("todos", { todos: [{ content, status: "pending" }] });
    const tools = { todos: todos(), pay: spyTool({ needsApproval: true }) };
    const turns = [
      list("first"),
      turn.text("Ok"),
      list("second"),
      payCall("p1"),
      turn.text("Paid"),
    ];
    const { chat, state } = chatWith(turns, { agent: { tools } });
    await chat.sendMessage("Plan");
    await chat.regenerate();
    chat.switchBranch(state().messages[1].id, 0);
    expect(state()).toMatchObject({ todos: [{ content: "first" }], pending: [] });
    chat.switchBranch(state().messages[1].id, 1);
    expect(state()).toMatchObject({ todos: [{ content: "second" }], pending: [{ id: "p1" }] });
    await chat.addToolApprovalResponse({ id: "p1", approved: true });
    expect(tools.pay.execute).toHaveBeenCalledOnce();
  });
});

describe("questions and the AI SDK's callbacks", () => {
  const question = turn.toolCall("ask", { question: "Which?" }, { id: "q" });

  test.each([
    [{ output: "Blue" }, "output-available"],
    [{ state: "output-error", errorText: "Blue" }, "output-error"],
  ])("a question waits for %j", async (answer, settled) => {
    const { chat, state, requests } = payingChat([question, turn.text("Thanks")]);
    await chat.sendMessage("Ask");
    expect(state().pending).toMatchObject([{ kind: "question", input: { question: "Which?" } }]);
    await chat.addToolOutput({ tool: "ask", toolCallId: "q", ...answer });
    expect(calls(chat)[0].state).toBe(settled);
    expect(said(requests[1]).at(-1)).toContain("Blue");
  });

  test("onToolCall may answer before the pause, and await the outcome", async () => {
    const onFinish = vi.fn();
    const { chat, state, requests } = payingChat([question, turn.text("Thanks")], {
      onFinish,
      async onToolCall({ toolCall: { toolCallId, toolName } }) {
        await chat.addToolOutput({ toolCallId, output: toolName, options: { body: { seed: 1 } } });
      },
    });
    void chat.sendMessage("Ask");
    await chat.settled();

    expect(requests[1].body).toMatchObject({ seed: 1, messages: { 2: { content: "ask" } } });
    const { messages } = state();
    const flags = { isAbort: false, isDisconnect: false, isError: false, finishReason: "stop" };
    expect(onFinish).toHaveBeenLastCalledWith({ message: messages[1], messages, ...flags });
  });

  test("sendAutomaticallyWhen decides whether an answer goes on", async () => {
    const sendAutomaticallyWhen = vi.fn(async () => false);
    const { chat, state, requests } = payingChat([question, turn.text("Thanks")], {
      sendAutomaticallyWhen,
    });
    await chat.sendMessage("Ask");
    await chat.addToolOutput({ toolCallId: "q", output: "Blue" });
    expect(sendAutomaticallyWhen).toHaveBeenCalledExactlyOnceWith({ messages: state().messages });
    expect(requests).toHaveLength(1);
    await chat.sendMessage();
    expect(texts(chat)).toEqual(["Ask", "Thanks"]);
  });

  test("onData gets a tool's data parts", async () => {
    const onData = vi.fn();
    const tools = { a: spyTool({ execute: (_, { emit }) => emit("price", 5) }) };
    const { chat } = chatWith([turn.toolCall("a"), turn.text("Ok")], { agent: { tools }, onData });
    await chat.sendMessage("Go");
    expect(onData).toHaveBeenCalledExactlyOnceWith({ type: "data-price", data: 5 });
  });
});

describe("sending while busy", () => {
  const echo = (request) => turn.text(`re ${said(request).at(-1)}`);

  test("queued messages show, can be removed, and are answered in turn", async () => {
    const { chat, state } = chatWith(echo);
    const sends = ["a", "b", "c", "d"].map((text) => chat.sendMessage(text));
    expect(queued(chat)).toEqual(["b", "c", "d"]);
    chat.removeQueued(state().queue[1].id);
    await sends[1];
    expect(texts(chat)).toContain("re b");
    await Promise.all(sends);
    expect(texts(chat)).toEqual(["a", "re a", "b", "re b", "d", "re d"]);
  });

  test.each([
    ["a stop", turn.hold("So"), (chat) => shown(chat, "So").then(chat.stop)],
    ["an error", turn.error(400), () => {}],
    ["a pause", payCall("p1"), () => {}],
  ])("%s holds the queue, until sendQueued", async (_, first, act) => {
    const { chat, state, requests } = payingChat([first, echo, echo]);
    const sends = ["a", "b", "c"].map((text) => chat.sendMessage(text));
    await act(chat);
    await chat.settled();
    expect([queued(chat), requests.length]).toEqual([["b", "c"], 1]);

    await chat.sendQueued(state().queue[1].id);
    await Promise.all(sends);
    expect(texts(chat).slice(-4)).toEqual(["c", "re c", "b", "re b"]);
  });

  test("the queue goes on once a pause is answered", async () => {
    const { chat } = payingChat([payCall("p1"), turn.text("Paid"), echo]);
    const [first, second] = [chat.sendMessage("a"), chat.sendMessage("b")];
    await first;
    await Promise.all([chat.addToolApprovalResponse({ id: "p1", approved: true }), second]);
    expect(texts(chat)).toEqual(["a", "Paid", "b", "re b"]);
  });

  test.each([
    ["interrupt", ["a", "So", "b", "re b"]],
    ["drop", ["a", "So"]],
  ])("whenBusy: %s", async (whenBusy, expected) => {
    const { chat } = chatWith([turn.hold("So"), echo], { whenBusy });
    void chat.sendMessage("a");
    await shown(chat, "So");
    await chat.sendMessage("b");
    expect([texts(chat), queued(chat)]).toEqual([expected, []]);
  });

  test("a steer joins the run at its next step", async () => {
    const slow = slowTool();
    const { chat, state } = chatWith([turn.toolCall("slow"), echo], {
      agent: { tools: { slow } },
      whenBusy: "steer",
    });
    void chat.sendMessage("a");
    await slow.started;
    const steered = chat.sendMessage("b");
    slow.finish();
    await steered;
    expect(texts(chat)).toEqual(["a", "re b"]);
    expect(state().messages[1].parts.map(({ type }) => type)).toContain("steering-message");
  });

  test.each(["run.start", "text.delta", "step.done", "run.done"])(
    "a steer at %s is not lost",
    async (at) => {
      const { chat, requests } = chatWith(echo, { whenBusy: "steer" });
      const remove = chat.listen(({ type }) => type === at && (remove(), chat.sendMessage("b")));
      await chat.sendMessage("a");
      await chat.settled();
      expect(said(requests.at(-1)).at(-1)).toMatch(/b$/);
    },
  );
});

describe("modes and models", () => {
  test("they change at the next step, emit their events, and fence the tools", async () => {
    const slow = slowTool();
    const modes = {
      build: { system: "Build" },
      plan: { system: "Plan", tools: [], model: "thinker" },
    };
    const turns = [turn.toolCall("slow"), turn.toolCall("slow"), turn.text("Ok"), turn.text("Ok")];
    const { chat, state, requests } = chatWith(turns, { agent: { tools: { slow }, modes } });
    const changes = [];
    chat.listen(
      ({ type, mode, model }) => type.endsWith(".changed") && changes.push(mode ?? model),
    );
    expect(state()).toMatchObject({
      mode: "build",
      model: "test",
      modes: [{ id: "build" }, { id: "plan" }],
    });
    const sent = chat.sendMessage("a");
    await slow.started;
    await chat.setMode("plan");
    slow.finish();
    await sent;
    await chat.setModel({ model: "other" });
    await chat.sendMessage("b");

    expect(requests.map(({ body }) => `${body.messages[0].content} ${body.model}`)).toEqual([
      "Build test",
      "Plan thinker",
      "Plan thinker",
      "Plan other",
    ]);
    expect(slow.execute).toHaveBeenCalledOnce();
    expect(changes).toEqual(["plan", "thinker", "other"]);
    await expect(chat.setMode("nap")).rejects.toThrow("one of build, plan");
  });
});
