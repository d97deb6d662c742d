import { createAgent, createChat, MillraceError } from "millrace";
import { turn } from "millrace/testing";
import { afterEach, describe, expect, test, vi } from "vitest";
import {
  calls,
  chatWith,
  faultsIn,
  message,
  said,
  shown,
  slowTool,
  spyTool,
  texts,
  until,
} from "./chat-support.js";

afterEach(() => {
  vi.unstubAllGlobals();
  vi.restoreAllMocks();
  vi.useRealTimers();
});

describe("the store", () => {
  test("construction and subscribing on a server use no I/O, clock or randomness", () => {
    const storage = { list: vi.fn(), read: vi.fn(), write: vi.fn() };
    const spies = [vi.spyOn(crypto, "getRandomValues"), vi.spyOn(Date, "now"), storage.list];
    const { chat } = chatWith([], { storage, messages: [message("hi")] });
    const listener = vi.fn();
    chat.subscribe(listener);

    expect(spies.map((spy) => spy.mock.calls.length)).toEqual([0, 0, 0]);
    expect(listener.mock.calls).toEqual([[chat.getState()]]);
    expect(chat.getState()).toMatchObject({ id: "default", status: "ready", loading: true });
  });

  test("a send is submitted at once, streams, and ends ready as plain JSON", async () => {
    const { chat, state } = chatWith([turn.text("Hello there")]);
    const statuses = new Set();
    chat.listen(() => statuses.add(state().status));
    const sent = chat.sendMessage({ text: "Hi", metadata: { tag: 1 } });
    expect(state()).toMatchObject({ status: "submitted", messages: [{ metadata: { tag: 1 } }] });
    await sent;

    expect([...statuses]).toEqual(["submitted", "streaming", "ready"]);
    expect(texts(chat)).toEqual(["Hi", "Hello there"]);
    expect(state().usage).toMatchObject({ inputTokens: 10, outputTokens: 5 });
    expect(JSON.parse(JSON.stringify(state()))).toStrictEqual(state());
  });

  test("what did not change keeps its identity, and no snapshot is mutated", async () => {
    const { chat, state } = chatWith([turn.text("One"), turn.text("Two, at some length")]);
    await chat.sendMessage("a");
    const before = state();
    const snapshots = [];
    chat.listen(() => snapshots.push([state(), JSON.stringify(state())]));
    await chat.sendMessage("b");

    expect(snapshots.length).toBeGreaterThan(5);
    for (const [snapshot, json] of snapshots) {
      expect(JSON.stringify(snapshot)).toBe(json);
      expect(snapshot.messages[1]).toBe(before.messages[1]);
      expect(snapshot.branches[before.messages[0].id]).toBe(before.branches[before.messages[0].id]);
      for (const name of ["pending", "queue", "todos", "subagents", "threads"]) {
        expect(snapshot[name]).toBe(before[name]);
      }
    }
    expect(state()).toBe(state());
  });

  test("files are read into the message, and request options reach the request", async () => {
    const { chat, state, requests } = chatWith([turn.text("A dot")]);
    const files = [new File(["dot"], "a.png", { type: "image/png" })];
    await chat.sendMessage({ text: "Look", files }, { headers: { "x-a": "1" }, body: { seed: 7 } });

    const url = "data:image/png;base64,ZG90";
    expect(state().messages[0].parts[0]).toMatchObject({ url, filename: "a.png" });
    expect(requests[0]).toMatchObject({ headers: { "x-a": "1" }, body: { seed: 7 } });
    expect(JSON.stringify(requests[0].body)).toContain(url);
  });

  test("listen gives raw frames only to those who ask, until it is removed", async () => {
    const { chat } = chatWith([turn.text("One"), turn.text("Two")]);
    const [plain, raw] = [[], []];
    chat.listen(({ type }) => plain.push(type));
    const remove = chat.listen(({ type }) => raw.push(type), { includeRaw: true });
    await chat.sendMessage("a");
    expect(raw).toContain("raw");
    expect(raw.filter((type) => type !== "raw")).toEqual(plain);

    remove();
    raw.length = 0;
    await chat.sendMessage("b");
    expect(raw).toEqual([]);
  });

  test("dispose stops the run and lets waiting sends return", async () => {
    const { chat, state, requests } = chatWith([turn.hold("So")]);
    const sends = [chat.sendMessage("a"), chat.sendMessage("b")];
    await shown(chat, "So");
    chat.dispose();
    await Promise.all(sends);

    expect(state().messages[1].status).toBe("incomplete");
    expect(requests).toHaveLength(1);
    await expect(chat.sendMessage("c")).rejects.toThrow("disposed");
    await expect(chat.clearError()).resolves.toBeUndefined();
  });

  test.each([
    [{ agent: {} }, "`agent`"],
    [{ id: 7 }, "`id`"],
    [{ storage: {} }, "`storage`"],
    [{ whenBusy: "wait" }, "`whenBusy`"],
    [{ messages: [{ id: "a", role: "user" }] }, "`messages[0].parts`"],
    [{ messages: [message("a"), message("a")] }, "`messages[1].id`"],
  ])("%j is refused by name", (options, field) => {
    const agent = createAgent({ model: "test", baseURL: "/v1" });
    expect(() => createChat({ agent, ...options })).toThrow(field);
  });

  test("wrong arguments reject and change nothing", async () => {
    const { chat, state } = chatWith([], { messages: [message("a"), message("b", "assistant")] });
    await chat.settled();
    const before = state();
    await expect(chat.sendMessage(" ")).rejects.toThrow("`input`");
    await expect(chat.sendMessage(message("a"))).rejects.toThrow("unique");
    await expect(chat.regenerate({ messageId: "x" })).rejects.toThrow('"x"');
    await expect(chat.editMessage("b", "new")).rejects.toThrow("a user message");
    expect(() => chat.setMessages([{}])).toThrow("`messages[0].role`");
    expect(() => chat.switchBranch("a", 1)).toThrow("sibling");
    expect(state()).toBe(before);
  });
});

