import { readFileSync } from "node:fs";
import { memoryStorage } from "millrace/storage";
import { turn } from "millrace/testing";
import { describe, expect, test, vi } from "vitest";
import { calls, message, queued, said, shown, spyTool, texts } from "./chat-support.js";
import { dump, openChat, storageWith } from "./storage-support.js";

const yes = () => turn.text("Yes");
const titles = (chat) => chat.getState().threads.map(({ title }) => title);
const fixture = (name) =>
  readFileSync(new URL(`../fixtures/storage/${name}`, import.meta.url), "utf8");

describe.each([
  ["with a storage", memoryStorage],
  ["with none", () => undefined],
])("threads %s", (_, create) => {
  test("are created, listed newest first, switched, renamed and deleted", async () => {
    const { chat, state, requests } = await openChat(create(), yes);
    await chat.sendMessage(` First\n${"🌊".repeat(80)}`);
    const first = state().threadId;
    await Promise.all([chat.newThread(), chat.sendMessage("Second")]);
    const second = state().threadId;
    expect(titles(chat)).toEqual(["Second", `First ${"🌊".repeat(53)}…`]);
    expect(said(requests[1])).toEqual(["Second"]);

    await chat.renameThread(first, "Sea");
    await chat.switchThread(first);
    await chat.editMessage(state().messages[0].id, "Again");
    expect(titles(chat)).toEqual(["Sea", "Second"]);
    await chat.deleteThread(first);
    expect([state().threadId, titles(chat), texts(chat)]).toEqual([
      second,
      ["Second"],
      ["Second", "Yes"],
    ]);
    await expect(chat.switchThread(first)).rejects.toThrow(first);
    await expect(chat.renameThread(second, "")).rejects.toThrow("`title`");
    await chat.deleteThread(second);
    expect(state()).toMatchObject({ threads: [], messages: [], loading: false });
  });

  test("a run and its queue stay with their thread", async () => {
    const { chat, state, requests } = await openChat(create(), [turn.hold("So"), yes, yes]);
    const first = state().threadId;
    const sends = [chat.sendMessage("a"), chat.sendMessage("b")];
    await shown(chat, "So");
    await Promise.all([chat.newThread(), ...sends]);
    expect(state()).toMatchObject({ status: "ready", messages: [], queue: [] });

    await chat.switchThread(first);
    await chat.settled();
    expect([texts(chat), queued(chat), requests.length]).toEqual([["a", "So"], ["b"], 1]);
    await chat.sendQueued();
    expect([texts(chat), queued(chat)]).toEqual([["a", "So", "b", "Yes"], []]);
  });
});

test("opening reads one thread's messages, with its branches and the one last on show", async () => {
  const storage = memoryStorage();
  const { chat, state } = await openChat(storage, (_, index) => turn.text(`r${index}`));
  await chat.sendMessage("old");
  await chat.newThread();
  await chat.sendMessage("new");
  await chat.regenerate();
  chat.switchBranch(state().messages[1].id, 0);
  await chat.settled();

  const read = vi.spyOn(storage, "read");
  const again = await openChat(storage);
  expect(read.mock.calls).toEqual([["default", state().threadId, 0]]);
  expect(again.state()).toEqual(state());
  again.chat.switchBranch(state().messages[1].id, 1);
  expect(texts(again.chat)).toEqual(["new", "r2"]);
});

