import { readFileSync } from "node:fs";
import { turn } from "millrace/testing";
import { describe, expect, test, vi } from "vitest";
import { faultsIn, said } from "../ts/chat-support.js";
import { useSite } from "./storage-site.js";

const startSite = useSite();
const yes = () => turn.text("Yes");
const echo = (request) => turn.text(`re ${said(request).at(-1)}`);
const payCall = turn.toolCall("pay", { sum: 5 }, { id: "p1" });
const approval = { id: "p1", approved: true };
const never = () => new Promise(() => {});
const eventually = (isReached) => vi.waitUntil(isReached, 60_000);

test("indexedDBStorage passes the conformance suite, and a write that throws leaves nothing", async () => {
  const { page } = await (await startSite([])).openTab();
  const outcome = await page.evaluate(async () => {
    const storage = window.indexedDBStorage({ name: "scratch" });
    await window.checkStorage(storage);
    const items = [
      { id: "a", revision: 1 },
      { id: "b", revision: 1, url: () => {} },
    ];
    const error = await storage
      .write("c", { id: "t", revision: 1 }, items, 0)
      .catch(({ name }) => name);
    return [error, await storage.list("c")];
  });
  expect(outcome).toEqual(["DataCloneError", []]);
});

test("a database in the layout of version 1 opens whole", async () => {
  const [records, exported] = ["records", "export"].map((name) =>
    JSON.parse(
      readFileSync(new URL(`../fixtures/storage/v1-${name}.json`, import.meta.url), "utf8"),
    ),
  );
  const { openTab, blank } = await startSite([]);
  // This stands for what users have on disk, so it must not go through the package.
  await blank.evaluate((records) => {
    const request = indexedDB.open("millrace", 1);
    request.onupgradeneeded = () => {
      const threads = request.result.createObjectStore("threads");
      const rows = request.result.createObjectStore("items");
      rows.createIndex("revision", ["chatId", "threadId", "item.revision"]);
      for (const { thread, items } of records) {
        const [chatId, threadId] = ["default", thread.id];
        threads.put(thread, [chatId, threadId]);
        for (const item of items) rows.put({ chatId, threadId, item }, [chatId, threadId, item.id]);
      }
    };
    return new Promise((resolve) => (request.onsuccess = () => resolve(request.result.close())));
  }, records);
  const tab = await openTab();
  expect(JSON.parse(await tab.call("exportThread"))).toEqual(exported);
  expect((await tab.state()).threads.map(({ id }) => id)).toEqual(["trip", "crashed", "backend"]);
});

