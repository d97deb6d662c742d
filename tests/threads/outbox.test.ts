// What a page does with operations that the server has yet to take.

import "fake-indexeddb/auto";
import { anonymous } from "millrace/server";
import { turn } from "millrace/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { deviceOn } from "../server/devices.js";
import { cluster, textOf, textsOf } from "../server/support.js";
import { deferred, never, simpleTool } from "../support/agent.js";

const poll = (read) => expect.poll(read, { interval: 5 });
const echo = ({ body }) => turn.text(`Re: ${body.messages.at(-1).content}`);
const shown = (chat) => textsOf(chat.getState());
const queued = (chat) => chat.getState().queue.map(textOf);
const unsent = (chat) => chat.getState().unsent.map(({ type }) => type);
/** This is not posted again at once, so the page knows of the outage after one attempt. */
const down = () => new Response("Down", { status: 500 });

const webStorage = (items = new Map()) => ({
  getItem: (key) => items.get(key) ?? null,
  setItem: (key, value) => items.set(key, value),
});

/** Pages with the same `browser` share its IndexedDB, so a second one is a reload. */
function world(turns = echo, agentOptions = {}, handlerOptions = {}) {
  const made = cluster(turns, agentOptions, handlerOptions);
  const { handler } = made.process();
  const ownBrowser = crypto.randomUUID();
  async function page({ browser = ownBrowser, user = () => made.userId, isDown, ...options } = {}) {
    const headers = () => ({ "x-user": user() });
    const chat = deviceOn(
      isDown ? down : handler,
      undefined,
      { id: browser, ...options },
      { headers },
    );
    await chat.settled();
    return Object.assign(chat, {
      goDown: () => ((chat.net.handler = down), chat.net.cut()),
      comeBack: () => (chat.net.handler = handler),
      die: () => ((chat.net.handler = () => never), chat.dispose()),
    });
  }
  const stored = async (chat) => made.threads.read(chat.getState().threadId);
  return { ...made, handler, page, stored };
}

describe("during an outage", () => {
  test("messages are shown as unsent, and go in order when the server is back", async () => {
    const chat = await world().page();
    await chat.sendMessage("A");
    chat.goDown();
    await chat.sendMessage("B");
    await chat.sendMessage("C");
    expect([shown(chat), queued(chat)]).toEqual([["A", "Re: A", "B"], ["C"]]);
    expect([chat.getState().status, unsent(chat)]).toEqual(["error", ["message", "message"]]);

    chat.comeBack();
    await poll(() => shown(chat)).toEqual(["A", "Re: A", "B", "Re: B", "C", "Re: C"]);
    await chat.settled();
    expect(chat.getState()).toMatchObject({ status: "ready", unsent: [], queue: [] });
  });

  test.each([
    ["a message", (chat) => chat.sendMessage("B"), { texts: ["A", "Re: A", "B", "Re: B"] }],
    [
      "an edit",
      (chat, { messages }) => chat.editMessage(messages[0].id, "B"),
      { texts: ["B", "Re: B"] },
    ],
    ["a rename", (chat, { threadId }) => chat.renameThread(threadId, "Named"), { title: "Named" }],
  ])("%s outlives a reload", async (_, act, expected) => {
    const { page, stored } = world();
    const first = await page();
    await first.sendMessage("A");
    first.goDown();
    await act(first, first.getState());
    first.die();

    const second = await page();
    const thread = await stored(second);
    expect({ title: thread.title, texts: textsOf(thread) }).toMatchObject(expected);
    expect([shown(second), unsent(second)]).toEqual([textsOf(thread), []]);
  });

  test("an approval outlives a reload, and its tool runs once", async () => {
    let runs = 0;
    const tools = { pay: simpleTool(() => ++runs, { needsApproval: true }) };
    const { page } = world([turn.toolCall("pay", {}, { id: "p" }), turn.text("Paid")], { tools });
    const first = await page();
    await first.sendMessage("A");
    first.goDown();
    await first.addToolApprovalResponse({ id: "p", approved: true });
    expect([unsent(first), runs]).toEqual([["answer"], 0]);
    first.die();

    const [second] = await Promise.all([page(), page()]);
    await poll(() => shown(second)).toEqual(["A", "Paid"]);
    expect(runs).toBe(1);
  });

  test("a stop outlives a reload", async () => {
    const { page, finished } = world([turn.hold("So far")]);
    const first = await page();
    void first.sendMessage("A");
    await poll(() => shown(first)).toEqual(["A", "So far"]);
    first.goDown();
    await first.stop();
    first.die();
    await page();
    expect(finished.map(({ result }) => result.status)).toEqual(["aborted"]);
  });

  test("a new thread that was left is listed, and its message is sent", async () => {
    const { page, threads } = world();
    const chat = await page();
    chat.goDown();
    await chat.sendMessage("A");
    const { threadId } = chat.getState();
    await chat.newThread();
    expect(chat.getState()).toMatchObject({
      messages: [],
      threads: [{ id: threadId, title: "A" }],
    });
    await chat.switchThread(threadId);
    expect([shown(chat), unsent(chat)]).toEqual([["A"], ["message"]]);
    await chat.newThread();

    chat.comeBack();
    await poll(async () => (await threads.read(threadId))?.messages.length).toBe(2);
    expect(shown(chat)).toEqual([]);
  });

  test("a rename resolves when the chat is disposed of", async () => {
    const chat = await world().page();
    chat.net.handler = () => never;
    const renaming = chat.renameThread(chat.getState().threadId, "Named");
    chat.dispose();
    await expect(renaming).resolves.toBeUndefined();
  });

  test("a queued message that is removed is never sent", async () => {
    const { page, stored } = world();
    const chat = await page();
    chat.goDown();
    await chat.sendMessage("A");
    await chat.sendMessage("B");
    chat.removeQueued(chat.getState().queue[0].id);
    expect(queued(chat)).toEqual([]);
    chat.comeBack();
    await poll(() => unsent(chat)).toEqual([]);
    await chat.settled();
    expect(textsOf(await stored(chat))).toEqual(["A", "Re: A"]);
  });

  test("an action's headers and body are not stored", async () => {
    const { page, factoryCalls } = world();
    const first = await page();
    first.goDown();
    await first.sendMessage("A", { body: { token: "secret" } });
    first.die();
    await page();
    await poll(() => factoryCalls.map(({ body }) => body)).toEqual([{}]);
  });
});

