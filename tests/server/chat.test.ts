// Chats with `threads: "server"`, on handlers that share a store.

import { createChat, ToolError } from "millrace";
import { connect } from "millrace/remote";
import { createHandler, memoryStore } from "millrace/server";
import { turn } from "millrace/testing";
import { askUser } from "millrace/tools";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import {
  callsOf,
  collect,
  deferred,
  delta,
  failure,
  finish,
  joined,
  ofType,
  sent,
  setUp,
  simpleTool,
  streaming,
  typesOf,
  weather,
} from "../support/agent.js";
import { fetchOf } from "../support/handler.js";
import { deviceOn } from "./devices.js";
import { cluster, said, textOf, textsOf } from "./support.js";

const poll = (read) => expect.poll(read, { timeout: 20_000, interval: 5 });
const shown = (chat) => textsOf(chat.getState());
const shows = (chat, ...texts) => poll(() => shown(chat)).toEqual(texts);
const isReady = (chat) => poll(() => chat.getState().status).toBe("ready");
const echo = ({ body }) => turn.text(`Re: ${body.messages.at(-1).content}`);

function world(turns, agentOptions, handlerOptions) {
  const made = cluster(turns, agentOptions, handlerOptions);
  /** Each device reaches a process of its own, unless it is given one. */
  function device(options, process = made.process()) {
    const chat = deviceOn(process.handler, made.userId, options);
    return Object.assign(chat, { process });
  }
  const opened = async (...values) => {
    const chat = device(...values);
    await poll(
      () => (void chat.settled(), chat.getState().threadId && !chat.getState().loading),
    ).toBe(true);
    return chat;
  };
  return { ...made, device, opened };
}

/** The first reply says "One " and, once let go, "two". Later ones say "Again". */
function slowModel() {
  const gate = deferred();
  const fetch = streaming((index) =>
    index === 0
      ? [delta({ content: "One " }), gate.promise.then(() => delta({ content: "two" }) + finish())]
      : [delta({ content: "Again" }) + finish()],
  );
  return { fetch, go: gate.resolve, seen: fetch.seen };
}

test("a chat has the events of a local one, posts only what is new, and opens on any device", async () => {
  const turns = [
    turn.toolCall("weather", { city: "Oslo" }, { reasoning: "Hm" }),
    turn.text("Cold\n\ndata: x"),
  ];
  const local = await collect(setUp(turns, { tools: { weather } }).agent.stream("First"));
  const { device, opened } = world([...turns, turn.text("Yes")], { tools: { weather } });
  const a = device();
  await a.sendMessage("First");
  expect(typesOf(a.events.filter(({ runId }) => runId))).toEqual(typesOf(local.events));
  await a.sendMessage("Second");
  expect(
    JSON.stringify(a.net.posts.findLast(({ millrace }) => millrace.op === "send")),
  ).not.toMatch(/First|Cold/);
  const { messages, threads, usage, threadId } = a.getState();
  expect(textsOf({ messages })).toEqual(["First", "Cold\n\ndata: x", "Second", "Yes"]);
  expect(threads).toMatchObject([{ id: threadId, title: "First" }]);
  expect((await opened()).getState()).toMatchObject({ messages, threads, usage, threadId });
  expect(() => a.setMessages([])).toThrow(expect.objectContaining({ code: "unsupported" }));
  expect((await failure(a.importThread("[]"))).code).toBe("unsupported");
  expect(JSON.parse(await a.exportThread()).messages).toHaveLength(4);
});

test("a reply goes on through a reload and a cut, and every device shows it once", async () => {
  const model = slowModel();
  const { device, opened } = world(model);
  const first = device();
  void first.sendMessage("Go");
  await shows(first, "Go", "One ");
  first.dispose();
  const [a, b] = [await opened({ resume: true }), await opened()];
  await shows(a, "Go", "One ");
  expect(a.getState().status).toBe("streaming");
  a.net.isOffline = true;
  a.net.cut();
  await poll(() => a.getState().connection).toBe("reconnecting");
  model.go();
  await isReady(b);
  a.net.isOffline = false;
  await isReady(a);
  for (const chat of [a, b])
    expect([shown(chat), joined(chat.events)]).toEqual([["Go", "One two"], "One two"]);
  expect(model.seen.requests).toBe(1);
});