describe("a reload", () => {
  test("at a pending approval and question shows the same prompts, and answers stay", async () => {
    const step = turn.toolCalls([
      { name: "pay", id: "p1" },
      { name: "ask", id: "q", input: { question: "Which?" } },
    ]);
    const { openTab, runs } = await startSite([step, yes]);
    const tab = await openTab();
    await tab.call("sendMessage", "Go");
    const { pending } = await tab.state();
    expect(pending).toHaveLength(2);
    await tab.reload();
    expect((await tab.state()).pending).toEqual(pending);

    await tab.call("addToolOutput", { toolCallId: "q", output: "Blue" });
    await tab.reload();
    expect((await tab.state()).pending).toEqual([pending[0]]);
    await tab.call("addToolApprovalResponse", approval);
    await tab.reload();
    await tab.call("addToolApprovalResponse", approval);
    expect(await tab.state()).toMatchObject({ pending: [], texts: ["Go", "Yes"] });
    expect(runs).toHaveLength(1);
  });

  test.each(["", "resume"])(
    "during a reply keeps its text and the held queue (?%s)",
    async (query) => {
      const { openTab, requests } = await startSite([
        turn.hold("Half a"),
        turn.text("Half a loaf"),
        echo,
      ]);
      const [tab, witness] = [await openTab(query), await openTab()];
      await tab.begin("sendMessage", "a");
      await tab.begin("sendMessage", "b");
      await witness.shows({ texts: ["a", "Half a"], queued: ["b"] });
      await witness.page.close();
      await tab.reload();
      if (!query) {
        await tab.shows({
          status: "ready",
          texts: ["a", "Half a"],
          last: { status: "incomplete" },
        });
        await tab.call("resumeStream");
      }
      await tab.shows({ status: "ready", texts: ["a", "Half a loaf"], queued: ["b"] });
      await tab.call("settled");
      expect(requests.map(said)).toEqual([["a"], ["a"]]);
      await tab.call("sendQueued");
      await tab.shows({ texts: ["a", "Half a loaf", "b", "re b"], queued: [] });
    },
  );

  test.each([
    ["mail", 1, "unknown"],
    ["look", 2, "done"],
  ])(
    "during the tool %s marks it interrupted, and it runs %i times in all",
    async (name, count, result) => {
      const runTool = (run) => (run === 1 ? never() : "done");
      const { openTab, runs, requests } = await startSite([turn.toolCall(name), yes], { runTool });
      const tab = await openTab();
      await tab.begin("sendMessage", "Go");
      await eventually(() => runs.length === 1);
      await tab.reload();
      const call = { state: "output-error", toolMetadata: { millrace: { interrupted: true } } };
      await tab.shows({ status: "ready", last: { status: "incomplete", parts: [{}, call] } });

      await tab.call("resumeStream");
      expect(runs).toEqual(Array(count).fill(runs[0]));
      expect(said(requests.at(-1)).at(-1)).toContain(result);
    },
  );

  test("during a backend's run reads its reply again, and posts nothing twice", async () => {
    const frames = (...chunks) =>
      chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join("");
    const delta = (text) => ({ type: "text-delta", id: "t", delta: text });
    const start = frames(
      { type: "start", messageId: "reply" },
      { type: "text-start", id: "t" },
      delta("Half a"),
    );
    const rest = frames(delta(" loaf"), { type: "text-end", id: "t" }, { type: "finish" });
    const asked = [];
    async function backend(request) {
      const isPost = request.method === "POST";
      asked.push(isPost ? (await request.json()).id : new URL(request.url).pathname);
      const open = new ReadableStream({ start: (body) => body.enqueue(Buffer.from(start)) });
      return new Response(isPost ? open : `${start}${rest}data: [DONE]\n\n`, {
        headers: { "content-type": "text/event-stream" },
      });
    }
    const { openTab } = await startSite([], { backend });
    const [tab, witness] = [await openTab("backend"), await openTab("backend")];
    await tab.begin("sendMessage", "a");
    await witness.shows({ texts: ["a", "Half a"] });
    await witness.page.close();
    await tab.reload();
    await tab.shows({ status: "ready", texts: ["a", "Half a loaf"], last: { status: "complete" } });
    expect(asked).toEqual([asked[0], `/api/${asked[0]}/stream`]);
  });

  test("reopens the tab's own thread, while a new tab opens the newest", async () => {
    const { openTab } = await startSite(yes);
    const tab = await openTab();
    await tab.call("sendMessage", "old");
    const { threadId } = await tab.state();
    await tab.call("newThread");
    await tab.call("sendMessage", "new");
    await tab.call("switchThread", threadId);
    await tab.reload();
    expect((await tab.state()).texts).toEqual(["old", "Yes"]);
    expect((await (await openTab()).state()).texts).toEqual(["new", "Yes"]);
  });
});

test("hiding the page saves the text so far, with no timer", async () => {
  const { openTab } = await startSite([turn.hold("The text goes on for a while")], {
    mock: { delayMs: 30 },
  });
  const [tab, witness] = [await openTab(), await openTab()];
  await tab.page.evaluate(() => (window.setTimeout = () => 1));
  await tab.begin("sendMessage", "a");
  await tab.shows({ texts: ["a", "The text goes on for a while"] });
  await tab.page.evaluate(() => {
    Object.defineProperty(document, "hidden", { value: true });
    document.dispatchEvent(new Event("visibilitychange"));
  });
  await witness.shows({ texts: ["a", "The text goes on for a while"] });
});

