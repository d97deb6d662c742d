import { checkStorage, indexedDBStorage, memoryStorage } from "millrace/storage";
import { turn } from "millrace/testing";
import { askUser, subagent } from "millrace/tools";
import { createAgent } from "millrace";
import { mockModel } from "millrace/testing";
import { describe, expect, test, vi } from "vitest";
import {
  calls,
  chatWith,
  faultsIn,
  message,
  queued,
  said,
  shown,
  slowTool,
  spyTool,
  texts,
  until,
} from "./chat-support.js";
import { crashOf, dump, openChat, storageWith, watchedStorage } from "./storage-support.js";

const yes = () => turn.text("Yes");
const json = async (storage) => JSON.stringify(await dump(storage));
const stored = (storage, text) =>
  vi.waitUntil(async () => (await json(storage)).includes(text), 30_000);
const image = { type: "file", mediaType: "image/png", url: "data:image/png;base64,PIXELS" };
const payCall = turn.toolCall("pay", { sum: 5 }, { id: "p1" });
const approve = (chat, id = "p1") => chat.addToolApprovalResponse({ id, approved: true });

describe("the conformance suite", () => {
  test("memoryStorage passes", () =>
    expect(checkStorage(memoryStorage())).resolves.toBeUndefined());

  test.each([
    ["`since`", (inner) => ({ read: (chat, id) => inner.read(chat, id, 0) })],
    [
      "is listed",
      (inner) => ({ list: async (chat) => (await inner.list(chat)).filter((one) => !one.deleted) }),
    ],
    [
      "revision is 0",
      (inner) => ({ write: (...values) => inner.write(...values).then(() => true) }),
    ],
  ])("a storage that breaks the rule about %s fails", async (rule, breakIt) => {
    const inner = memoryStorage();
    await expect(checkStorage({ ...inner, ...breakIt(inner) })).rejects.toThrow(rule);
  });
});