describe("notifications", () => {
  const long = "word ".repeat(200);

  test("come once a frame while deltas flow, and at once when the run ends", async () => {
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    const frames = [];
    vi.stubGlobal("requestAnimationFrame", (callback) => frames.push(callback));
    const { chat } = chatWith([turn.text(long)]);
    const seen = [];
    chat.subscribe(({ status }) => seen.push(status));
    const perFrame = [];
    let deltas = 0;
    chat.listen(({ type }) => {
      if (type !== "text.delta" || ++deltas % 50 !== 0) return;
      frames.splice(0).forEach((frame) => frame());
      perFrame.push(seen.length);
    });
    await chat.sendMessage("Go");

    expect(perFrame.slice(1).map((count, at) => count - perFrame[at])).toEqual([1, 1, 1, 1]);
    expect(seen.at(-1)).toBe("ready");
  });

  test.each([
    ["wait for `throttleMs` between frames", [50], [1, 0, 0, 1, 0]],
    ["come as often as the most eager subscriber asks", [50, 0], [1, 1, 1, 1, 1]],
  ])("%s", async (_, throttles, expected) => {
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
    const frames = [];
    vi.stubGlobal("requestAnimationFrame", (callback) => frames.push(callback));
    const { chat } = chatWith([turn.text(long)]);
    const listener = vi.fn();
    for (const [at, throttleMs] of throttles.entries())
      chat.subscribe(at === 0 ? listener : () => {}, { throttleMs });
    const perFrame = [];
    let deltas = 0;
    chat.listen(({ type }) => {
      if (type !== "text.delta" || ++deltas % 50 !== 0) return;
      listener.mockClear();
      vi.advanceTimersByTime(17);
      frames.splice(0).forEach((frame) => frame());
      perFrame.push(listener.mock.calls.length);
    });
    await chat.sendMessage("Go");

    expect(perFrame).toEqual(expected);
    expect(listener.mock.lastCall[0].status).toBe("ready");
  });

  test.each([
    ["with no frames", undefined, undefined],
    ["in a hidden tab", () => 1, { hidden: true }],
    ["when the tab hides before its frame", () => 1, { hidden: false }],
  ])("still come %s, in batches", async (_, requestFrame, document) => {
    vi.stubGlobal("requestAnimationFrame", requestFrame);
    vi.stubGlobal("document", document && Object.assign(new EventTarget(), document));
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    const { chat } = chatWith([turn.hold(long)]);
    const listener = vi.fn();
    chat.subscribe(listener);
    void chat.sendMessage("Go");
    await new Promise((resolve) => chat.listen(() => texts(chat)[1] === long && resolve()));
    vi.advanceTimersByTime(100);

    expect(listener.mock.lastCall[0]).toBe(chat.getState());
    expect(listener.mock.calls.length).toBeLessThan(8);
  });

  test("subscribers and listeners that throw are reported, and the rest carry on", async () => {
    const reported = vi.spyOn(console, "error").mockImplementation(() => {});
    const fail = () => {
      throw new Error("Oops");
    };
    const { chat } = chatWith([turn.text("Fine")], { onEvent: fail, onFinish: fail });
    const [subscriber, listener] = [vi.fn(), vi.fn()];
    [fail, subscriber].forEach((one) => chat.subscribe(one));
    [fail, async () => fail(), listener].forEach((one) => chat.listen(one));
    await chat.sendMessage("Hi");

    expect(subscriber.mock.lastCall[0]).toMatchObject({ status: "ready", messages: { length: 2 } });
    expect(listener.mock.lastCall[0].type).toBe("run.done");
    expect(reported).toHaveBeenCalledWith(expect.any(String), new Error("Oops"));
  });

  test("a subscriber may send when a run ends, and others never see a stale state", async () => {
    const { chat, state } = chatWith([turn.text("One"), turn.text("Two")]);
    chat.subscribe(
      (now) => now.status === "ready" && now.messages.length === 2 && chat.sendMessage("b"),
    );
    const stale = [];
    chat.subscribe((now) => now === state() || stale.push(now));
    await chat.sendMessage("a");
    await chat.settled();

    expect(texts(chat)).toEqual(["a", "One", "b", "Two"]);
    expect(stale).toEqual([]);
  });

  test("a subscriber may stop a run as it is submitted", async () => {
    const { chat, state, requests } = chatWith([]);
    chat.subscribe(({ status }) => status === "submitted" && chat.stop());
    await chat.sendMessage("a");
    expect([state().status, requests]).toEqual(["ready", []]);
  });
});

