// What a conversation must keep, and what saving it may cost.

import { readFileSync } from "node:fs";
import { createAgent, createChat } from "millrace";
import { memoryStorage, shareTabs } from "millrace/storage";
import { mockModel, turn } from "millrace/testing";
import { subagent } from "millrace/tools";
import { afterEach, describe, expect, test, vi } from "vitest";
import {
  chatWith,
  message,
  queued,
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
const fixture = (name) =>
  JSON.parse(readFileSync(new URL(`../fixtures/storage/${name}`, import.meta.url), "utf8"));
const placeOf = ({ getState }, index) => getState().branches[getState().messages[index].id];

afterEach(() => {
  vi.useRealTimers();
});

describe("text that a run replaces", () => {
  test("stays as an earlier version after a stop, in storage too", async () => {
    const storage = memoryStorage();
    const { chat, state } = await openChat(storage, [turn.hold("First half"), turn.text("Other")]);
    void chat.sendMessage("a");
    await shown(chat, "First half");
    await chat.stop();
    const { id } = state().messages[1];
    await chat.resumeStream();
    expect([texts(chat), state().messages[1].id]).toEqual([["a", "Other"], id]);

    const again = (await openChat(storage)).chat;
    expect(placeOf(again, 1)).toEqual({ index: 1, count: 2 });
    again.switchBranch(id, 0);
    expect(texts(again)).toEqual(["a", "First half"]);
  });

  test("is not copied when the request fails before it replaces anything", async () => {
    const { chat } = chatWith([turn.text("Half", { cut: true }), turn.error(500)]);
    await chat.sendMessage("a");
    await chat.resumeStream();
    expect([texts(chat), placeOf(chat, 1).count]).toEqual([["a", "Half"], 1]);
  });
});

describe("a regeneration that leaves no reply", () => {
  const messages = ["a", "b", "c", "d"].map((id, at) => message(id, at % 2 ? "assistant" : "user"));

  test.each(["regenerate", "resumeStream"])(
    "shows the old turns again, and %s then tries the same message",
    async (retry) => {
      const { chat, state } = chatWith([turn.error(500), yes], { messages });
      await chat.regenerate({ messageId: "b" });
      expect([texts(chat), state().status]).toEqual([["a", "b", "c", "d"], "error"]);
      await chat[retry]();
      expect([texts(chat), placeOf(chat, 1)]).toEqual([["a", "Yes"], { index: 1, count: 2 }]);
    },
  );

  test("shows them after a stop, and after a crash", async () => {
    const storage = memoryStorage();
    const asked = vi.fn(() => new Promise(() => {}));
    const { chat } = await openChat(storage, [], { messages, agent: { fetch: asked } });
    void chat.regenerate({ messageId: "b" });
    await vi.waitUntil(() => asked.mock.calls.length > 0, 30_000);
    expect(texts(chat)).toEqual(["a"]);
    expect(texts((await openChat(await crashOf(storage))).chat)).toEqual(["a", "b", "c", "d"]);
    await chat.stop();
    expect(texts(chat)).toEqual(["a", "b", "c", "d"]);
  });
});

test.each(["queue", "steer", "interrupt", "drop"])(
  "stop() and sendMessage() in a listener act as from a timer (whenBusy: %s)",
  async (whenBusy) => {
    const { chat } = chatWith([turn.hold("So"), yes], { whenBusy });
    const remove = chat.listen(({ type }) => {
      if (type !== "text.delta") return;
      remove();
      void chat.stop();
      void chat.sendMessage("b");
    });
    await chat.sendMessage("a");
    await chat.settled();
    expect([texts(chat), queued(chat)]).toEqual([["a", "So", "b", "Yes"], []]);
  },
);

test("a message shows at once, and no run exists until the thread is leased", async () => {
  const inner = memoryStorage();
  const tabs = shareTabs(crypto.randomUUID());
  let grant;
  const granted = new Promise((resolve) => (grant = resolve));
  const write = (...values) =>
    (values[1].run ? granted : Promise.resolve()).then(() => inner.write(...values));
  const onEvent = vi.fn();
  const { chat, state } = await openChat({ ...inner, tabs, write }, yes, {
    messages: [message("a")],
    onEvent,
  });
  const resumed = chat.resumeStream();
  await new Promise(setImmediate);
  expect([state().status, onEvent.mock.calls]).toEqual(["submitted", []]);
  grant();
  await resumed;
  expect(texts(chat)).toEqual(["a", "Yes"]);
});

test.each([
  ["a BigInt", { metadata: { order: 1n } }, "`input.metadata`"],
  ["a cycle", { metadata: ((one) => (one.push(one), one))([]) }, "`input.metadata`"],
  ["a BigInt in a part", { parts: [{ type: "data-n", data: 1n }] }, "`input.parts[0]`"],
  ["one file", { files: new File(["x"], "a.txt") }, "`input.files`"],
  ["a file's name", { files: "a.txt" }, "`input.files`"],
])("a message with %s is refused by name, and the next one works", async (_, fields, name) => {
  const { chat, state } = await openChat(memoryStorage(), yes);
  await expect(chat.sendMessage({ text: "a", ...fields })).rejects.toThrow(name);
  expect(() => chat.setMessages([{ ...message("m"), metadata: 1n }])).toThrow(
    "`messages[0].metadata`",
  );
  await chat.sendMessage("b");
  expect([texts(chat), state().storageError]).toEqual([["b", "Yes"], undefined]);
});

describe("what failed is tried again", () => {
  test("a following tab's read", async () => {
    const inner = memoryStorage();
    const name = crypto.randomUUID();
    const slow = slowTool();
    const writer = await openChat(
      { ...inner, tabs: shareTabs(name) },
      [turn.toolCall("slow"), yes],
      { agent: { tools: { slow } } },
    );
    const flaky = Object.assign(watchedStorage(inner), { tabs: shareTabs(name) });
    const { chat } = await openChat(flaky);
    const sent = writer.chat.sendMessage("a");
    await slow.started;
    await until(chat, ({ status }) => status === "streaming");
    flaky.fault = new Error("Offline");
    slow.finish();
    await sent;
    await until(chat, ({ storageError }) => storageError);
    flaky.fault = undefined;
    await until(chat, ({ storageError, status }) => !storageError && status === "ready");
    expect(chat.getState().messages).toEqual(writer.state().messages);
  });

  test.each([
    ["by itself", () => vi.advanceTimersByTimeAsync(2000)],
    ["when the chat is made again", (storage) => openChat(storage)],
  ])("the last save at dispose(), %s", async (_, act) => {
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    const storage = watchedStorage();
    const { chat } = await openChat(storage, yes);
    await chat.sendMessage("a");
    storage.fault = new Error("Offline");
    await chat.sendMessage("unsaved");
    chat.dispose();
    await chat.settled();
    storage.fault = undefined;
    await act(storage);
    expect(await json(storage)).toContain("unsaved");
  });
});

test("a message that is sent while the chat loads outlasts a dispose()", async () => {
  const storage = memoryStorage();
  const { chat } = chatWith(yes, { storage });
  const sent = chat.sendMessage("early");
  chat.dispose();
  await sent;
  expect(queued((await openChat(storage)).chat)).toEqual(["early"]);
});

test.each(["clears", "sends"])(
  "when one tab clears and another sends, and the first to write %s, they agree",
  async (first) => {
    const storage = memoryStorage();
    const one = (
      await openChat(storage, yes, { messages: [message("old"), message("older", "assistant")] })
    ).chat;
    const two = (await openChat(storage, yes)).chat;
    const acts = [() => (one.setMessages([]), one.settled()), () => two.sendMessage("new")];
    for (const act of first === "clears" ? acts : acts.reverse()) await act();
    const last = first === "clears" ? two : one;
    expect([texts(last), texts((await openChat(storage)).chat)]).toEqual([
      ["new", "Yes"],
      ["new", "Yes"],
    ]);
    expect(await json(storage)).not.toContain('older"}');
  },
);

test("shell output and a running sub-agent's finished calls are in a reload and an export", async () => {
  const storage = memoryStorage();
  const [look, slow] = [spyTool(), slowTool()];
  const fetch = mockModel([turn.toolCall("look", {}, { id: "l" }), turn.toolCall("slow")], {
    strict: true,
  });
  const child = createAgent({ model: "c", baseURL: "/v1", fetch, tools: { look, slow } });
  const tools = {
    run: spyTool({ execute: (_, { shell }) => shell("Compiled") }),
    helper: subagent({ agent: child, description: "Helps" }),
  };
  const turns = [
    turn.toolCall("run", {}, { id: "r" }),
    turn.toolCall("helper", { task: "Go" }, { id: "h" }),
  ];
  const { chat } = await openChat(storage, turns, { agent: { tools } });
  void chat.sendMessage("a");
  await slow.started;
  await stored(storage, '"toolName":"slow"');

  const reloaded = (await openChat(await crashOf(storage))).chat;
  const imported = (await openChat(undefined)).chat;
  await imported.importThread(await reloaded.exportThread());
  for (const { getState } of [reloaded, imported]) {
    expect(getState().shell.r.chunks).toEqual([{ stream: "stdout", text: "Compiled" }]);
    expect(getState().subagents.h.tools[0]).toMatchObject({ toolName: "look", output: "done" });
  }
});

describe("a long reply", () => {
  const result = (step) => `result ${step} `.padEnd(20_000, "x");
  const bytesOf = (storage) => JSON.stringify(storage.writes).length;

  async function longRun(storage, steps, last = yes()) {
    let step = 0;
    const tools = { look: spyTool({ execute: () => result(++step) }) };
    const turns = [...Array.from({ length: steps }, () => turn.toolCall("look")), last];
    const opened = await openChat(storage, turns, {
      agent: { tools, maxSteps: 1000 },
      mock: { strict: false },
    });
    return { ...opened, sent: opened.chat.sendMessage("Go") };
  }

  test("writes little more than its content, and opens whole", async () => {
    const storage = watchedStorage();
    const { state, sent } = await longRun(storage, 40);
    await sent;
    expect(bytesOf(storage)).toBeLessThan(1.3 * 40 * 20_000);
    expect((await dump(storage))[0].thread.version).toBe(2);
    expect((await openChat(storage)).state().messages).toEqual(state().messages);
  });

  test("reaches another tab edit by edit", async () => {
    const storage = { ...memoryStorage(), tabs: shareTabs(crypto.randomUUID()) };
    const follower = await openChat(storage);
    const { chat, state } = await longRun(storage, 3, turn.hold("So far"));
    await shown(follower.chat, "So far");
    expect(follower.state().messages).toEqual(state().messages);
    await chat.stop();
  });

  test("of text costs each save its own delta, and leaves few items behind", async () => {
    const storage = watchedStorage();
    const text = "word ".repeat(6000);
    const { chat } = await openChat(storage, [turn.text(text)], { mock: { deltaLength: 50 } });
    // Renaming saves the thread, as the timer would.
    chat.listen(
      ({ type }) => type === "text.delta" && chat.renameThread(chat.getState().threadId, "T"),
    );
    await chat.sendMessage("Go");
    await chat.settled();
    expect(storage.writes.length).toBeGreaterThan(20);
    expect(bytesOf(storage) / storage.writes.length).toBeLessThan(text.length / 8);
    expect((await json(storage)).length).toBeLessThan(2.5 * text.length);
    expect(texts((await openChat(storage)).chat)[1]).toBe(text);
  });

  test("leaves nothing in its edits when it is changed or deleted", async () => {
    const storage = memoryStorage();
    const { chat, sent } = await longRun(storage, 3);
    await sent;
    chat.setMessages(([first, reply]) => [first, { ...reply, parts: reply.parts.slice(0, 2) }]);
    await chat.settled();
    expect((await json(storage)).match(/result \d/g)).toEqual(["result 1"]);
  });

  test("with a damaged edit says so, and opens as far as it can", async () => {
    const storage = memoryStorage();
    await (
      await longRun(storage, 3)
    ).sent;
    const [found] = structuredClone(await dump(storage));
    found.items.find((item) => JSON.stringify(item).includes("result 3")).patches = 7;
    const { state } = await openChat(await storageWith([found]));
    expect(state().storageError.message).toMatch(/millrace-edit-\d+" is damaged/);
    expect(JSON.stringify(state().messages).match(/result \d/g)).toEqual(["result 1", "result 2"]);
  });
});

// These files stand for what users have stored. Never regenerate them: add files for a new version.
describe.each(["v1-release.json", "v2-records.json"])("%s", (file) => {
  test.each(fixture(file))("$name opens as its writer opened it", async ({ stored, opened }) => {
    const storage = watchedStorage(await storageWith([stored]));
    const { chat, state } = await openChat(storage, () => turn.text("Yes"));
    const { messages, branches, pending, queue } = state();
    // A call that is closed as it is opened now also notes why.
    const noted = JSON.stringify({ messages, branches, pending, queue });
    const shown = JSON.parse(noted, (key, value) => (key === "closed" ? undefined : value));
    expect([shown, storage.writes]).toStrictEqual([opened, []]);

    await chat.sendMessage("Go on");
    expect((await openChat(storage)).state().messages).toEqual(state().messages);
    expect(texts(chat).slice(-2)).toEqual(["Go on", "Yes"]);
  });
});

test("creating a chat refuses a message that JSON cannot hold", () => {
  const agent = createAgent({ model: "test", baseURL: "/v1" });
  const messages = [{ ...message("a"), metadata: { order: 1n } }];
  expect(() => createChat({ agent, messages })).toThrow("`messages[0].metadata`");
});