describe("saving", () => {
  test("a save writes only the messages that changed", async () => {
    const storage = watchedStorage();
    const messages = Array.from({ length: 50 }, (_, at) =>
      message(`m${at}`, at % 2 ? "assistant" : "user"),
    );
    const { chat, state } = await openChat(storage, yes, { messages });
    storage.writes.length = 0;
    await chat.sendMessage("Next");

    const written = new Set(storage.writes.flatMap(({ items }) => items.map(({ id }) => id)));
    expect([...written]).toEqual(
      state()
        .messages.slice(50)
        .map(({ id }) => id),
    );
    storage.writes.length = 0;
    expect((await openChat(storage)).state().messages).toEqual(state().messages);
    expect(storage.writes).toEqual([]);
  });

  test("checkpoints are stored before each request and each tool", async () => {
    const inner = memoryStorage();
    const slowWrite = (...values) => new Promise(setImmediate).then(() => inner.write(...values));
    const seen = [];
    const look = (next) => async () => (seen.push(await json(inner)), next);
    const tools = { pay: spyTool({ execute: look("receipt") }) };
    const { chat } = await openChat({ ...inner, write: slowWrite }, [look(payCall), look(yes())], {
      agent: { tools },
    });
    await chat.sendMessage("Pay up");
    expect(seen).toEqual(
      ["Pay up", '"started":true', "receipt"].map((text) => expect.stringContaining(text)),
    );
  });

  test("streaming text is saved in batches", async () => {
    const storage = watchedStorage();
    const { chat } = await openChat(storage, [turn.hold(`${"word ".repeat(400)}end`)]);
    void chat.sendMessage("Go");
    await stored(storage, "word end");
    expect(storage.writes.length).toBeLessThan(100);
  });

  test("an attachment is written once, and goes with its last message", async () => {
    const storage = watchedStorage();
    const { chat, state } = await openChat(storage, yes);
    await chat.sendMessage({ text: "a", files: [image] });
    await chat.editMessage(state().messages[0].id, "b");
    const again = await openChat(storage, yes);
    await again.chat.sendMessage({ text: "c", files: [image] });
    expect(again.state().messages[0].parts[0]).toEqual(image);
    expect(JSON.stringify(storage.writes).match(/PIXELS/g)).toHaveLength(1);

    again.chat.setMessages([]);
    await again.chat.settled();
    expect(await json(storage)).not.toContain("PIXELS");
  });

  test("credentials are never written, and a model is restored only onto its host", async () => {
    const storage = watchedStorage();
    const agent = {
      token: "secret-1",
      headers: { "x-key": "secret-2" },
      baseURL: "https://a.test/secret-3",
      modes: { one: {}, two: {} },
    };
    const { chat } = await openChat(storage, [turn.error(400, { message: "secret-1" })], { agent });
    await chat.setMode("two");
    await chat.setModel({ model: "big", token: "secret-4" });
    void chat.sendMessage("a");
    void chat.sendMessage("b", { headers: { "x-key": "secret-5" } });
    await chat.settled();

    const same = await openChat(storage, yes, { agent });
    await same.chat.sendMessage("c");
    expect([same.state().mode, same.requests[0].body.model]).toEqual(["two", "big"]);
    expect(
      (await openChat(storage, [], { agent: { baseURL: "https://b.test" } })).state().model,
    ).toBe("test");
    await same.chat.setModel({ model: "theirs", baseURL: "https://c.test", token: "secret-6" });
    await same.chat.settled();
    expect((await openChat(storage, [], { agent })).state().model).toBe("test");
    expect(JSON.stringify(storage.writes)).not.toContain("secret");
  });

  test("what a guardrail blocks, or has yet to pass, is not kept", async () => {
    const storage = watchedStorage();
    const guardrails = {
      hold: false,
      input: [{ name: "in", check: (text) => text !== "rude" }],
      output: [{ name: "out", check: () => true }],
    };
    const { chat } = await openChat(storage, [turn.hold("unvetted")], { agent: { guardrails } });
    await chat.sendMessage({ text: "rude", files: [image] });
    expect(await json(storage)).not.toMatch(/rude|PIXELS/);

    void chat.sendMessage("a");
    await shown(chat, "unvetted");
    void chat.sendMessage("queued");
    await stored(storage, "queued");
    expect(JSON.stringify(storage.writes) + (await chat.exportThread())).not.toContain("unvetted");
  });

  test("messages seed only an empty store, ids scope it, and actions wait for it", async () => {
    const storage = memoryStorage();
    await openChat(storage, [], { messages: [message("first")] });
    const { chat, state } = chatWith(yes, { storage, messages: [message("second")] });
    await Promise.all([chat.sendMessage("a"), chat.sendMessage("b")]);
    expect([texts(chat), state().loading]).toEqual([["first", "a", "Yes", "b", "Yes"], false]);
    expect((await openChat(storage, [], { id: "other" })).state()).toMatchObject({
      messages: [],
      threads: [],
    });

    await chat.deleteThread(state().threadId);
    expect(texts((await openChat(storage, [], { messages: [message("third")] })).chat)).toEqual([]);
  });
});

test.each([
  [401, 0],
  [503, 1],
])("`resume` after a %i asks the model %i times", async (status, count) => {
  const storage = memoryStorage();
  await (await openChat(storage, [turn.error(status)])).chat.sendMessage("a");
  expect((await openChat(storage, yes, { resume: true })).requests).toHaveLength(count);
});

