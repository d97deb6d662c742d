// Server code, staff and auditors act on a customer's thread.

import { createChat } from "millrace";
import { connect } from "millrace/remote";
import { threadsOf } from "millrace/server";
import { turn } from "millrace/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { deferred, sent, simpleTool } from "../support/agent.js";
import { cluster, said, textOf, textsOf } from "./support.js";

const until = (condition) => vi.waitFor(condition, { timeout: 30_000, interval: 10 });
const staff = { id: "staff-2", name: "Support", role: "supervisor" };
const notes = (message) => message.metadata.millrace;

/** `authorize` believes the header `x-identity`. */
function desk(turns, agentOptions = {}, options = {}) {
  const authorize = ({ headers }) => ({
    userId: headers.get("x-user"),
    ...JSON.parse(headers.get("x-identity") ?? "{}"),
  });
  const world = cluster(turns, agentOptions, { authorize, ...options });
  const main = world.process();
  /** All that any page was sent. */
  const wire = [];
  async function chatOf(identity = {}, { handler } = main) {
    const headers = { "x-user": world.userId, "x-identity": JSON.stringify(identity) };
    async function fetch(url, init) {
      const response = await handler(new Request(url, init));
      const tap = new TransformStream({
        transform: (bytes, out) => (wire.push(Buffer.from(bytes).toString()), out.enqueue(bytes)),
      });
      return new Response(response.body?.pipeThrough(tap), response);
    }
    const agent = connect({
      protocol: "millrace",
      url: "http://app.test/",
      threads: "server",
      headers,
      fetch,
    });
    const chat = createChat({ agent });
    onTestFinished(() => chat.dispose());
    void chat.settled();
    await until(() => expect(chat.getState().threadId).toBe("t"));
    return chat;
  }
  const shows = (texts) => until(async () => expect(textsOf(await world.stored())).toEqual(texts));
  const isIdle = () =>
    until(async () =>
      expect((await world.store.read(world.userId, "t", 0)).thread.lease).toBeUndefined(),
    );
  const reaches = async (texts) => (await shows(texts), isIdle());
  return { ...world, main, wire, chatOf, reaches, thread: main.handler.thread(world.userId, "t") };
}

/** A tool that runs until the test lets it end. */
function gated() {
  const [started, gate] = [deferred(), deferred()];
  const tools = { wait: simpleTool(() => (started.resolve(), gate.promise.then(() => "done"))) };
  return { tools, started: started.promise, open: gate.resolve };
}
const paying = () => ({ tools: { pay: simpleTool(() => "paid", { needsApproval: true }) } });
const callPay = turn.toolCall("pay", {}, { id: "p" });