describe("import", () => {
  const list = JSON.stringify([message("a"), message("b", "assistant")], null, 2);

  test.each([
    ["a bare array", list],
    ["a byte-order mark and CRLF", `\uFEFF${list.replaceAll("\n", "\r\n")}`],
    ["a file", new File([`\uFEFF${list}`], "chat.json")],
  ])("takes %s", async (_, source) => {
    const storage = memoryStorage();
    await (await openChat(storage)).chat.importThread(source);
    const { chat } = await openChat(storage);
    expect([texts(chat), titles(chat)]).toEqual([["a", "b"], ["a"]]);
  });

  test("takes what the AI SDK stores: replies with an empty id, or cut off", async () => {
    const reply = (text, state) => ({
      id: "",
      role: "assistant",
      parts: [{ type: "text", text, state }],
    });
    const { chat, state } = await openChat(undefined);
    await chat.importThread(
      JSON.stringify([message("a"), reply("b", "done"), message("c"), reply("d", "streaming")]),
    );
    expect(texts(chat)).toEqual(["a", "b", "c", "d"]);
    expect(state().messages[3]).toMatchObject({ status: "incomplete", parts: [{ state: "done" }] });
  });

  const withPart = (part) => JSON.stringify([{ ...message("a", "assistant"), parts: [part] }]);
  const failed = { type: "tool-pay", toolCallId: "p", state: "output-error" };
  const exported = (fields) =>
    JSON.stringify({ format: "millrace.thread", version: 1, messages: [], ...fields });
  test.each([
    ['[{"id": "a",, ', "position 12"],
    ['[\r\n {"a": [1, {}],\r\n "b": NaN}]', "at line 3"],
    ['[{"a": "\\"]"},\n{},\n]', "at line 2"],
    ['{\n"a" 1}', "at line 2"],
    ["```json\n[]", "at line 1"],
    ['[\n{"id": ', "end of JSON"],
    [new Blob([Buffer.from(JSON.stringify([message("é")]), "latin1")]), "not UTF-8"],
    [withPart({ type: "Text", text: "a" }), "messages[0].parts[0].type"],
    [withPart({ ...failed, state: "result" }), "messages[0].parts[0].state"],
    [withPart({ ...failed, errorText: {} }), "messages[0].parts[0].errorText"],
    [
      withPart({ ...failed, toolMetadata: { millrace: { modelOutput: { files: 1 } } } }),
      "modelOutput.files",
    ],
    [
      withPart({
        type: "steering-message",
        id: "s",
        parts: [{ type: "text", text: "a", state: 1 }],
      }),
      "parts[0].parts[0].state",
    ],
    [JSON.stringify([{ ...message("a"), status: 1 }]), "messages[0].status"],
    ["{}", '"format": "millrace.thread"'],
    [
      JSON.stringify([message("a"), { ...message("b"), parts: [{ type: "text" }] }]),
      "messages[1].parts[0].text",
    ],
    [exported({ version: 2 }), "format version 2"],
    [exported({ messages: [{ ...message("a"), parentId: "a" }] }), "messages[0].parentId"],
    [exported({ messages: [message("a")] }), "messages[0].parentId"],
    [exported({ head: "x" }), "`head`"],
    [
      JSON.stringify([
        { ...message("a"), metadata: { millrace: { usage: { inputTokens: "n/a" } } } },
      ]),
      "messages[0].metadata.millrace.usage",
    ],
    [exported({ queue: [message("a", "assistant")] }), "queue[0]"],
  ])("refuses %s, naming the place and changing nothing", async (source, place) => {
    const storage = memoryStorage();
    const { chat, state } = await openChat(storage, [], { messages: [message("kept")] });
    const before = [state(), await dump(storage)];
    await expect(chat.importThread(source)).rejects.toThrow(place);
    expect([state(), await dump(storage)]).toEqual(before);
  });

  const approval = { id: "p", approved: true };
  const done = { state: "output-available", output: 1, approval };
  const child = (part) => [{ id: "c", role: "assistant", status: "waiting", parts: [part] }];
  const call = (fields, millrace) => ({
    type: "tool-pay",
    toolCallId: "p",
    input: {},
    ...fields,
    toolMetadata: { millrace },
  });
  test.each([
    ["a grant", call(done, { always: true })],
    [
      "a child's grant",
      call(done, { messages: child({ ...call(done, { always: true }), toolCallId: "c" }) }),
    ],
    ["an approved call", call({ state: "approval-responded", approval }, { always: true })],
    ["a started call", call({ state: "approval-responded", approval }, { started: true })],
    [
      "an interrupted call",
      call({ state: "output-error", errorText: "?", approval }, { interrupted: true }),
    ],
    ["a call with a transcript", call({ state: "input-available" }, { messages: [] })],
    ["a call in progress", call({ ...done, preliminary: true }, {})],
  ])("%s in it lets no tool run", async (_, part) => {
    const pay = spyTool({ needsApproval: true, idempotent: true });
    const { chat, state } = await openChat(undefined, [turn.toolCall("pay")], {
      agent: { tools: { pay } },
    });
    const reply = { id: "b", role: "assistant", status: "incomplete", parts: [part] };
    await chat.importThread(JSON.stringify([message("a"), reply]));
    await chat.resumeStream();
    expect([pay.execute.mock.calls, state().pending.length]).toEqual([[], 1]);
    expect(JSON.stringify(calls(chat))).not.toContain("always");
  });

  test("an interrupted call at a head that has later messages does not run", async () => {
    const pay = spyTool({ needsApproval: true, idempotent: true });
    const { chat, requests } = await openChat(undefined, yes, { agent: { tools: { pay } } });
    const parts = [call({ ...failed, errorText: "?", approval }, { interrupted: true })];
    const messages = [
      { ...message("a"), parentId: "" },
      { id: "b", role: "assistant", status: "incomplete", parts, parentId: "a" },
      { ...message("c"), parentId: "b" },
    ];
    await chat.importThread(exported({ head: "b", messages }));
    await chat.resumeStream();
    expect([pay.execute.mock.calls, requests.length]).toEqual([[], 1]);
  });
});