describe("after a crash", () => {
  test("a pending call stays pending beside an interrupted one, and an answer stays given", async () => {
    const storage = memoryStorage();
    const tools = { pay: spyTool({ needsApproval: true }), ask: askUser(), slow: slowTool() };
    const step = turn.toolCalls([
      { name: "pay", id: "p1" },
      { name: "ask", id: "q", input: { question: "?" } },
      { name: "slow" },
    ]);
    const first = await openChat(storage, [step], { agent: { tools } });
    void first.chat.sendMessage("Go");
    await tools.slow.started;

    const left = await crashOf(storage);
    const second = await openChat(left, [], { agent: { tools }, resume: true });
    expect(second.state().pending).toEqual(first.state().pending);
    await approve(second.chat);
    const third = await openChat(await crashOf(left), yes, { agent: { tools } });
    expect(third.state().pending).toMatchObject([{ id: "q" }]);
    await third.chat.addToolOutput({ toolCallId: "q", output: "!" });

    expect([tools.pay, tools.slow].map(({ execute }) => execute.mock.calls.length)).toEqual([1, 1]);
    expect(said(third.requests[0]).slice(-3)).toEqual([
      "done",
      "!",
      expect.stringContaining("unknown"),
    ]);
  });

  test("after any write of a run, going on runs an approved call once at most", async () => {
    const storage = watchedStorage();
    const script = (request) =>
      request.body.messages.some(({ role }) => role === "tool") ? yes() : payCall;
    const first = await openChat(storage, script, {
      agent: { tools: { pay: spyTool({ needsApproval: true }) } },
    });
    await first.chat.sendMessage("Pay");
    await approve(first.chat);

    const runs = [];
    for (let count = 1; count <= storage.writes.length; count++) {
      const left = memoryStorage();
      for (const { thread, items } of storage.writes.slice(0, count))
        await left.write("default", thread, items, thread.revision - 1);
      const hadStarted = (await json(left)).includes('"started":true');
      const pay = spyTool({ needsApproval: true });
      const { chat, state, requests } = await openChat(left, script, {
        agent: { tools: { pay } },
        resume: true,
      });
      if (state().pending.length > 0) await approve(chat);
      expect([texts(chat), requests.flatMap(faultsIn)]).toEqual([["Pay", "Yes"], []]);
      runs.push(`${hadStarted} ${pay.execute.mock.calls.length}`);
    }
    expect(new Set(runs)).toEqual(new Set(["false 1", "true 0"]));
  });

  test("a sub-agent's pending call resumes in place", async () => {
    const storage = memoryStorage();
    const pay = spyTool({ needsApproval: true });
    const child = createAgent({
      model: "c",
      baseURL: "/v1",
      fetch: mockModel([payCall, turn.text("Paid")], { strict: true }),
      tools: { pay },
    });
    const agent = { tools: { helper: subagent({ agent: child, description: "Pays" }) } };
    await (
      await openChat(storage, [turn.toolCall("helper", { task: "Pay" }, { id: "h" })], { agent })
    ).chat.sendMessage("Go");
    const { chat, state } = await openChat(storage, yes, { agent });
    expect(state().subagents.h.status).toBe("paused");
    await approve(chat);
    expect(calls(chat)[0].output).toBe("Paid");
  });

  test("a steer that the run had yet to take comes back in the queue", async () => {
    const storage = memoryStorage();
    const { chat } = await openChat(storage, [turn.hold("So")], { whenBusy: "steer" });
    void chat.sendMessage("a");
    await shown(chat, "So");
    void chat.sendMessage("and this");
    await stored(storage, "and this");
    expect(queued((await openChat(await crashOf(storage))).chat)).toEqual(["and this"]);
    await chat.stop();
    expect(queued((await openChat(storage)).chat)).toEqual([]);
  });

  describe.each([
    ["in mid-reply", () => turn.hold("So"), "So"],
    ["before the first word", () => new Promise(() => {}), "first"],
  ])("what was queued when the page went away %s", (_, reply, last) => {
    async function reopen(options) {
      const storage = memoryStorage();
      const { chat } = await openChat(storage, reply);
      void chat.sendMessage("first");
      await shown(chat, last);
      void chat.sendMessage("second");
      await stored(storage, "second");
      const left = await crashOf(storage);
      await chat.stop();
      return openChat(left, () => turn.text("Ok"), options);
    }

    test("follows the reply that is resumed", async () => {
      const { chat } = await reopen({ resume: true, resumeQueue: true });
      expect([texts(chat), queued(chat)]).toEqual([["first", "Ok", "second", "Ok"], []]);
    });

    test("is held, without `resumeQueue`", async () => {
      const { chat } = await reopen({ resume: true });
      expect([texts(chat), queued(chat)]).toEqual([["first", "Ok"], ["second"]]);
    });

    test("waits, and then goes before a newer message", async () => {
      const { chat, requests } = await reopen({ resumeQueue: true });
      expect([requests, queued(chat)]).toEqual([[], ["second"]]);
      await chat.sendMessage("third");
      expect(texts(chat).slice(-4)).toEqual(["second", "Ok", "third", "Ok"]);
    });
  });

  test("what was queued before a failure follows a retry, after a reload too", async () => {
    const storage = memoryStorage();
    let fail;
    const failing = new Promise((resolve) => (fail = resolve));
    const first = await openChat(storage, () => failing);
    void first.chat.sendMessage("first");
    await stored(storage, "first");
    void first.chat.sendMessage("second");
    fail(turn.error(400));
    await first.chat.settled();
    const { chat } = await openChat(await crashOf(storage), () => turn.text("Ok"));
    expect(queued(chat)).toEqual(["second"]);

    await chat.resumeStream();
    await chat.settled();

    expect(texts(chat)).toEqual(["first", "Ok", "second", "Ok"]);
  });

  test("resume: true leaves a reply that the user stopped", async () => {
    const storage = memoryStorage();
    const { chat } = await openChat(storage, [turn.hold("So")]);
    void chat.sendMessage("a");
    await shown(chat, "So");
    await chat.stop();
    expect((await openChat(storage, yes, { resume: true })).requests).toEqual([]);
  });
});