describe.each([
  ["with locks", ""],
  ["with none", "noLocks"],
])("two tabs %s", (_, query) => {
  /** Both act on one signal, so that neither has heard of the other. */
  async function atOnce(blank, actions) {
    for (const [{ page }, name, value] of actions) {
      await page.evaluate(
        ([name, value]) => {
          window.signal?.close();
          window.signal = new BroadcastChannel("go");
          window.acted = new Promise(
            (resolve) => (window.signal.onmessage = () => resolve(window.chat[name](value))),
          );
        },
        [name, value],
      );
    }
    await blank.evaluate(() => new BroadcastChannel("go").postMessage(0));
    await Promise.all(actions.map(([{ page }]) => page.evaluate(() => window.acted)));
  }

  test("a tab opened during a run follows it, queues behind it and stops it", async () => {
    const { openTab, requests } = await startSite([turn.hold("So far"), echo]);
    const one = await openTab(query);
    await one.begin("sendMessage", "a");
    await one.shows({ texts: ["a", "So far"] });
    const two = await openTab(`${query}&resume`);
    await two.shows({ status: "streaming", texts: ["a", "So far"], last: { status: "running" } });
    await two.begin("sendMessage", "b");
    await one.shows({ status: "streaming", queued: ["b"] });

    await two.call("stop");
    const last = { metadata: { millrace: { reason: "aborted" } } };
    for (const tab of [one, two]) await tab.shows({ status: "ready", last, queued: ["b"] });
    expect(requests).toHaveLength(1);
    await one.call("sendQueued");
    await two.shows({ status: "ready", texts: ["a", "So far", "b", "re b"], queued: [] });
  });

  test("when the writer is killed, its follower recovers the reply and can go on", async () => {
    const { openTab } = await startSite([turn.hold("Half a"), turn.text("Half a loaf")]);
    const [one, two] = [await openTab(query), await openTab(query)];
    await one.begin("sendMessage", "a");
    await two.shows({ status: "streaming", texts: ["a", "Half a"] });
    await one.kill();
    await two.shows({ status: "ready", last: { status: "incomplete" } });
    await two.call("resumeStream");
    expect((await two.state()).texts).toEqual(["a", "Half a loaf"]);
  });

  test("approving in both at once runs the tool once", async () => {
    const script = (request, index) =>
      request.body.messages.at(-1).role === "user"
        ? turn.toolCall("pay", {}, { id: `p${index}` })
        : yes();
    const { openTab, blank, runs } = await startSite(script);
    const tabs = [await openTab(query), await openTab(query)];
    for (let round = 1; round <= 5; round++) {
      await tabs[0].call("sendMessage", "Pay");
      const [{ id }] = (await tabs[0].state()).pending;
      await tabs[1].shows({ status: "ready", pending: [{ id }] });
      await atOnce(
        blank,
        tabs.map((tab) => [tab, "addToolApprovalResponse", { id, approved: true }]),
      );
      for (const tab of tabs) await tab.shows({ status: "ready", last: { status: "complete" } });
      expect(runs).toHaveLength(round);
    }
  });

  test("sending in both at once loses neither message", async () => {
    const { openTab, blank, requests } = await startSite(echo);
    const [one, two] = [await openTab(query), await openTab(query)];
    const sent = [];
    for (let round = 0; round < 5; round++) {
      sent.push(`a${round}`, `b${round}`);
      await atOnce(blank, [
        [one, "sendMessage", sent.at(-2)],
        [two, "sendMessage", sent.at(-1)],
      ]);
    }
    const third = await openTab(query);
    const { messages } = JSON.parse(await third.call("exportThread"));
    const all = messages.map(({ parts }) => parts.at(-1).text);
    expect(all.sort()).toEqual(sent.flatMap((text) => [text, `re ${text}`]).sort());
    expect(requests.flatMap(faultsIn)).toEqual([]);
    if (!query) expect((await third.state()).messages).toHaveLength(20);
  });

  test("renaming reaches the other tab, and deleting ends its run for good", async () => {
    const { openTab } = await startSite([turn.hold("So")]);
    const [one, two] = [await openTab(query), await openTab(query)];
    await one.begin("sendMessage", "a");
    await two.shows({ texts: ["a", "So"] });
    const { threadId } = await two.state();
    await two.call("renameThread", threadId, "Named");
    await one.shows({ status: "streaming", threads: [{ title: "Named" }] });
    await two.call("deleteThread", threadId);
    await one.shows({ status: "ready", loading: false, threads: [], messages: [] });
    await one.reload();
    expect(await one.state()).toMatchObject({ threads: [], messages: [] });
  });
});