// These files stand for what users have stored. Never regenerate them: add files for a new version.
describe("version 1", () => {
  const expected = JSON.parse(fixture("v1-export.json"));

  test("stored records open whole", async () => {
    const storage = await storageWith(JSON.parse(fixture("v1-records.json")));
    const agent = { modes: { build: {}, plan: {} } };
    const { chat, state } = await openChat(storage, [], { agent });
    expect(JSON.parse(await chat.exportThread())).toEqual(expected);
    expect(state()).toMatchObject({
      threads: [{ id: "trip", title: "A trip to Oslo" }, { id: "crashed" }, { id: "backend" }],
      messages: ["rules", "ask-2", "reply-2", "thanks", "reply-3"].map((id) => ({ id })),
      branches: { "ask-2": { index: 1, count: 2 } },
      pending: [{ id: "book" }, { id: "seat" }],
      todos: [{ content: "Book a train" }],
      subagents: { research: { status: "complete" } },
      mode: "plan",
      model: "big-model",
    });
    expect(state().storageError).toBeUndefined();

    await chat.switchThread("crashed");
    expect(state().messages[1].status).toBe("incomplete");
    expect(calls(chat)).toMatchObject([
      { toolMetadata: { millrace: { interrupted: true } } },
      { state: "output-error" },
    ]);
    expect(texts(chat)).toEqual(["Count", "One"]);

    await chat.switchThread("backend");
    const { items } = JSON.parse(
      fixture("v1-records.json").replaceAll(
        '"url": "file-2"',
        '"url": "data:text/plain;base64,SGk="',
      ),
    ).find(({ thread }) => thread.id === "backend");
    const stored = (type) => items.filter((item) => item.type === type).map((item) => item.message);
    expect([state().messages, state().queue]).toEqual([stored("message"), stored("queued")]);
    expect(state().pending).toMatchObject([{ id: "approval-1" }, { id: "fare" }]);
  });

  test("the records hold every kind of part, state and note that the types name", () => {
    const read = (path) => readFileSync(new URL(`../../pkg/${path}`, import.meta.url), "utf8");
    const source =
      read("src/shim/message.ts") + read("generated/types.ts").match(/type ContentPart .*/)[0];
    const notes = source.match(/interface (Message|Tool)Notes \{[^]*?\n\}/g).join();
    const names = [
      ...source.matchAll(/(?:type|state)"?: "([a-z-]+)"/g),
      ...notes.matchAll(/^ {2}(\w+)\?:/gm),
    ].map(([, name]) => name);
    const records = fixture("v1-records.json");
    expect(names).toEqual(expect.arrayContaining(["custom", "output-denied", "suspension"]));
    const addedLater = [
      "goal",
      "goalId",
      "backendRunning",
      "aliases",
      "rating",
      "createdAt",
      "author",
      "appended",
      "hidden",
      "asksToContinue",
      "views",
      "closed",
      "shell",
      "blocked",
      "author",
      "answeredAt",
      "terms",
      "correction",
      "corrected",
      "approver",
      "deferred",
      "resumable",
      "leftOut",
    ];
    expect(names.filter((name) => !records.includes(`"${name}"`))).toEqual(addedLater);
  });

  test("an export opens whole, but for its grant and its approved call", async () => {
    const storage = memoryStorage();
    await (await openChat(storage)).chat.importThread(fixture("v1-export.json"));
    const safe = structuredClone(expected);
    const part = (id) =>
      safe.messages.flatMap(({ parts }) => parts).find(({ toolCallId }) => toolCallId === id);
    delete part("weather").toolMetadata.millrace.always;
    Object.assign(part("mail"), { state: "approval-requested", approval: { id: "mail" } });
    expect(JSON.parse(await (await openChat(storage)).chat.exportThread())).toEqual(safe);
  });
});

test("an import past the limit is refused unread", async () => {
  const { chat } = await openChat(memoryStorage(), []);
  const file = { size: 256 * 2 ** 20 + 1, arrayBuffer: () => expect.unreachable() };

  await expect(chat.importThread(file)).rejects.toMatchObject({
    code: "limit",
    message: expect.stringContaining("256 MiB"),
  });
});
