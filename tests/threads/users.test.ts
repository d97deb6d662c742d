// One user's threads never reach another: on the server, and in a browser that both use.

import { createChat } from "millrace";
import { anonymous, createHandler } from "millrace/server";
import { indexedDBStorage, memoryStorage } from "millrace/storage";
import { turn } from "millrace/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { internalsOf } from "../../pkg/src/conversation/chat/internals.js";
import { COMMAND_NAMES } from "../../pkg/src/server/threads/posted.js";
import { deviceOn } from "../server/devices.js";
import { cluster, pageOf, said, sending, textsOf } from "../server/support.js";
import { deferred, setUp, simpleTool } from "../support/agent.js";
import { secret } from "../support/handler.js";
import { clientOf } from "../support/surfaces.js";

const until = (condition) => vi.waitUntil(condition, { timeout: 30_000, interval: 5 });

describe("on the server", () => {
  test("no command tells or changes anything for a user who knows every id, cursor and lease", async () => {
    const tools = { pay: simpleTool(() => "Secret", { needsApproval: true }) };
    const turns = [turn.toolCall("pay", {}, { id: "p" }), turn.hold("Secret reply")];
    const { process, store, userId } = cluster((_, at) => turns[at] ?? turn.text("Hi"), { tools });
    const owner = process();
    const paused = await owner.say("Secret question");
    const { messageId } = paused.headers[0];
    const replies = [{ toolCallId: "p", approved: true }];
    const reader = await owner.stream({ op: "resume", requestId: "r", messageId, replies });
    await until(() => reader.text());
    const queued = said("Secret queued");
    await owner.ask({ op: "queue", requestId: "q", message: queued });
    const before = await store.read(userId, "t", 0);

    const { lease } = reader.cursor;
    const cursors = [0, 1, 2, reader.cursor.position].map((position) => ({ lease, position }));
    const known = {
      requestId: "r",
      replies,
      toolCallId: "p",
      notes: {},
      rating: "up",
      title: "Mine",
    };
    const copy = { ...said("Hi"), parts: [{ type: "file", sameAs: [messageId, 0] }] };
    const variants = [
      ...cursors.map((cursor) => ({ cursor, messageId, add: [said("Hi")], parentId: messageId })),
      { messageId: queued.id, add: [copy], message: copy, parentId: "", orLatest: true },
      { messageId, add: [], parentId: before.thread.id, since: 1, branch: true },
    ];
    for (const op of COMMAND_NAMES) {
      for (const [index, fields] of variants.entries()) {
        // The owner's own process holds the run and a copy of the thread in memory.
        const other = pageOf(owner.handler, `other ${op} ${index}`);
        const response = await other.post({ op, ...known, ...fields, userId, user: undefined });
        expect(await response.text(), `${op} ${index}`).not.toContain("Secret");
      }
    }
    expect([await store.read(userId, "t", 0), reader.result()]).toEqual([before, undefined]);
  });

  test("a page whose sign-in has ended gets nothing new", async () => {
    const signedOut = new Set();
    const authorize = ({ headers }) => !signedOut.has(headers.get("x-user")) && "user";
    const { handler } = cluster(() => turn.text("Hi"), {}, { authorize }).process();
    const library = deviceOn(handler, "library");
    await library.sendMessage("Hello");
    await until(() => library.net.posts.at(-1).millrace.wait && library.net.connections() === 1);
    signedOut.add("library");
    await deviceOn(handler, "phone").sendMessage("Private");
    await until(() => library.getState().connection === "closed");
    expect(library.net.received).not.toContain("Private");
  });

  test("a body is stored encrypted, and only while something can need it", async () => {
    const tools = { pay: simpleTool(() => "paid", { needsApproval: true }) };
    const turns = [turn.toolCall("pay", {}, { id: "p" }), turn.text("Paid")];
    const { process, store, userId, factoryCalls } = cluster(turns, { tools });
    const requests = async () => {
      const { items } = await store.read(userId, "t", 0);
      return items.filter(({ id, data }) => id.startsWith("request:") && data);
    };
    const { headers } = await process().say("Pay", {}, { token: "secret" });
    expect(await requests()).toMatchObject([{ data: expect.not.stringContaining("secret") }]);

    const replies = [{ toolCallId: "p", approved: true }];
    const approval = { op: "resume", requestId: "r", messageId: headers[0].messageId, replies };
    await (
      await process().stream(approval)
    ).done;
    expect([factoryCalls[1].body, await requests()]).toEqual([{ token: "secret" }, []]);
  });

  test("an operation that is posted twice is applied once", async () => {
    const { process, stored, requests } = cluster([turn.hold("So far")]);
    const page = process();
    const reader = await page.stream(sending("A"));
    await until(() => reader.text());
    const steer = { op: "queue", requestId: "q", message: said("B") };
    await page.ask(steer);
    await page.ask({ op: "unqueue", messageId: steer.message.id });
    await process().ask(steer);
    expect([(await stored()).queue, requests.length]).toEqual([[], 1]);
  });
});