describe("two writers with no locks", () => {
  async function twoChats(turns, options) {
    const storage = memoryStorage();
    const one = await openChat(storage, turns, options);
    await one.chat.sendMessage("start");
    return [storage, one, await openChat(storage, turns, options)];
  }

  test("messages sent at once become siblings", async () => {
    const [storage, one, two] = await twoChats(yes);
    await Promise.all([one.chat.sendMessage("a"), two.chat.sendMessage("b")]);
    expect([texts(one.chat)[2], texts(two.chat)[2]]).toEqual(["a", "b"]);

    const { chat, state } = await openChat(storage);
    const branches = [0, 1].map(
      (index) => (chat.switchBranch(state().messages[2].id, index), texts(chat).slice(2)),
    );
    expect(branches.sort()).toEqual([
      ["a", "Yes"],
      ["b", "Yes"],
    ]);
  });

  test("rival versions of one message become siblings", async () => {
    const [storage, one, two] = await twoChats(yes);
    for (const [{ chat }, text] of [
      [one, "ours"],
      [two, "theirs"],
    ]) {
      chat.setMessages(([first, reply]) => [first, { ...reply, parts: [{ type: "text", text }] }]);
      await chat.settled();
    }
    const { chat, state } = await openChat(storage);
    expect(
      [0, 1].map((index) => (chat.switchBranch(state().messages[1].id, index), texts(chat)[1])),
    ).toEqual(["ours", "theirs"]);
  });

  test.each([...Array(41).keys(), 80, 400])(
    "approvals %i ticks apart run the tool once",
    async (ticks) => {
      const pay = spyTool({ needsApproval: true });
      const script = ({ body }) => (body.messages.length > 1 ? yes() : payCall);
      const [storage, one, two] = await twoChats(script, { agent: { tools: { pay } } });
      const first = approve(one.chat);
      for (let tick = 0; tick < ticks; tick++) await null;
      await Promise.all([first, approve(two.chat)]);
      expect(pay.execute).toHaveBeenCalledOnce();
      expect(texts((await openChat(storage)).chat)).toEqual(["start", "Yes"]);
    },
  );

  test("answers to different calls both count", async () => {
    const pay = spyTool({ needsApproval: true });
    const step = turn.toolCalls([
      { name: "pay", id: "p1" },
      { name: "pay", id: "p2" },
    ]);
    const [, one, two] = await twoChats(({ body }) => (body.messages.length > 1 ? yes() : step), {
      agent: { tools: { pay } },
    });
    await approve(one.chat, "p1");
    await approve(two.chat, "p2");
    await two.chat.settled();
    expect([pay.execute.mock.calls.length, texts(two.chat)]).toEqual([2, ["start", "Yes"]]);
  });

  test("a write never brings back a deleted thread", async () => {
    const [storage, one, two] = await twoChats(yes);
    const { threadId } = one.state();
    await one.chat.deleteThread(threadId);
    await two.chat.sendMessage("late");
    await two.chat.settled();
    expect(await storage.read("default", threadId, 0)).toMatchObject({
      thread: { deleted: true },
      items: [],
    });
    expect(two.state().threadId).not.toBe(threadId);
    expect(await json(storage)).not.toContain("start");
  });

  test("a rename and a run both last", async () => {
    const [storage, one, two] = await twoChats(yes);
    await one.chat.renameThread(one.state().threadId, "Named");
    await two.chat.editMessage(two.state().messages[0].id, "another start");
    expect((await openChat(storage)).state()).toMatchObject({
      threads: [{ title: "Named" }],
      messages: [{ parts: [{ text: "another start" }] }, {}],
    });
  });
});