describe("stopping and failing", () => {
  test("a stop at any event settles every call, and the next request is valid", async () => {
    let stops = 0;
    for (let hasStopped = true; hasStopped; stops++) {
      const script = [
        turn.toolCalls([{ name: "a", input: { long: "enough" } }, { name: "b" }], { text: "Wait" }),
        turn.text("Both done"),
      ];
      const tools = { a: spyTool(), b: spyTool({ sequential: true }) };
      const { chat, state, requests } = chatWith(() => script.shift() ?? turn.text("Yes"), {
        agent: { tools },
      });
      hasStopped = false;
      const remove = chat.listen(({ seq }) => seq === stops && ((hasStopped = true), chat.stop()));
      await chat.sendMessage("Go");
      remove();

      expect(state().status).toBe("ready");
      expect(state().messages.map(({ status }) => status)).not.toContain("running");
      expect(calls(chat).filter((call) => !call.state.startsWith("output-"))).toEqual([]);
      script.length = 0;
      await chat.sendMessage("Again");
      expect(faultsIn(requests.at(-1))).toEqual([]);
      expect(texts(chat).at(-1)).toBe("Yes");
    }
    expect(stops).toBeGreaterThan(20);
  });

  test("a failure goes into the state, and resumeStream goes on from the tool results", async () => {
    const tools = { a: spyTool() };
    const [onError, onFinish] = [vi.fn(), vi.fn()];
    const turns = [turn.toolCall("a"), turn.error(403, { message: "No" }), turn.text("Done")];
    const { chat, state, requests } = chatWith(turns, { agent: { tools }, onError, onFinish });
    await chat.sendMessage("Go");
    expect(state()).toMatchObject({ status: "error", error: { code: "forbidden", status: 403 } });
    expect(onError).toHaveBeenCalledExactlyOnceWith(expect.any(MillraceError));
    expect(onFinish.mock.lastCall[0]).toMatchObject({ isError: true, isAbort: false });

    chat.clearError();
    expect([state().status, state().error]).toEqual(["ready", undefined]);
    await chat.resumeStream();
    expect(texts(chat)).toEqual(["Go", "Done"]);
    expect(tools.a.execute).toHaveBeenCalledOnce();
    expect(requests[2].body).toEqual(requests[1].body);
  });

  test("a cut stream keeps its text, and going on does not double it", async () => {
    const { chat, state } = chatWith([
      turn.text("Half a", { cut: true }),
      turn.text("Half a loaf"),
    ]);
    await chat.sendMessage("Go");
    expect([texts(chat)[1], state().messages[1].status]).toEqual(["Half a", "incomplete"]);
    await chat.resumeStream();
    expect([texts(chat)[1], state().messages[1].status]).toEqual(["Half a loaf", "complete"]);
  });

  test.each([[[]], [[message("a"), message("b", "assistant")]]])(
    "with nothing to go on with, resuming does nothing",
    async (messages) => {
      const onEvent = vi.fn();
      const { chat } = chatWith([], { messages, resume: true, onEvent });
      await chat.resumeStream();
      expect(onEvent).not.toHaveBeenCalled();
    },
  );

  test("resume: true answers a last user message", async () => {
    const { chat } = chatWith([turn.text("Here")], { messages: [message("a")], resume: true });
    await chat.settled();
    expect(texts(chat)).toEqual(["a", "Here"]);
  });

  test("setMessages stops a run whose message it takes away, and no other", async () => {
    const slow = slowTool();
    const turns = [turn.toolCall("slow"), turn.hold("So")];
    const { chat, state } = chatWith(turns, {
      agent: { tools: { slow } },
      messages: [message("old")],
    });
    const sent = chat.sendMessage("a");
    await slow.started;
    chat.setMessages((messages) => messages.slice(1));
    slow.finish();
    await until(chat, () => texts(chat).join() === "a,So");
    chat.setMessages([]);
    await sent;
    expect(state()).toMatchObject({ status: "ready", messages: [] });
  });
});