describe("send", () => {
  test("makes the thread, and with a key happens once on any number of processes", async () => {
    const { process, userId, reaches, requests, factoryCalls, stored } = desk(() =>
      turn.text("Noted"),
    );
    const options = { key: "event-17", author: staff, context: { plan: "pro" } };
    const send = () => process().handler.thread(userId, "t").send("Shipped", options);
    const results = await Promise.all([send(), send(), send()]);
    await reaches(["Shipped", "Noted"]);
    results.push(await send());

    expect(new Set(results.map(({ id }) => id)).size).toBe(1);
    expect(requests).toHaveLength(1);
    expect(factoryCalls).toMatchObject([{ author: staff, context: { plan: "pro" }, body: {} }]);
    expect(notes((await stored()).messages[0])).toMatchObject({
      author: staff,
      createdAt: expect.any(Number),
    });
  });

  test("waits for a pending call, which server code answers once", async () => {
    const { thread, reaches, stored, main, userId } = desk(
      [callPay, turn.text("Paid"), turn.text("Noted")],
      paying(),
    );
    await thread.send("Pay");
    await reaches(["Pay", ""]);
    await thread.send("Shipped");
    expect(await main.handler.pending()).toMatchObject([
      { userId, threadId: "t", toolCallId: "p", kind: "approval" },
    ]);
    await expect(thread.answer("p", { output: 1 })).rejects.toThrow("approved");

    await thread.answer("p", { approved: true }, { author: staff });
    await expect(thread.answer("p", { approved: false })).rejects.toThrow("does not wait");
    await reaches(["Pay", "Paid", "Shipped", "Noted"]);
    const call = (await stored()).messages[1].parts.find(({ toolCallId }) => toolCallId);
    expect(call).toMatchObject({
      output: "paid",
      toolMetadata: { millrace: { author: staff, answeredAt: expect.any(Number) } },
    });
    expect(await main.handler.pending()).toEqual([]);
  });

  test("goes ahead of a queue that a stop holds, and leaves that held", async () => {
    const { tools, started } = gated();
    const { thread, main, reaches, stored } = desk(
      [turn.toolCall("wait", {}), turn.text("Noted")],
      { tools },
    );
    await thread.send("Go");
    await started;
    await main.ask({ op: "queue", requestId: "q", message: said("Held") });
    await thread.stop();
    await thread.send("Shipped");
    await reaches(["Go", "", "Shipped", "Noted"]);
    expect((await stored()).queue.map(textOf)).toEqual(["Held"]);
  });

  test("a hidden message reaches the model, and no page, title, search or export", async () => {
    const guardrails = { input: [{ name: "loud", check: (text) => ({ rewrite: `${text}!` }) }] };
    const { thread, chatOf, reaches, requests, wire, threads } = desk(() => turn.text("Noted"), {
      guardrails,
    });
    await thread.send("Swordfish one", { hidden: true });
    await reaches(["Noted"]);
    const chat = await chatOf();
    await thread.send("Swordfish two", { hidden: true });
    await thread.send("Swordfish three", { hidden: true });
    await thread.send("Swordfish later", { hidden: true, at: Date.now() + 1e7 });
    await reaches(["Noted", "Noted", "Noted"]);
    await until(() =>
      expect([textsOf(chat.getState()), chat.getState().status]).toEqual([
        ["Noted", "Noted", "Noted"],
        "ready",
      ]),
    );
    await chat.regenerate();

    expect(sent(requests[3])).toMatch(/Swordfish one.*Swordfish two.*Swordfish three/);
    expect(textsOf(chat.getState())).toEqual(["Noted", "Noted", "Noted"]);
    const exported = await chat.exportThread();
    expect(JSON.parse(exported).messages.map(({ role }) => role)).not.toContain("user");
    expect(
      JSON.stringify([wire, exported, await threads.read("t"), await threads.list()]),
    ).not.toContain("Swordfish");
    expect((await threads.list({ search: "swordfish" })).threads).toEqual([]);
  });

  test("what cannot apply is refused with its reason", async () => {
    const { thread, threads, reaches, main } = desk(() => turn.text("Hello"));
    await expect(thread.answer("p", { approved: true })).rejects.toMatchObject({
      code: "not_found",
    });
    await expect(thread.send(" ")).rejects.toThrow("text");
    await expect(thread.send("Hi", { at: NaN })).rejects.toThrow("at");
    await expect(thread.send("Hi", { author: { name: "No id" } })).rejects.toThrow("author");
    await expect(thread.setAutoReply("no")).rejects.toThrow("true or false");
    expect(() => main.handler.thread("", "t")).toThrow("userId");
    await thread.send("Hi");
    await reaches(["Hi", "Hello"]);
    await threads.delete("t");
    await expect(thread.send("Again")).rejects.toThrow("deleted");
  });
});