describe("a storage that fails", () => {
  const full = new DOMException("", "QuotaExceededError");

  test("the chat goes on in memory, across threads, and saves again by itself", async () => {
    const storage = watchedStorage();
    const { chat, state } = await openChat(storage, yes);
    await chat.sendMessage("a");
    const first = state().threadId;
    storage.fault = full;
    await chat.sendMessage("b");
    expect(state()).toMatchObject({
      status: "ready",
      storageError: { code: "storage", message: expect.stringContaining("quota") },
    });
    await chat.newThread();
    await chat.sendMessage("c");
    await chat.switchThread(first);
    expect(texts(chat)).toEqual(["a", "Yes", "b", "Yes"]);

    storage.fault = undefined;
    await until(chat, ({ storageError }) => !storageError);
    const again = await openChat(storage);
    expect(texts(again.chat)).toEqual(["c", "Yes"]);
    await again.chat.switchThread(first);
    expect(again.state().messages).toEqual(state().messages);
  });

  test.each([
    [false, 0],
    [true, 1],
  ])("an approved call (idempotent: %s) runs %i times unsaved", async (idempotent, count) => {
    const storage = watchedStorage();
    const pay = spyTool({ needsApproval: true, idempotent });
    const { chat, state } = await openChat(storage, [payCall, yes], { agent: { tools: { pay } } });
    await chat.sendMessage("Pay");
    storage.fault = full;
    await approve(chat);
    expect([pay.execute.mock.calls.length, state().pending.length]).toEqual([count, 1 - count]);
    storage.fault = undefined;
    await approve(chat);
    expect([pay.execute.mock.calls.length, texts(chat)]).toEqual([1, ["Pay", "Yes"]]);
  });

  test("a write that lands but reports failure makes no branch", async () => {
    const inner = memoryStorage();
    let count = 0;
    const write = async (...values) => {
      const isWritten = await inner.write(...values);
      if (isWritten && ++count === 2) throw new Error("Timed out");
      return isWritten;
    };
    const { chat, state } = await openChat({ ...inner, write }, [payCall, yes], {
      agent: { tools: { pay: spyTool() } },
    });
    await chat.sendMessage("Pay");
    expect(state().messages[1].status).toBe("complete");
    expect((await openChat(inner)).state()).toMatchObject({
      messages: state().messages,
      branches: state().branches,
    });
  });

  test("a wiped storage is reported, and gets the whole thread again", async () => {
    const storage = watchedStorage();
    const { chat, state } = await openChat(storage, yes);
    await chat.sendMessage({ text: "a", files: [image] });
    storage.inner = memoryStorage();
    const reported = until(chat, ({ storageError }) => storageError?.message.includes("deleted"));
    await Promise.all([chat.sendMessage("b"), reported]);
    expect(state().storageError).toBeUndefined();
    expect((await openChat(storage)).state().messages).toEqual(state().messages);
  });

  test.each([
    ["no IndexedDB", () => indexedDBStorage()],
    ["refused", () => ({ ...memoryStorage(), write: async () => false })],
  ])("%s is named, and the chat works", async (cause, create) => {
    const { chat, state } = await openChat(create(), yes);
    await chat.sendMessage("a");
    expect([texts(chat), state().storageError.message]).toEqual([
      ["a", "Yes"],
      expect.stringContaining(cause),
    ]);
  });
});