describe("a message that is refused", () => {
  test("stays with its reason through a reload, until it is removed", async () => {
    const { page } = world(echo, {}, { maxBodyBytes: 1_000 });
    const long = "x".repeat(2_000);
    const first = await page();
    await first.sendMessage(long);
    first.die();
    const second = await page();
    expect([queued(second), second.getState().unsent]).toMatchObject([
      [long],
      [{ refusal: { status: 413 } }],
    ]);
    second.removeQueued(second.getState().queue[0].id);
    await second.settled();
    expect([queued(second), queued(await page())]).toEqual([[], []]);
  });

  test("because its thread was deleted elsewhere can be sent in another", async () => {
    const { page, threads } = world();
    const chat = await page();
    await chat.sendMessage("A");
    chat.goDown();
    await threads.delete(chat.getState().threadId);
    await chat.sendMessage("B");
    chat.comeBack();
    await poll(() => chat.getState()).toMatchObject({
      messages: [],
      threads: [],
      unsent: [{ refusal: { code: "not_found" } }],
    });
    await chat.sendQueued();
    expect([shown(chat), queued(chat), unsent(chat)]).toEqual([["B", "Re: B"], [], []]);
  });

  test("for want of the right to write is not sent once there is one", async () => {
    let readOnly = true;
    const { page, requests } = world(echo, {}, { authorize: () => ({ userId: "u", readOnly }) });
    const first = await page();
    await first.sendMessage("A");
    first.die();
    readOnly = false;
    expect([queued(await page()), requests]).toEqual([["A"], []]);
  });

  test("for its role is not dropped", async () => {
    const chat = await world().page();
    await chat.sendMessage({ role: "assistant", parts: [{ type: "text", text: "Hello" }] });
    expect([chat.getState().error.status, shown(chat), queued(chat)]).toEqual([400, [], ["Hello"]]);
  });
});