describe("a page's storage, behind a handler and with no id", () => {
  function browser() {
    const storage = memoryStorage();
    const session = { user: "first", barrier: undefined };
    const authorize = async () => (await session.barrier?.promise, session.user);
    const { agent } = setUp(() => turn.text("Hi"));
    const handler = createHandler(agent, { secret, authorize });
    function open(options = {}) {
      const chat = createChat({ agent: clientOf(handler), storage, ...options });
      onTestFinished(chat.dispose);
      return chat;
    }
    const textsIn = async (chat) => (await chat.settled(), textsOf(chat.getState()));
    return { session, open, textsIn, agent };
  }

  test("belongs to the user whom the handler confirms, and is shown only then", async () => {
    const { session, open, textsIn } = browser();
    await open().sendMessage("Mine");
    session.user = "second";
    const other = open();
    expect([await textsIn(other), other.getState().threads]).toEqual([[], []]);
    await other.sendMessage("Theirs");

    session.user = false;
    const signedOut = open();
    expect([await textsIn(signedOut), signedOut.getState().storageError.status]).toEqual([[], 401]);
    session.user = "first";
    session.barrier = deferred();
    const waiting = open();
    const texts = textsIn(waiting);
    expect(waiting.getState()).toMatchObject({ loading: true, messages: [] });
    session.barrier.resolve();
    expect(await texts).toEqual(["Mine", "Hi"]);
  });

  test.each([
    ["a visitor's opens", anonymous(), ["Mine", "Hi"]],
    ["a signed-in user's does not open", () => "user", []],
  ])("%s while the handler is down", async (_, authorize, texts) => {
    const items = new Map();
    const localStorage = {
      getItem: (key) => items.get(key),
      setItem: (...pair) => items.set(...pair),
    };
    vi.stubGlobal("window", { localStorage });
    onTestFinished(() => void vi.unstubAllGlobals());
    const { open, textsIn, agent } = browser();
    await open({ agent: clientOf(createHandler(agent, { secret, authorize })) }).sendMessage(
      "Mine",
    );
    const down = clientOf(() => new Response("Down", { status: 500 }));
    expect(await textsIn(open({ agent: down }))).toEqual(texts);
  });

  test("gives the threads that were there to the first user confirmed", async () => {
    const { session, open, textsIn, agent } = browser();
    await open({ agent }).sendMessage("Old");
    expect(await textsIn(open())).toEqual(["Old", "Hi"]);
    session.user = "second";
    expect(await textsIn(open())).toEqual([]);
  });

  test("follows a change of user when the page is shown again", async () => {
    vi.stubGlobal("document", new EventTarget());
    onTestFinished(() => void vi.unstubAllGlobals());
    const { session, open } = browser();
    const chat = open();
    await chat.sendMessage("Mine");
    for (const [user, texts] of [
      ["second", []],
      ["first", ["Mine", "Hi"]],
    ]) {
      session.user = user;
      document.dispatchEvent(new Event("visibilitychange"));
      await expect.poll(() => textsOf(chat.getState())).toEqual(texts);
      await chat.settled();
      expect(chat.getState().threads).toHaveLength(texts.length / 2);
    }
  });
});

test("drafts are kept in the browser only where the threads are", () => {
  const { agent } = setUp([]);
  const scopeWith = (storage) => internalsOf(createChat({ agent, storage })).storageScope;
  expect([undefined, memoryStorage(), indexedDBStorage()].map(scopeWith)).toEqual([
    undefined,
    undefined,
    expect.any(String),
  ]);
});