describe("records that cannot be read", () => {
  async function spoiled(spoil) {
    const storage = memoryStorage();
    const messages = ["a", "b", "c", "d"].map((id, at) =>
      message(id, at % 2 ? "assistant" : "user"),
    );
    messages[2].parts.unshift(image);
    await openChat(storage, [], { messages });
    const [found] = structuredClone(await dump(storage));
    spoil((id) => found.items.find((item) => item.id === id || item.type === id), found.thread);
    return storageWith([found]);
  }

  test.each([
    ["b", (item) => (item("b").message.parts = null), "acd"],
    ["a", (item) => delete item("a").message, "bcd"],
    ["d", (item) => (item("d").type = "?"), "abc"],
    ["c", (item) => (item("file").url = 7), "abcd"],
    ["b's status", (item) => (item("b").message.status = 7), "acd"],
    ["b's part", (item) => (item("b").message.parts[0].state = {}), "acd"],
  ])("damage to %s is reported and left, and the rest opens", async (_, spoil, rest) => {
    const storage = await spoiled(spoil);
    const [before] = await dump(storage);
    const { chat, state } = await openChat(storage, yes);
    expect(texts(chat).join("")).toBe(rest);
    await chat.sendMessage("e");
    expect(state().storageError.message).toMatch(/The record ".+" is damaged/);
    expect((await dump(storage))[0].items).toEqual(expect.arrayContaining(before.items));
    expect(texts((await openChat(storage)).chat).join("")).toBe(`${rest}eYes`);
  });

  test.each(["head", "updatedAt"])("a thread with a damaged %s still opens", async (name) => {
    const { chat, state } = await openChat(await spoiled((_, thread) => (thread[name] = [])));
    expect([texts(chat).join(""), state().threads.length]).toEqual(["abcd", 1]);
    expect(state().storageError.message).toContain(name);
  });

  test.each([
    [1, "is damaged"],
    [3, "format version 3"],
  ])(
    "a thread of version %i with no revision is named, and not seeded over",
    async (version, cause) => {
      const storage = await spoiled((_, thread) =>
        Object.assign(thread, { version, revision: "?" }),
      );
      const { chat, state } = await openChat(storage, [], { messages: [message("seed")] });
      expect([texts(chat), state().storageError.message]).toEqual([
        [],
        expect.stringContaining(cause),
      ]);
    },
  );

  test("parents in a circle still open", async () => {
    const { chat } = await openChat(await spoiled((item) => (item("a").parentId = "d")));
    expect(texts(chat)).toContain("d");
  });

  test.each([
    ["thread", (_, thread) => (thread.version = 3)],
    ["message", (item) => (item("b").version = 3)],
  ])("a %s from a newer version is refused by name, and never overwritten", async (_, spoil) => {
    const storage = await spoiled(spoil);
    const [before] = await dump(storage);
    const { id } = before.thread;
    const { chat, state } = await openChat(storage, yes, { messages: [message("seed")] });
    await chat.sendMessage("e");
    expect(state().storageError.message).toMatch(/format version 3.*reads version 2/);
    await chat.switchThread(id);
    await chat.renameThread(id, "Mine");
    await chat.deleteThread(id);
    await expect(chat.exportThread(id)).rejects.toThrow("version 3");
    expect([texts(chat), await storage.read("default", id, 0)]).toEqual([["e", "Yes"], before]);
  });
});