describe("two devices", () => {
  test("that send at once both have their message answered", async () => {
    const { page, stored } = world();
    const phone = await page({ browser: crypto.randomUUID() });
    await phone.sendMessage("A");
    const laptop = await page();
    await Promise.all([phone.sendMessage("B"), laptop.sendMessage("C")]);
    const texts = textsOf(await stored(phone));
    expect(texts.toSorted()).toEqual(["A", "B", "C", "Re: A", "Re: B", "Re: C"]);
    for (const chat of [phone, laptop])
      await poll(() => [shown(chat), queued(chat)]).toEqual([texts, []]);
  });

  test("that answer one call: the second is told", async () => {
    const tools = { pay: simpleTool(() => "paid", { needsApproval: true }) };
    const { page } = world([turn.toolCall("pay", {}, { id: "p" }), turn.text("Paid")], { tools });
    const phone = await page({ browser: crypto.randomUUID() });
    await phone.sendMessage("A");
    const laptop = await page();
    laptop.goDown();
    await phone.addToolApprovalResponse({ id: "p", approved: true });
    await laptop.addToolApprovalResponse({ id: "p", approved: false });
    laptop.comeBack();
    await poll(() => laptop.getState().notices).toMatchObject([{ text: /answered elsewhere/ }]);
    expect([shown(laptop), phone.getState().notices]).toEqual([["A", "Paid"], []]);
  });

  test("follow each other's list of threads", async () => {
    const { page } = world();
    const phone = await page({ browser: crypto.randomUUID() });
    const laptop = await page();
    const titles = () => laptop.getState().threads.map(({ title }) => title);
    await phone.sendMessage("A");
    const { threadId } = phone.getState();
    await phone.newThread();
    await phone.sendMessage("B");
    await poll(titles).toEqual(["B", "A"]);
    await phone.renameThread(phone.getState().threadId, "Named");
    await phone.deleteThread(threadId);
    // It is gone already, which is no error.
    await laptop.deleteThread(threadId);
    await poll(titles).toEqual(["Named"]);
  });
});

describe("a second user in the same browser", () => {
  test("neither sees nor sends what the first left unsent", async () => {
    const { page, requests } = world();
    const first = await page();
    first.goDown();
    await first.sendMessage("Private");
    first.die();
    const other = await page({ user: () => "other" });
    expect([JSON.stringify(other.getState()), requests]).toEqual([
      expect.not.stringContaining("Private"),
      [],
    ]);
    const again = await page();
    await poll(() => again.getState().threads).toMatchObject([{ title: "Private" }]);
  });

  test.each([
    [
      "the same user, in the same tab",
      "first",
      true,
      { shown: ["Typed", "Re: Typed"], queued: [] },
    ],
    ["the same user, in another tab", "first", false, { shown: [], queued: ["Typed"] }],
    ["another user", "other", true, { shown: [], queued: [] }],
  ])(
    "what is typed before any answer, and then found by %s",
    async (_, user, isSameTab, expected) => {
      vi.stubGlobal("window", { localStorage: webStorage() }).stubGlobal(
        "sessionStorage",
        webStorage(),
      );
      onTestFinished(() => void vi.unstubAllGlobals());
      const { page } = world();
      (await page({ user: () => "first" })).die();
      const unconfirmed = await page({ isDown: true });
      await unconfirmed.sendMessage("Typed");
      unconfirmed.die();
      if (!isSameTab) vi.stubGlobal("sessionStorage", webStorage());
      const next = await page({ user: () => user });
      expect({ shown: shown(next), queued: queued(next) }).toEqual(expected);
    },
  );

  test("gets their own latest thread in the first one's tab", async () => {
    const { page } = world();
    await (await page({ user: () => "second", browser: "elsewhere" })).sendMessage("Mine");
    vi.stubGlobal("sessionStorage", webStorage());
    onTestFinished(() => void vi.unstubAllGlobals());
    const first = await page({ user: () => "first" });
    await first.sendMessage("Private");
    first.die();

    expect(shown(await page({ user: () => "second" }))).toEqual(["Mine", "Re: Mine"]);
  });

  /** A page that dies without having heard from the server, which has taken its message. */
  async function sendUnheard({ page, handler }) {
    const unconfirmed = await page({ isDown: true });
    unconfirmed.net.handler = async (request) => {
      const { millrace } = await request.clone().json();
      if (millrace.op === "send") await (await handler(request)).text();
      return down();
    };
    await unconfirmed.sendMessage("Typed");
    unconfirmed.die();
  }

  test("what the server took before it had ever answered is not shown as unsent in its thread", async () => {
    const { page, handler } = world();
    await sendUnheard({ page, handler });
    const next = await page();

    await poll(() => [shown(next), queued(next)]).toEqual([["Typed", "Re: Typed"], []]);
    expect(next.getState().unsent).toEqual([]);
  });

  test("what the server took before it had ever answered is not stored twice from another thread", async () => {
    const { page, handler, threads } = world();
    await sendUnheard({ page, handler });
    const later = { id: "m", role: "user", parts: [{ type: "text", text: "Later" }] };
    await threads.import([later], { updatedAt: Date.now() + 60_000 });
    const next = await page();
    expect([shown(next), queued(next)]).toEqual([["Later"], ["Typed"]]);
    await next.sendQueued();

    await poll(() => [shown(next), queued(next)]).toEqual([["Typed", "Re: Typed"], []]);
    expect((await threads.list()).threads).toHaveLength(2);
  });

  test("keeps the message with which they found that they had signed in", async () => {
    const { page, userId } = world();
    let user = userId;
    const chat = await page({ user: () => user });
    await poll(() => chat.getState().connection).toBe("open");
    user = "other";
    await chat.sendMessage("Mine");
    await chat.settled();
    expect(queued(chat)).toEqual(["Mine"]);
    await chat.sendQueued();
    expect([shown(chat), shown(await page())]).toEqual([["Mine", "Re: Mine"], []]);
  });

  test("gets an empty chat if the page was not reloaded", async () => {
    const { page, userId, store } = world();
    let user = userId;
    const chat = await page({ user: () => user });
    await chat.sendMessage("Private");
    chat.goDown();
    await chat.sendMessage("Private too");
    user = "other";
    chat.comeBack();
    await poll(() => JSON.stringify(chat.getState())).not.toContain("Private");
    await chat.settled();
    expect(await store.list("other", 9)).toEqual([]);
  });
});