test("a tab that is shown reconnects at once, and a hidden one holds no connection", async () => {
  const document = Object.assign(new EventTarget(), { visibilityState: "visible" });
  vi.stubGlobal("document", document);
  onTestFinished(() => void vi.unstubAllGlobals());
  const become = (visibilityState) =>
    Object.assign(document, { visibilityState }).dispatchEvent(new Event("visibilitychange"));
  const model = slowModel();
  const chat = world(model).device();
  const sending = chat.sendMessage("Go");
  await shows(chat, "Go", "One ");
  const watches = () => chat.net.posts.filter(({ millrace }) => millrace.op === "watch");
  // The connection may look open and be dead, as after a phone was locked.
  become("visible");
  await poll(() => watches().length).toBe(1);
  expect(watches()[0].millrace.cursor.position).toBeGreaterThan(1);
  become("hidden");
  model.go();
  await sending;
  expect(shown(chat)).toEqual(["Go", "One two"]);
  await poll(chat.net.connections).toBe(0);
});

test("an open device sees a reply begin, and stops it for all", async () => {
  const { device, opened, requests } = world([
    turn.text("Hi"),
    turn.hold("So far"),
    turn.text("Whole"),
  ]);
  const a = device();
  await a.sendMessage("One");
  const b = await opened();
  const sending = a.sendMessage("Two");
  await shows(b, "One", "Hi", "Two", "So far");
  await b.stop();
  await sending;
  expect(a.getState().messages).toEqual(b.getState().messages);
  expect(a.getState()).toMatchObject({ status: "ready", usage: { estimated: true } });

  // A reload does not pay for a reply that the user stopped. Going on keeps the earlier text.
  const c = await opened({ resume: true });
  await c.settled();
  expect(requests).toHaveLength(2);
  await c.resumeStream();
  const { id } = c.getState().messages[3];
  expect([shown(c)[3], c.getState().branches[id]]).toEqual(["Whole", { index: 1, count: 2 }]);
  c.switchBranch(id, 0);
  expect(shown(c)[3]).toBe("So far");
});

test("a stop while offline is shown as unsent, and ends the reply once the server is reached", async () => {
  const { device, finished } = world([turn.hold("So far")]);
  const chat = device();
  void chat.sendMessage("Go");
  await shows(chat, "Go", "So far");
  chat.net.isOffline = true;
  chat.net.cut();
  await chat.stop();
  expect(chat.getState()).toMatchObject({ status: "streaming", unsent: [{ type: "stop" }] });
  expect(finished).toEqual([]);
  expect(shown(chat)).toEqual(["Go", "So far"]);
  chat.net.isOffline = false;
  await poll(() => finished[0]?.result.status).toBe("aborted");
  await isReady(chat);
  expect([chat.getState().unsent, shown(chat)]).toEqual([[], ["Go", "So far"]]);
});

test("Continue keeps a stopped reply's text", async () => {
  const { device, requests } = world([turn.hold("So far"), turn.text(" and on")]);
  const chat = device();
  void chat.sendMessage("Go");
  await shows(chat, "Go", "So far");
  await chat.stop();
  await chat.resumeStream({ continue: true });
  expect(shown(chat)).toEqual(["Go", "So far and on"]);
  expect(sent(requests[1])).toContain("So far");
});

test("a page follows a takeover as one run, with the cut text taken back", async () => {
  const { device, process } = world(slowModel(), {}, { leaseMs: 300 });
  const chat = device();
  const sending = chat.sendMessage("Go");
  await shows(chat, "Go", "One ");
  chat.process.link.isDown = true;
  chat.net.handler = process().handler;
  chat.net.cut();
  await sending;
  expect(chat.getState()).toMatchObject({
    status: "ready",
    messages: [{}, { status: "complete" }],
  });
  expect(shown(chat)).toEqual(["Go", "Again"]);
  const withdrawn = ofType(chat.events, "step.reset").flatMap(({ partIds }) => partIds);
  expect(joined(chat.events.filter(({ partId }) => !withdrawn.includes(partId)))).toBe("Again");
  expect(typesOf(chat.events).filter((type) => type.startsWith("run."))).toEqual([
    "run.start",
    "run.done",
  ]);
});