test("with no locks, a writer that answers late is followed again", async () => {
  const { openTab } = await startSite([turn.hold("So far")]);
  const one = await openTab("noLocks");
  await one.page.evaluate(() => {
    const { postMessage } = BroadcastChannel.prototype;
    const late = [];
    BroadcastChannel.prototype.postMessage = function (note) {
      if (note.type === "alive") late.push(() => postMessage.call(this, note));
      else postMessage.call(this, note);
    };
    window.answer = () => {
      BroadcastChannel.prototype.postMessage = postMessage;
      late.forEach((post) => post());
    };
  });
  await one.begin("sendMessage", "a");
  const two = await openTab("noLocks");
  await two.shows({ texts: ["a", "So far"], last: { status: "incomplete" } });
  await one.page.evaluate(() => window.answer());
  await two.shows({ status: "streaming", last: { status: "running" } });
});

describe("a database in trouble", () => {
  const errorsOf = ({ page }) => page.evaluate(() => window.errors.join());

  test("a full quota keeps an approved call pending, until there is room", async () => {
    const { openTab, runs, blank } = await startSite([payCall, yes]);
    const session = await blank.context().newCDPSession(blank);
    const origin = new URL(blank.url()).origin;
    await session.send("Storage.overrideQuotaForOrigin", { origin, quotaSize: 1 });
    const tab = await openTab();
    await tab.call("sendMessage", "Pay");
    await tab.call("addToolApprovalResponse", approval);
    await tab.shows({
      pending: [{ id: "p1" }],
      storageError: { message: expect.stringContaining("quota") },
    });
    expect(runs).toEqual([]);

    await session.send("Storage.overrideQuotaForOrigin", { origin });
    await eventually(async () => !(await tab.state()).storageError);
    await tab.reload();
    await tab.call("addToolApprovalResponse", approval);
    expect([runs.length, (await tab.state()).texts]).toEqual([1, ["Pay", "Yes"]]);
  });

  test("a deleted one is reported, and written again", async () => {
    const { openTab, blank } = await startSite(yes);
    const tab = await openTab();
    await tab.call("sendMessage", "a");
    await blank.evaluate(
      () =>
        new Promise(
          (resolve) => (indexedDB.deleteDatabase("millrace").onsuccess = () => resolve(0)),
        ),
    );
    await tab.call("sendMessage", "b");
    expect(await errorsOf(tab)).toContain("deleted");
    await tab.reload();
    expect((await tab.state()).texts).toEqual(["a", "Yes", "b", "Yes"]);
  });

  test("a blocked one is reported, and used once it is free", async () => {
    const { openTab, blank } = await startSite(yes);
    await blank.evaluate(async () => {
      window.database = await new Promise(
        (resolve) =>
          (indexedDB.open("millrace").onsuccess = ({ target }) => resolve(target.result)),
      );
      await new Promise((resolve) => (indexedDB.deleteDatabase("millrace").onblocked = resolve));
    });
    const tab = await openTab();
    await tab.call("sendMessage", "a");
    expect(await errorsOf(tab)).toContain("blocked");
    await blank.evaluate(() => window.database.close());
    await eventually(async () => !(await tab.state()).storageError);
    await tab.reload();
    expect((await tab.state()).texts).toEqual(["a", "Yes"]);
  });

  test("one from a newer version is refused by name", async () => {
    const { openTab, blank } = await startSite(yes);
    await blank.evaluate(
      () => new Promise((resolve) => (indexedDB.open("millrace", 2).onsuccess = () => resolve(0))),
    );
    const tab = await openTab();
    await tab.call("sendMessage", "a");
    await tab.shows({
      texts: ["a", "Yes"],
      storageError: { message: expect.stringContaining("newer version") },
    });
  });
});