test("a reminder is listed, can be cancelled, and is sent once by whichever process is up", async () => {
  const { thread, process, main, reaches, requests, store } = desk(() => turn.text("Noted"));
  const at = Date.now() + 3_600_000;
  const kept = await thread.send("Call back", { at: new Date(at), key: "a" });
  const cancelled = await thread.send("Never", { at, key: "b" });
  expect(await thread.reminders()).toMatchObject([
    { id: kept.id, at, text: "Call back" },
    { text: "Never" },
  ]);
  expect([
    await thread.cancelReminder(cancelled.id),
    await thread.cancelReminder(cancelled.id),
  ]).toEqual([true, false]);
  await thread.send("Never", { at, key: "b" });
  await main.handler.sweep();
  expect(requests).toEqual([]);
  await main.handler.close();

  const now = Date.now;
  const clock = vi.spyOn(Date, "now").mockImplementation(() => now() + 3_600_000);
  onTestFinished(() => clock.mockRestore());
  await Promise.all([process(), process()].map(({ handler }) => handler.sweep()));
  await reaches(["Call back", "Noted"]);
  expect(await store.claimThreads(9, 0)).toEqual([]);
});

test("a reminder whose time has passed needs no sweep, and a later one is sent by the handler's timer", async () => {
  const { thread, reaches } = desk(() => turn.text("Noted"), {}, { leaseMs: 86_400_000 });
  await thread.send("Overdue", { at: 1 });
  expect(await thread.reminders()).toEqual([]);
  await thread.send("Soon", { at: Date.now() + 1_500 });
  await reaches(["Overdue", "Noted", "Soon", "Noted"]);
});

describe("hand-off", () => {
  test("no model is asked, staff's words stay, and the model later reads them as a person's", async () => {
    const { thread, chatOf, reaches, requests, stored, main } = desk(() => turn.text("Hello"));
    await thread.send("Hi");
    await reaches(["Hi", "Hello"]);
    const [customer, console] = [await chatOf(), await chatOf({ author: staff })];
    await thread.setAutoReply(false);
    await until(() =>
      expect([customer, console].map((chat) => chat.getState().autoReply)).toEqual([false, false]),
    );
    await customer.sendMessage("Anyone?");
    await console.sendMessage("I am here");
    const texts = ["Hi", "Hello", "Anyone?", "I am here"];
    await reaches(texts);
    for (const chat of [customer, console]) {
      await until(() =>
        expect(chat.getState()).toMatchObject({
          status: "ready",
          unsent: [],
          messages: { 3: { role: "assistant" } },
        }),
      );
    }
    expect(notes(customer.getState().messages[3]).author).toEqual(staff);

    await thread.setAutoReply(true);
    const ids = (await stored()).messages.map(({ id }) => id);
    const attempts = [
      { op: "send", branch: true, parentId: ids[1], add: [said("Edited")] },
      { op: "send", branch: true, parentId: ids[2], add: [] },
      { op: "send", branch: true, parentId: "", add: [said("Edited")] },
    ];
    for (const [index, attempt] of attempts.entries()) {
      expect(
        (await main.post({ ...attempt, requestId: `r${index}`, replyId: `a${index}` })).status,
      ).toBe(403);
    }
    await until(() => expect(customer.getState().autoReply).toBeUndefined());
    await customer.editMessage(ids[2], "Edited");
    expect(textsOf(customer.getState())).toEqual(texts);
    expect(customer.getState().unsent).toMatchObject([{ refusal: { status: 403 } }]);
    expect(requests).toHaveLength(1);
    await customer.sendMessage("Thanks");
    await reaches([...texts, "Thanks", "Hello"]);
    expect(requests[1].body.messages[3]).toMatchObject({
      role: "assistant",
      content: expect.stringMatching(/Support.*not by you.*I am here/s),
    });
    expect(textOf((await stored()).messages[3])).toBe("I am here");
  });

  test("words written during a reply show at once, cannot be removed, and follow it", async () => {
    const { tools, started, open } = gated();
    const { thread, chatOf, reaches, main, requests } = desk(
      [turn.toolCall("wait", {}), turn.text("Done")],
      { tools },
    );
    await thread.send("Go");
    await started;
    const customer = await chatOf();
    await thread.setAutoReply(false);
    await main.ask({ op: "queue", requestId: "q", message: said("Hurry") });
    const { id } = await thread.append("On it", { author: staff });
    await until(() => expect(customer.getState().queue.map(textOf)).toEqual(["Hurry", "On it"]));
    expect((await main.post({ op: "unqueue", messageId: id })).status).toBe(403);
    open();
    await reaches(["Go", "Done", "Hurry", "On it"]);
    await until(() =>
      expect(textsOf(customer.getState())).toEqual(["Go", "Done", "Hurry", "On it"]),
    );
    expect(requests).toHaveLength(2);
  });

  test("words that wait behind a pause stay, though the next message comes from an older version", async () => {
    const turns = [turn.text("First"), turn.toolCall("pay"), turn.text("Noted")];
    const { main, thread, stored } = desk(turns, paying());
    await main.say("Hi");
    const [question, first] = (await stored()).messages;
    await main.say("", { parentId: question.id, add: [], branch: true });
    await thread.append("From staff", { author: staff });
    await main.say("And now?", { parentId: first.id });

    expect(textsOf(await stored())).toEqual(["Hi", "", "From staff", "And now?", "Noted"]);
  });

  test("what a customer wrote meanwhile meets the input guardrails before the model reads it", async () => {
    const input = [{ name: "cards", check: (text) => ({ rewrite: text.replace(/\d+/, "#") }) }];
    const { thread, main, reaches, requests } = desk(() => turn.text("Hello"), {
      guardrails: { input },
    });
    await thread.setAutoReply(false);
    await main.say("Card 4242");
    await thread.append("Thanks", { author: staff });
    await thread.setAutoReply(true);
    await main.say("Go on");
    await reaches(["Card #", "Thanks", "Go on", "Hello"]);
    expect(sent(requests[0])).not.toContain("4242");
  });

  test("an answer that was given meanwhile is acted on at the hand-back", async () => {
    const { thread, reaches, requests } = desk([callPay, turn.text("Paid")], paying());
    await thread.send("Pay");
    await reaches(["Pay", ""]);
    await thread.setAutoReply(false);
    await thread.append("Let me look", { author: staff });
    await thread.answer("p", { approved: true });
    expect(requests).toHaveLength(1);
    await thread.setAutoReply(true);
    await reaches(["Pay", "Paid", "Let me look"]);
  });
});