describe("a pause", () => {
  test("is answered from any devices, once, and `always` holds on all", async () => {
    const pay = vi.fn(() => "paid");
    const tools = { pay: simpleTool(pay, { needsApproval: true }), ask: askUser() };
    const calls = [
      { name: "pay", id: "p" },
      { name: "ask", id: "q", input: { question: "Colour?" } },
    ];
    const { device, opened } = world(
      [turn.toolCalls(calls), turn.text("Done"), turn.toolCall("pay"), turn.text("Again")],
      { tools },
      { allow: ["always"] },
    );
    const a = device();
    await a.sendMessage("Go");
    const b = await opened();
    expect(b.getState()).toMatchObject({
      pending: [{ id: "p" }, { id: "q" }],
      abilities: { always: true },
    });
    await b.addToolOutput({ toolCallId: "q", output: "Blue" });
    await poll(() => a.getState().pending).toMatchObject([{ id: "p" }]);
    await Promise.all(
      [a, b].map((chat) => chat.addToolApprovalResponse({ id: "p", approved: true, always: true })),
    );
    for (const chat of [a, b]) await shows(chat, "Go", "Done");
    expect(pay).toHaveBeenCalledOnce();
    await isReady(b);
    await b.sendMessage("More");
    expect([shown(b).at(-1), pay.mock.calls.length]).toEqual(["Again", 2]);
  });

  test("for a page's tool calls `onToolCall` only on the page that asked", async () => {
    const tools = { locate: simpleTool(undefined) };
    const { device, opened } = world(
      [turn.text("Hi"), turn.toolCall("locate"), turn.text("Oslo it is")],
      { tools },
    );
    const elsewhere = vi.fn();
    const a = device({
      onToolCall: ({ toolCall }) => a.addToolOutput({ ...toolCall, output: "Oslo" }),
    });
    await a.sendMessage("One");
    const b = await opened({ onToolCall: elsewhere });
    await a.sendMessage("Where?");
    await shows(b, "One", "Hi", "Where?", "Oslo it is");
    expect([callsOf(b.getState())[0].output, elsewhere.mock.calls]).toEqual(["Oslo", []]);
  });
});

