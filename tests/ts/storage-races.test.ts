import { createChat } from "millrace";
import { connect } from "millrace/remote";
import { memoryStorage, shareTabs } from "millrace/storage";
import { turn } from "millrace/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { deferred, never } from "../support/agent.js";
import { chatWith, message, queued, shown, texts, until } from "./chat-support.js";
import { dump, openChat, watchedStorage } from "./storage-support.js";

const yes = () => turn.text("Yes");
const json = async (storage) => JSON.stringify(await dump(storage));

/** Each write lands a task later, as in a real database. */
function slowStorage() {
  const inner = memoryStorage();
  const write = (...values) => new Promise(setImmediate).then(() => inner.write(...values));
  return { ...inner, write };
}

/** A chat that is part of the way through a reply, all of which is stored. */
async function midReply(storage, options = {}) {
  const opened = await openChat(storage, [turn.hold("So")], options);
  void opened.chat.sendMessage("a");
  await vi.waitUntil(async () => (await json(storage)).includes('"So"'), 30_000);
  return opened;
}

test("a stop holds another tab's queue, even if that tab sees the run end before the save", async () => {
  const storage = { ...memoryStorage(), tabs: shareTabs(crypto.randomUUID()) };
  const writer = await midReply(storage);
  const { chat, requests } = await openChat(storage, yes);
  void chat.sendMessage("b");
  await until(writer.chat, ({ queue }) => queue.length > 0);
  const post = vi.spyOn(BroadcastChannel.prototype, "postMessage").mockReturnValue();
  onTestFinished(() => post.mockRestore());
  await writer.chat.stop();
  await until(chat, ({ status }) => status === "ready");
  await chat.settled();
  expect([queued(chat), requests]).toEqual([["b"], []]);
});

describe("an action that waits for another tab's run", () => {
  async function following() {
    const storage = { ...memoryStorage(), tabs: shareTabs(crypto.randomUUID()) };
    const writer = await midReply(storage);
    void writer.chat.sendMessage("b");
    const follower = await openChat(storage, yes, { whenBusy: "interrupt" });
    await until(follower.chat, ({ status, queue }) => status === "streaming" && queue.length > 0);
    return { storage, ...follower };
  }

  test("keeps the queue if the chat is disposed of meanwhile", async () => {
    const { storage, chat } = await following();
    // The writer does not hear of it in time.
    const post = vi.spyOn(BroadcastChannel.prototype, "postMessage").mockReturnValueOnce();
    onTestFinished(() => post.mockRestore());
    const sending = chat.sendQueued();
    chat.dispose();
    await sending;
    expect(queued(chat)).toEqual(["b"]);
    expect(queued((await openChat(storage)).chat)).toEqual(["b"]);
  });

  test.each([
    ["sendMessage", "late"],
    ["setMessages", [message("late")]],
    ["regenerate", {}],
    ["resumeStream", {}],
  ])("%s does not reach the next thread", async (action, value) => {
    const { chat, state, requests } = await following();
    const post = vi.spyOn(BroadcastChannel.prototype, "postMessage").mockReturnValue();
    onTestFinished(() => post.mockRestore());
    await Promise.all([chat[action](value), chat.importThread(JSON.stringify([message("other")]))]);
    await chat.settled();
    expect([texts(chat), requests]).toEqual([["other"], []]);
    await chat.switchThread(state().threads[1].id);
    expect(queued(chat)).toEqual(action === "sendMessage" ? ["b", "late"] : ["b"]);
  });
});

describe.each(["dispose", "newThread"])("a steer just before %s", (action) => {
  test.each([
    ["taken", undefined],
    ["being checked", { input: [{ name: "slow", check: (text) => text === "a" || never }] }],
  ])("is stored once if it is %s", async (_, guardrails) => {
    const storage = memoryStorage();
    const { chat } = await midReply(storage, { whenBusy: "steer", agent: { guardrails } });
    void chat.sendMessage("and this");
    await chat[action]();
    await openChat(storage);
    expect((await json(storage)).match(/and this/g)).toHaveLength(1);
  });
});

describe("a chat that is made again", () => {
  test("finds the last save of the one before, and resumes what that cut off", async () => {
    const storage = slowStorage();
    const { chat } = await openChat(storage, [turn.hold("So")]);
    void chat.sendMessage("a");
    await shown(chat, "So");
    chat.dispose();
    const again = await openChat(storage);
    expect(texts(again.chat)).toEqual(["a", "So"]);
    again.chat.dispose();
    expect(texts((await openChat(storage, yes, { resume: true })).chat)).toEqual(["a", "Yes"]);
  });

  test("opens even if that save hangs", async () => {
    const storage = memoryStorage();
    const { chat } = await midReply(storage);
    vi.spyOn(storage, "write").mockReturnValueOnce(never);
    chat.dispose();
    expect(texts((await openChat(storage)).chat)).toEqual(["a", "So"]);
  });

  test("does not post a stopped turn to a backend again", async () => {
    const storage = memoryStorage();
    await (await midReply(storage)).chat.stop();
    const fetch = vi.fn();
    const agent = connect({ protocol: "ag-ui", url: "https://backend.test", fetch });
    const chat = createChat({ agent, storage, resume: true });
    onTestFinished(chat.dispose);
    await chat.settled();
    expect([texts(chat), fetch.mock.calls]).toEqual([["a", "So"], []]);
  });
});