describe("callers", () => {
  test("a page cannot name an author, a time, or a message that is hidden or staff's", async () => {
    const { main, stored } = desk(() => turn.text("Hello"));
    const millrace = { author: staff, createdAt: 1, hidden: true, appended: true };
    await main.say("", { add: [{ ...said("Hi"), metadata: { millrace } }] });
    const { createdAt, ...others } = notes((await stored()).messages[0]);
    expect([createdAt > 1, others]).toEqual([true, {}]);
  });

  test("a read-only caller sees the thread, and changes nothing", async () => {
    const { thread, reaches, main, userId, store, chatOf, stored } = desk([callPay], paying());
    await thread.send("Pay");
    await reaches(["Pay", ""]);
    expect(textsOf((await chatOf({ readOnly: true })).getState())).toEqual(["Pay", ""]);
    const before = await store.read(userId, "t", 0);
    const messageId = (await stored()).messages[1].id;
    const replies = [{ toolCallId: "p", approved: true }];
    const all = {
      threadId: "t",
      requestId: "r",
      replyId: "a",
      parentId: "",
      messageId,
      replies,
      title: "x",
      rating: "up",
      add: [said("x")],
      message: said("x"),
      toolCallId: "p",
      notes: {},
    };
    for (const op of "send resume answer queue unqueue sendQueued stop head select rename rate view delete".split(
      " ",
    )) {
      const headers = {
        "content-type": "application/json",
        "x-user": userId,
        "x-identity": '{"readOnly":true}',
      };
      const request = new Request("http://app.test/", {
        method: "POST",
        headers,
        body: JSON.stringify({ millrace: { ...all, op } }),
      });
      expect((await main.handler(request)).status, op).toBe(403);
    }
    expect(await store.read(userId, "t", 0)).toEqual(before);
  });

  test("a queued message runs as its own caller, whose context is stored encrypted", async () => {
    const { tools, started, open } = gated();
    const turns = [turn.toolCall("wait", {}), turn.text("A"), turn.text("B"), turn.text("C")];
    const { thread, chatOf, process, reaches, factoryCalls, factoryRequests, store, userId } = desk(
      turns,
      {
        tools,
      },
    );
    await thread.send("First");
    await started;
    const [here, elsewhere] = [
      { author: staff, context: "token-here" },
      { context: "token-elsewhere" },
    ];
    const queued = (count) =>
      until(async () =>
        expect((await threadsOf(store, userId).read("t")).queue).toHaveLength(count),
      );
    void (await chatOf(here)).sendMessage("Second", { body: { n: 2 } });
    await queued(1);
    void (await chatOf(elsewhere, process())).sendMessage("Third", { body: { n: 3 } });
    await queued(2);
    expect(JSON.stringify(await store.read(userId, "t", 0))).not.toContain("token-");
    open();
    await reaches(["First", "A", "Second", "B", "Third", "C"]);

    const [, second, third] = factoryCalls;
    expect([...factoryRequests[0].headers]).toEqual([]);
    expect(second).toMatchObject({ ...here, body: { n: 2 } });
    expect(factoryRequests[1].headers.get("x-identity")).toContain("token-here");
    expect(third).toMatchObject({ ...elsewhere, author: undefined, body: { n: 3 } });
    expect(factoryRequests[2].headers.get("x-identity") ?? "").not.toContain("token-here");
  });
});