describe("branches", () => {
  test("regenerate and edit keep siblings, and the model is sent the visible branch", async () => {
    const { chat, state, requests } = chatWith((_, index) => turn.text(`r${index}`));
    const places = () => state().messages.map(({ id }) => Object.values(state().branches[id]));
    await chat.sendMessage("a");
    await chat.sendMessage("b");
    await chat.regenerate();
    expect(texts(chat)).toEqual(["a", "r0", "b", "r2"]);
    expect(places()[3]).toEqual([1, 2]);
    chat.switchBranch(state().messages[3].id, 0);

    await chat.editMessage(state().messages[0].id, "A");
    expect(said(requests[3])).toEqual(["A"]);
    expect(places()).toEqual([
      [1, 2],
      [0, 1],
    ]);
    chat.switchBranch(state().messages[0].id, 0);
    await chat.sendMessage("c");
    expect(said(requests[4])).toEqual(["a", "r0", "b", "r1", "c"]);
  });

  test("sendMessage with a messageId edits, and keeps the files", async () => {
    const file = { type: "file", mediaType: "image/png", url: "https://a.test/a.png" };
    const { chat, state } = chatWith(() => turn.text("Seen"));
    await chat.sendMessage({ text: "a", files: [file] });
    await chat.sendMessage({ text: "b", messageId: state().messages[0].id });
    expect(state().messages[0].parts).toEqual([file, { type: "text", text: "b" }]);
  });

  test("clearing the messages leaves no hidden version behind", async () => {
    const { chat, state } = chatWith(() => turn.text("Yes"));
    await chat.sendMessage("a");
    await chat.editMessage(state().messages[0].id, "b");
    chat.setMessages([]);
    await chat.sendMessage("c");
    expect(state().branches[state().messages[0].id]).toEqual({ index: 0, count: 1 });
  });

  test("a blocked edit brings the earlier version back", async () => {
    const guardrails = { input: [{ name: "polite", check: (text) => text !== "rude" }] };
    const { chat, state } = chatWith([turn.text("Yes")], { agent: { guardrails } });
    await chat.sendMessage("a");
    await chat.editMessage(state().messages[0].id, "rude");
    expect(texts(chat)).toEqual(["a", "Yes"]);
  });
});