test("a message that is stopped during an input guardrail stays only on its device", async () => {
  const checking = deferred();
  const input = [{ name: "cards", check: () => (checking.resolve(), never) }];
  const { page, store, userId } = world(echo, { guardrails: { input } });
  const chat = await page();
  void chat.sendMessage("4111 1111");
  await checking.promise;
  await chat.stop();
  expect([shown(chat), queued(chat)]).toEqual([[], ["4111 1111"]]);
  expect(JSON.stringify(await store.read(userId, chat.getState().threadId, 0))).not.toContain(
    "4111 1111",
  );
  expect(queued(await page())).toEqual([]);
});

test("an erasure in mid-reply clears the page, and the request is still reported", async () => {
  const records = [];
  const { page, threads } = world(
    [turn.hold("So far")],
    {},
    { onUsage: (one) => records.push(one) },
  );
  const chat = await page();
  void chat.sendMessage("A");
  await poll(() => shown(chat)).toEqual(["A", "So far"]);
  await threads.erase();
  await poll(() => chat.getState()).toMatchObject({ status: "ready", messages: [], threads: [] });
  await poll(() => records).toMatchObject([{ purpose: "step" }]);
});

test("a visitor with no browser keeps one id", async () => {
  const chat = await world(echo, {}, { authorize: anonymous() }).page();
  await chat.sendMessage("A");
  expect(shown(chat)).toEqual(["A", "Re: A"]);
});

test("an approval that is given during a hand-off outlasts the next message", async () => {
  let runs = 0;
  const tools = { pay: simpleTool(() => ++runs, { needsApproval: true }) };
  const turns = [turn.toolCall("pay", {}, { id: "p" }), turn.text("Paid"), turn.text("Welcome")];
  const { page, handler, userId } = world(turns, { tools });
  const chat = await page();
  await chat.sendMessage("A");
  const thread = handler.thread(userId, chat.getState().threadId);
  await thread.setAutoReply(false);
  await thread.answer("p", { approved: true });
  void chat.sendMessage("Thanks");
  await chat.settled();
  await thread.setAutoReply(true);
  await poll(() => shown(chat)).toEqual(["A", "Paid", "Thanks", "Welcome"]);
  expect(runs).toBe(1);
});

test("an answer counts and resolves if its thread is left before the run has paused", async () => {
  const execute = vi.fn(() => "Paid");
  const tools = { pay: simpleTool(execute, { needsApproval: true }) };
  const chat = await world([turn.toolCall("pay", {}), turn.text("Done")], { tools }).page();
  const acted = deferred();
  chat.listen(({ type, toolCallId }) => {
    if (type !== "approval.requested") return;
    const answering = chat.addToolApprovalResponse({ id: toolCallId, approved: true });
    acted.resolve(Promise.all([answering, chat.newThread()]));
  });
  void chat.sendMessage("Pay");
  await acted.promise;

  await poll(() => execute.mock.calls.length).toBe(1);
});