describe("while a reply is being written", () => {
  function held(options) {
    const gate = deferred();
    const made = world(
      async (request, index) => (index === 0 && (await gate.promise), echo(request)),
    );
    return { ...made, go: gate.resolve, chat: made.device(options) };
  }

  test("messages queue in order, on every device, and are sent though the page has gone", async () => {
    const { chat, go, opened } = held();
    for (const text of ["A", "B", "C", "D"]) void chat.sendMessage(text);
    await poll(() => chat.net.posts.filter(({ millrace }) => millrace.op === "send").length).toBe(
      4,
    );
    const other = await opened();
    await poll(() => other.getState().queue.map(textOf)).toEqual(["B", "C", "D"]);
    other.removeQueued(other.getState().queue[1].id);
    expect(other.getState().queue.map(textOf)).toEqual(["B", "D"]);
    await poll(() => chat.getState().queue.map(textOf)).toEqual(["B", "D"]);
    chat.dispose();
    go();
    await shows(other, "A", "Re: A", "B", "Re: B", "D", "Re: D");
  });

  test("a queued message's promise resolves after its own reply", async () => {
    const { chat, go } = held();
    void chat.sendMessage("A");
    const second = chat.sendMessage("B");
    await poll(() => chat.getState().queue.length).toBe(1);
    go();
    await second;
    expect([shown(chat), chat.getState().queue]).toEqual([["A", "Re: A", "B", "Re: B"], []]);
  });

  test("a stop holds the queue until `sendQueued`", async () => {
    const { chat, requests, threads } = held();
    void chat.sendMessage("A");
    void chat.sendMessage("B");
    await poll(() => chat.net.received).toMatch(/"queue":\[\{/);
    await poll(() => requests.length).toBe(1);
    await chat.stop();
    await chat.settled();
    expect([
      textsOf(await threads.read(chat.getState().threadId)),
      chat.getState().queue.length,
    ]).toEqual([["A"], 1]);
    await chat.sendQueued();
    expect(shown(chat)).toEqual(["A", "B", "Re: B"]);
  });

  test("a steer from another device reaches the run", async () => {
    const { chat, go, opened, requests } = held();
    const sending = chat.sendMessage("A");
    await poll(() => requests.length).toBe(1);
    const other = await opened({ whenBusy: "steer" }, chat.process);
    const steering = other.sendMessage("Faster");
    await poll(() => chat.getState().queue.length).toBe(1);
    go();
    await Promise.all([sending, steering]);
    expect(chat.getState().messages[1].parts.map(({ type }) => type)).toContain("steering-message");
    for (const one of [chat, other])
      expect([shown(one), one.getState().queue]).toEqual([["A", "Re: ARe: Faster"], []]);
  });

  test("`interrupt` stops it and sends the new message", async () => {
    const { chat, requests } = held({ whenBusy: "interrupt" });
    void chat.sendMessage("A");
    await poll(() => requests.length).toBe(1);
    await chat.sendMessage("B");
    expect(shown(chat)).toEqual(["A", "B", "Re: B"]);
  });

  test("leaving the thread does not stop it", async () => {
    const { chat, go, requests } = held();
    void chat.sendMessage("A");
    await poll(() => requests.length).toBe(1);
    await poll(() => chat.getState().threads.length).toBe(1);
    const { threadId } = chat.getState();
    await chat.newThread();
    await chat.sendMessage("B");
    await chat.switchThread(threadId);
    expect(chat.getState().status).toBe("submitted");
    go();
    await shows(chat, "A", "Re: A");
  });
});

test("a turn ends though its connection was cut before any output, and the run is long over", async () => {
  const { opened, finished } = world(echo);
  const chat = await opened();
  chat.net.handler = async (request) => {
    const response = await (chat.net.handler = chat.process.handler)(request);
    const reader = response.body.getReader();
    const { value } = await reader.read();
    while (!(await reader.read()).done);
    return new Response(value, response);
  };
  await chat.sendMessage("A");
  expect([shown(chat), chat.getState().status, finished.length]).toEqual([
    ["A", "Re: A"],
    "ready",
    1,
  ]);
});

test("two devices that send at once make one conversation", async () => {
  const { device, opened } = world(echo);
  const a = device();
  await a.sendMessage("Start");
  const b = await opened();
  await Promise.all([a.sendMessage("A"), b.sendMessage("B")]);
  await poll(() => shown(a).toSorted()).toEqual(["A", "B", "Re: A", "Re: B", "Re: Start", "Start"]);
  await poll(() => shown(b)).toEqual(shown(a));
});

test("branches and the one on show come from the server, and a file crosses once", async () => {
  const { device, opened } = world((_, index) => turn.text(`Reply ${index}`));
  const url = `data:image/png;base64,${"QUJD".repeat(1_000)}`;
  const a = device();
  await a.sendMessage({ text: "Look", files: [{ mediaType: "image/png", url }] });
  await a.regenerate();
  await a.editMessage(a.getState().messages[0].id, "See");
  expect(a.getState().messages[0].parts[0].url).toBe(url);
  expect(JSON.stringify(a.net.posts).split(url)).toHaveLength(2);
  expect(a.net.received).not.toContain(url);
  a.switchBranch(a.getState().messages[0].id, 0);
  a.switchBranch(a.getState().messages[1].id, 0);
  await a.settled();
  const b = await opened();
  expect([shown(a), shown(b)]).toEqual(Array(2).fill(["Look", "Reply 0"]));
  expect(Object.values(b.getState().branches)).toEqual(Array(2).fill({ index: 0, count: 2 }));
});

test("a regeneration that fails leaves the old answer on show", async () => {
  const chat = world([turn.text("Old"), turn.error(500), turn.text("New")]).device();
  await chat.sendMessage("Go");
  await chat.regenerate();
  expect([chat.getState().status, shown(chat)]).toEqual(["error", ["Go", "Old"]]);
  await chat.regenerate();
  expect(shown(chat)).toEqual(["Go", "New"]);
});

test("threads come a page at a time, and are renamed and deleted for every device", async () => {
  const { threads, opened } = world(echo);
  for (let at = 0; at < 60; at++)
    await threads.import([said(`T${at}`)], { id: `t${at}`, updatedAt: at });
  const [a, b] = [await opened(), await opened()];
  expect([a.getState().threads.length, a.getState().hasMoreThreads, shown(a)]).toEqual([
    50,
    true,
    ["T59"],
  ]);
  await a.loadMoreThreads();
  expect([a.getState().threads.length, a.getState().hasMoreThreads]).toEqual([60, undefined]);
  await a.renameThread("t59", "Named");
  await poll(() => b.getState().threads[0].title).toBe("Named");
  await a.deleteThread("t59");
  await poll(() => ofType(b.events, "thread.deleted")).toMatchObject([
    { threadId: "t59", elsewhere: true },
  ]);
  for (const chat of [a, b])
    expect([shown(chat), chat.getState().threads[0].id]).toEqual([[], "t58"]);
  await a.switchThread("t3");
  expect((await failure(a.switchThread("t59"))).code).toBe("not_found");
  expect(shown(a)).toEqual(["T3"]);
});

test("the models, the modes and a choice of them are on every device", async () => {
  const modes = { ask: {}, act: { description: "Acts" } };
  const { opened, requests } = world(
    echo,
    { modes },
    { allow: ["model", "mode"], models: ["test", "big"] },
  );
  const a = await opened();
  expect(a.getState()).toMatchObject({
    model: "test",
    models: ["test", "big"],
    mode: "ask",
    modes: [{ id: "ask" }, { id: "act" }],
    abilities: { always: false },
  });
  await a.setModel("big");
  await a.sendMessage("Go");
  await a.setMode("act");
  await a.settled();
  const b = await opened();
  expect(b.getState()).toMatchObject({ model: "big", mode: "act" });
  await b.sendMessage("More");
  expect(requests.map(({ body }) => body.model)).toEqual(["big", "big"]);
});

describe("a message that the server did not take", () => {
  test.each([
    ["regenerate", (chat) => chat.regenerate(), ["A", "Re: A", "B", "Re: B"]],
    [
      "the next message",
      (chat) => chat.sendMessage("C"),
      ["A", "Re: A", "B", "Re: B", "C", "Re: C"],
    ],
  ])("stays on show with the database down, and goes with %s", async (_, retry, texts) => {
    const { device, requests, opened } = world(echo);
    const chat = device();
    await chat.sendMessage("A");
    chat.process.link.isDown = true;
    await chat.sendMessage("B");
    expect([chat.getState().error.status, shown(chat), requests.length]).toEqual([
      503,
      ["A", "Re: A", "B"],
      1,
    ]);
    chat.process.link.isDown = false;
    await retry(chat);
    expect([shown(chat), shown(await opened())]).toEqual([texts, texts]);
  });

  test("is posted once more if only the answer was lost", async () => {
    const { opened, requests } = world(echo);
    const chat = await opened();
    chat.net.handler = async (request) => {
      await (chat.net.handler = chat.process.handler)(request);
      throw new TypeError("Failed to fetch");
    };
    await chat.sendMessage("A");
    expect([shown(chat), joined(chat.events), requests.length]).toEqual([
      ["A", "Re: A"],
      "Re: A",
      1,
    ]);
  });

  test("for its size does not spoil the next", async () => {
    const chat = world(echo, {}, { maxBodyBytes: 1_000 }).device();
    await chat.sendMessage("x".repeat(2_000));
    expect(chat.getState().error.status).toBe(413);
    await chat.sendMessage("Short");
    expect(shown(chat)).toEqual(["Short", "Re: Short"]);
  });
});

test("a page on a handler with no store is told so", async () => {
  const chat = deviceOn(
    createHandler(setUp([]).agent, {
      secret: "a secret that is long enough to sign with",
      authorize: () => "user",
    }),
    "u",
  );
  await chat.settled();
  expect(chat.getState().error.message).toContain("has no `store`");
  expect(() =>
    createChat({ agent: connect({ protocol: "ai-sdk", url: "/", threads: "server" }) }),
  ).toThrow("`threads`");
});

test("calls outside a chat keep their thread on the server", async () => {
  const tools = { pay: simpleTool(() => "paid", { needsApproval: true }) };
  const { device, threads } = world(
    [turn.toolCall("pay", {}, { id: "p" }), turn.text("Paid"), echo],
    { tools },
  );
  const { agent } = device();
  const paused = await agent.send("Pay");
  const paid = await agent.resume(paused.messages, {
    replies: [{ toolCallId: "p", approved: true }],
  }).result;
  const { text, messages } = await agent.send("Thanks", { messages: paid.messages });
  expect([text, textsOf(await threads.read(messages[0].id))]).toEqual([
    "Re: Thanks",
    ["Pay", "Paid", "Thanks", "Re: Thanks"],
  ]);
});

describe("with `titles`", () => {
  const isTitleRequest = ({ body }) => body.messages[0].role === "system";

  test("a model names a thread after its first reply only", async () => {
    const runs = [];
    const { device, requests } = world(
      (request) => (isTitleRequest(request) ? turn.text("A title") : echo(request)),
      {},
      { titles: true, waitUntil: (run) => runs.push(run) },
    );
    const chat = device();
    await chat.sendMessage("A");
    await poll(() => chat.getState().threads[0].title).toBe("A title");
    await chat.sendMessage("B");
    await Promise.all(runs);
    expect(requests.filter(isTitleRequest)).toHaveLength(1);
  });

  test.each([
    ["a rename wins", turn.text("Late"), "Mine"],
    ["a failure is silent", turn.error(500), undefined],
  ])("%s", async (_, answer, name) => {
    const [gate, runs, onError] = [deferred(), [], vi.fn()];
    const { device, threads } = world(
      (request) => (isTitleRequest(request) ? gate.promise : echo(request)),
      {},
      { titles: true, onError, waitUntil: (run) => runs.push(run) },
    );
    const chat = device();
    await chat.sendMessage("A");
    if (name) await chat.renameThread(chat.getState().threadId, name);
    gate.resolve(answer);
    await Promise.all(runs);
    expect([(await threads.list()).threads[0].title, onError.mock.calls]).toEqual([
      name ?? "A",
      [],
    ]);
  });
});

test("a rating is kept with its message, and told to onFeedback", async () => {
  const onFeedback = vi.fn();
  const { device, opened, userId } = world(echo, {}, { onFeedback });
  const chat = device();
  await chat.sendMessage("A");
  const { threadId, messages } = chat.getState();
  await chat.rateMessage(messages[1].id, "down");
  expect(onFeedback.mock.calls).toMatchObject([
    [{ userId, threadId, messageId: messages[1].id, rating: "down" }],
  ]);
  for (const one of [chat, await opened()])
    expect(one.getState().messages[1].metadata.millrace.rating).toBe("down");
});

test("a run that ends as soon as it begins still tells the page why", async () => {
  function factory() {
    throw new ToolError("No credit.");
  }
  const handler = createHandler(factory, {
    secret: "a secret that is long enough to sign with",
    store: memoryStore(),
    authorize: () => "u",
  });
  const agent = connect({
    protocol: "millrace",
    url: "http://app.test/",
    threads: "server",
    fetch: fetchOf(handler),
  });
  const chat = createChat({ agent });
  onTestFinished(() => (chat.dispose(), handler.close()));
  for (const text of ["One", "Two", "Three"]) {
    await chat.sendMessage(text);
    expect(chat.getState().error.message).toBe("No credit.");
  }
});