describe("a user's data", () => {
  test("a search finds the starts of words, in titles and on every branch", async () => {
    const { main, threads } = desk([turn.text("Your Café order"), turn.text("東京都に発送")]);
    await main.say("Where is my parcel?");
    await main.say("Other", { threadId: "u" });
    await main.ask({ op: "rename", threadId: "u", title: "Invoices" });
    await threads.import([said("An imported ÜBERWEISUNG")], { id: "v" });
    const found = async (search) =>
      (await threads.list({ search })).threads.map(({ id }) => id).sort();
    const expected = {
      "PARC cafe": ["t"],
      京都: ["u"],
      invoice: ["u"],
      uberw: ["v"],
      "parcel invoice": [],
      "') | !x:* --": [],
      "?": [],
      " ": ["t", "u", "v"],
    };
    for (const [search, ids] of Object.entries(expected))
      expect(await found(search), search).toEqual(ids);
    await main.ask({ op: "rename", threadId: "u", title: "Bills" });
    expect(await found("invoice")).toEqual([]);
    expect((await main.ask({ op: "list", search: "bills" })).threads).toMatchObject([{ id: "u" }]);
  });

  test("erasing ends a live run, and a thread of the same id starts empty on every process", async () => {
    const { tools, started } = gated();
    const turns = [turn.toolCall("wait", {}), turn.text("Fresh")];
    const { thread, threads, finished, process, userId, reaches, main } = desk(turns, { tools });
    await thread.send("Secret");
    await started;
    await threads.erase();
    await until(() => expect(finished).toHaveLength(1));
    expect(await threads.read("t")).toBeUndefined();

    const elsewhere = process().handler.thread(userId, "t");
    await elsewhere.send("New");
    await reaches(["New", "Fresh"]);
    for (let count = 0; count < 9; count++) await elsewhere.append(`${count}`);
    expect(JSON.stringify(await main.ask({ op: "read" }))).not.toContain("Secret");
  });

  test("retainMs deletes idle threads, but none with a reminder", async () => {
    const { main, threads, userId } = desk([], {}, { retainMs: 86_400_000 });
    for (const id of ["old", "reminded"]) await threads.import([said("Hi")], { id, updatedAt: 1 });
    await threads.import([said("Hi")], { id: "new" });
    await main.handler.thread(userId, "reminded").send("Later", { at: Date.now() + 1e7 });
    await main.handler.sweep();
    expect((await threads.list()).threads.map(({ id }) => id)).toEqual(["new", "reminded"]);
  });
});