describe("a chat with an old copy of its thread", () => {
  test("resumes a reply that is still cut off", async () => {
    const storage = memoryStorage();
    const writer = await midReply(storage);
    const { chat } = await openChat(storage, yes);
    await writer.chat.stop();
    await chat.resumeStream();
    expect(texts(chat)).toEqual(["a", "Yes"]);
  });

  test("says so when a message went with a deleted thread", async () => {
    const storage = memoryStorage();
    const one = await openChat(storage, [], { messages: [message("a")] });
    const { chat, state } = await openChat(storage, yes);
    await one.chat.deleteThread(one.state().threadId);
    await chat.sendMessage("late");
    await chat.settled();
    expect(state().storageError.message).toContain("deleted elsewhere");
    await chat.sendMessage("again");
    expect([texts(chat), state().storageError]).toEqual([["again", "Yes"], undefined]);
  });
});

test("a stored thread's id is random, and only a chat that keeps none goes by its own id", async () => {
  const storage = memoryStorage();
  const one = await openChat(storage, yes, { id: "u" });
  const two = await openChat(storage, yes, { id: "u" });
  await Promise.all([one.chat.sendMessage("a"), two.chat.sendMessage("b")]);
  const { state } = await openChat(storage, yes, { id: "u" });
  expect(
    state()
      .threads.map(({ title }) => title)
      .sort(),
  ).toEqual(["a", "b"]);
  expect(state().threads.map(({ id }) => id)).not.toContain("u");
  expect((await openChat(undefined, [], { id: "u" })).state().threadId).toBe("u");
});

test("a thread that is saved while the chat loads is listed", async () => {
  const inner = { ...memoryStorage(), tabs: shareTabs(crypto.randomUUID()) };
  const one = await openChat(inner, [], { messages: [message("a")] });
  const [reading, heard] = [deferred(), deferred()];
  const read = (...values) => (reading.resolve(), heard.promise.then(() => inner.read(...values)));
  const { chat, state } = chatWith([], { storage: { ...inner, read } });
  const loaded = chat.settled();
  await reading.promise;
  const witness = await openChat(inner);
  await one.chat.newThread();
  await until(witness.chat, ({ threads }) => threads.length === 2);
  heard.resolve();
  await loaded;
  expect(state().threads).toHaveLength(2);
});

describe("a storage that misbehaves", () => {
  test("a write that was never confirmed does not bring back what was removed since", async () => {
    const storage = memoryStorage();
    const { chat, state } = await midReply(storage);
    const { write } = storage;
    vi.spyOn(storage, "write").mockImplementationOnce(async (...values) => {
      await write(...values);
      throw new Error("Timed out");
    });
    void chat.sendMessage("b");
    await until(chat, ({ storageError }) => storageError);
    chat.removeQueued(state().queue[0].id);
    await chat.stop();
    expect([queued(chat), queued((await openChat(storage)).chat)]).toEqual([[], []]);
  });

  test("one that refuses every write is not asked for ever", async () => {
    const storage = memoryStorage();
    await openChat(storage, [], { messages: [message("a")] });
    let count = 0;
    const write = async () => (++count > 100 ? Promise.reject(new Error("Endless")) : false);
    const { chat, state } = await openChat({ ...storage, write }, yes, { resume: true });
    expect([texts(chat), state().storageError.message]).toEqual([
      ["a", "Yes"],
      expect.stringContaining("refused"),
    ]);
  });

  describe.each(["list", "read"])("whose %s fails at the start", (method) => {
    async function openDuringFault() {
      const storage = memoryStorage();
      await openChat(storage, [], { messages: [message("stored")] });
      const fault = vi.spyOn(storage, method).mockRejectedValue(new Error("Offline"));
      const opened = await openChat(storage, yes, { messages: [message("seed")] });
      expect(opened.state().storageError.message).toContain("Offline");
      const mend = () => {
        fault.mockRestore();
        return until(opened.chat, ({ storageError, loading }) => !storageError && !loading);
      };
      return { storage, mend, ...opened };
    }

    test("has its thread opened later, and is not seeded", async () => {
      const { storage, chat, mend } = await openDuringFault();
      await mend();
      await chat.settled();
      expect(texts(chat)).toEqual(["stored"]);
      expect(await json(storage)).not.toContain("seed");
    });

    test("keeps what the user has said meanwhile on show", async () => {
      const { storage, chat, mend } = await openDuringFault();
      await chat.sendMessage("new");
      await mend();
      await chat.settled();
      expect(texts(chat).slice(-2)).toEqual(["new", "Yes"]);
      expect(await dump(storage)).toHaveLength(2);
    });
  });

  test("an empty one that fails at the start is seeded later", async () => {
    const storage = watchedStorage();
    storage.fault = new Error("Offline");
    const { chat } = await openChat(storage, [], { messages: [message("seed")] });
    storage.fault = undefined;
    await until(chat, ({ threads }) => threads.length === 1);
    expect(texts((await openChat(storage)).chat)).toEqual(["seed"]);
  });
});
