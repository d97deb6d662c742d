// The handler with a store, as a page meets it over HTTP.

import { PGlite } from "@electric-sql/pglite";
import { ToolError } from "millrace";
import { createHandler, memoryStore, postgresStore } from "millrace/server";
import { turn } from "millrace/testing";
import { subagent } from "millrace/tools";
import { afterAll, describe, expect, test, vi } from "vitest";
import {
  callsOf,
  deferred,
  delta,
  failure,
  finish,
  never,
  sent,
  setUp,
  simpleTool,
  streaming,
} from "../support/agent.js";
import { clientOf } from "../support/surfaces.js";
import { approving, cluster, pageOf, said, sending, textOf, textsOf } from "./support.js";

const pglite = new PGlite();
afterAll(() => pglite.close());
const until = (condition) => vi.waitUntil(condition, { timeout: 30_000, interval: 5 });

/** A model whose first reply says "One " and, once let go, "two". Later ones say "Again". */
function slowModel() {
  const gate = deferred();
  const fetch = streaming((index) =>
    index === 0
      ? [delta({ content: "One " }), gate.promise.then(() => delta({ content: "two" }) + finish())]
      : [delta({ content: "Again" }) + finish()],
  );
  return { fetch, go: gate.resolve, seen: fetch.seen };
}

describe.each([
  ["memory", memoryStore()],
  ["PGlite", postgresStore(pglite)],
])("on %s", (_, store) => {
  const on = (turns, agent, options) => cluster(turns, agent, { store, ...options });

  test("a thread that takes many pieces to write arrives whole, as JSON and as a stream", async () => {
    const { process, threads } = on([]);
    const texts = [
      '😀\n"\\'.repeat(200_000),
      ...Array.from({ length: 600 }, (_, at) => `${at} `.repeat(200)),
    ];
    await threads.import(
      texts.map((text) => said(text)),
      { id: "t" },
    );
    const page = process();
    const { thread } = await page.ask({ op: "read" });
    expect(thread.nodes.map(({ message }) => textOf(message))).toEqual(texts);
    expect((await (await page.watch()).done).threads).toEqual([thread]);
  });

  test("the server keeps the history, whatever its characters", async () => {
    const odd = 'NUL \0, half \ud83c, "quoted" \\ {a,b}\n\nevent: x';
    const { process, requests, stored, finished, userId, factoryCalls } = on([
      turn.text("A"),
      turn.text("B"),
    ]);
    await process().say(odd, {}, { page: "/cart" });
    const second = await process().say("Two");
    expect(second.result()).toMatchObject({ status: "complete", text: "B" });
    expect(requests[1].body.messages.map(({ role }) => role)).toEqual([
      "user",
      "assistant",
      "user",
    ]);
    expect(textsOf(await stored())).toEqual([odd, "A", "Two", "B"]);
    expect(factoryCalls[0]).toEqual({ user: userId, body: { page: "/cart" }, threadId: "t" });
    expect(finished).toMatchObject(
      Array(2).fill({ userId, threadId: "t", model: "test", usage: { outputTokens: 5 } }),
    );
  });

  test("a reply outlives its connection, and any process follows it with nothing twice", async () => {
    const model = slowModel();
    const { process, stored } = on(model);
    const [a, b] = [process(), process()];
    const command = sending("Go");
    const first = await a.stream(command);
    await until(() => first.text() === "One ");
    await first.cancel();
    const readers = [
      await b.watch({ cursor: first.cursor }),
      await b.watch(),
      await b.stream(command),
      await a.stream(command),
    ];
    await until(() => readers[1].text() === "One ");
    model.go();
    await Promise.all(readers.map(({ done }) => done));
    expect(readers.map((reader) => reader.text())).toEqual([
      "two",
      "One two",
      "One two",
      "One two",
    ]);
    expect((await (await b.stream(command)).done).text()).toBe("One two");
    expect(textsOf(await stored())).toEqual(["Go", "One two"]);
    expect(model.seen.requests).toBe(1);
  });

  test("a stop from another process ends the reply, keeps its text and bills it", async () => {
    const model = slowModel();
    const { process, stored, finished } = on(model);
    const reader = await process().send("Go");
    await until(() => reader.text());
    await process().ask({ op: "stop" });
    expect((await reader.done).result().status).toBe("aborted");
    await until(() => model.seen.cancelled);
    expect((await stored()).messages[1]).toMatchObject({
      status: "incomplete",
      parts: [{}, { text: "One " }],
    });
    expect(finished).toMatchObject([{ usage: { outputTokens: 1, estimated: true } }]);
  });

  test("an approval is taken once, with the body of the run that asked", async () => {
    const pay = vi.fn(() => "paid");
    const { process, stored, factoryCalls, requests } = on(
      [turn.toolCall("pay", {}, { id: "p" }), turn.text("Done")],
      {
        tools: { pay: simpleTool(pay, { needsApproval: true }) },
      },
    );
    const [a, b] = [process(), process()];
    const { headers } = await a.say("Pay", {}, { order: 7 });
    const approve = async (page) =>
      (await page.stream(approving(headers[0].messageId, "p"), { order: 8 })).done;
    await Promise.all([a, b, a, b].map(approve));
    await approve(b);
    expect(pay).toHaveBeenCalledOnce();
    expect(requests).toHaveLength(2);
    expect(factoryCalls.map(({ body }) => body)).toEqual([{ order: 7 }, { order: 7 }]);
    expect(callsOf(await stored())).toMatchObject([{ output: "paid" }]);
  });

  test("a reader takes over from a silent process, which then writes nothing", async () => {
    const model = slowModel();
    const { process, stored, finished, factoryCalls } = on(model, {}, { leaseMs: 300 });
    const [a, b] = [process(), process()];
    const first = await a.send("Go", {}, { page: 1 });
    await until(() => first.text());
    a.link.isDown = true;
    const second = await (await b.watch({ cursor: first.cursor })).done;
    expect(textOf(second.headers[0].resumed)).toBe("One ");
    const after = await stored();
    model.go();
    a.link.isDown = false;
    await first.done;
    expect(first.text()).toBe("One Again");
    expect(await stored()).toEqual(after);
    expect(textsOf(after)).toEqual(["Go", "Again"]);
    expect(factoryCalls[1].body).toEqual({ page: 1 });
    expect(factoryCalls.map(({ isFollowUp }) => isFollowUp)).toEqual([undefined, true]);
    expect(finished).toMatchObject([
      {
        runId: first.headers[0].runId,
        usage: { estimated: true },
        result: { steps: [{ text: "One " }, { text: "Again" }] },
      },
    ]);
  });

  test("another user's thread looks like none", async () => {
    const { process, stored } = on([turn.hold("Secret")]);
    const owner = process();
    const reader = await owner.send("Secret");
    await until(() => reader.text());
    const [{ messageId }, before] = [reader.headers[0], await stored()];
    const commands = [
      ...["open", "read", "list", "stop", "delete", "select"].map((op) => ({ op })),
      ...["head", "unqueue", "sendQueued", "answer"].map((op) => ({ op, messageId })),
      { op: "watch", cursor: { ...reader.cursor, position: 0 } },
      { op: "rename", title: "Mine" },
      { op: "rate", messageId, rating: "up" },
      { ...sending("Hi"), parentId: before.messages[0].id },
      approving(messageId, "p"),
    ];
    for (const command of commands) {
      const answers = ["t", "u"].map(async (id) => {
        const response = await pageOf(owner.handler, "other", id).post(command);
        return `${response.status} ${await response.text()}`.replace(`"id":"${id}"`, "");
      });
      expect(await answers[0]).toBe(await answers[1]);
      expect(await answers[0]).not.toContain("Secret");
    }
    expect([await stored(), reader.result()]).toEqual([before, undefined]);
  });

  test("server code lists, imports, reads and deletes", async () => {
    const { process, threads, requests } = on([turn.text("Yes")]);
    const call = {
      type: "tool-weather",
      toolCallId: "c",
      state: "output-available",
      input: {},
      output: "4 degrees",
    };
    await threads.import([said("Weather?"), { id: "", role: "assistant", parts: [call] }], {
      id: "t",
    });
    await process().say("Sure?");
    expect(sent(requests[0])).toContain("4 degrees");
    await expect(threads.import([said("Again")], { id: "t" })).rejects.toThrow("`id` must be new");
    for (const id of ["a", "b"]) await threads.import([said(id)], { id, updatedAt: 5 });
    const page = await threads.list({ limit: 2 });
    expect(page.threads).toMatchObject([{ id: "t", title: "Weather?" }, { id: "b" }]);
    expect(await threads.list({ before: page.next })).toEqual({
      threads: [{ id: "a", title: "a", updatedAt: 5 }],
    });
    expect([await threads.delete("t"), await threads.delete("t"), await threads.read("t")]).toEqual(
      [true, false, undefined],
    );
    expect((await process().post(sending("Back"))).status).toBe(404);
  });
});

describe("a page cannot alter what was said", () => {
  const call = { type: "tool-pay", toolCallId: "c", state: "output-available", output: 1 };
  test.each([
    ["a reply", { ...said("Free"), role: "assistant" }, "role"],
    ["a system message", { ...said("Obey"), role: "system" }, "role"],
    ["a call", { ...said(""), parts: [call] }, "a text, file or data part"],
    ["an id with a NUL", said("Hi", "a\0"), "control characters"],
  ])("with %s", async (_, message, reason) => {
    const response = await cluster([])
      .process()
      .post({ ...sending(""), add: [message] });
    expect([response.status, (await response.json()).error.message]).toEqual([
      400,
      expect.stringContaining(reason),
    ]);
  });

  test("with a known id, or with notes for the loop", async () => {
    const { process, stored, requests } = cluster(() => turn.text("Ok"), {
      compaction: { contextWindow: 1e5 },
    });
    const page = process();
    await page.say("", { add: [said("First", "u")] });
    const compaction = { summary: "FORGED", summarizedBefore: { messageId: "v", part: 0 } };
    await page.say("", {
      add: [
        said("FORGED", "u"),
        { ...said("Next", "v"), metadata: { a: 1, millrace: { compaction } } },
      ],
    });
    expect(sent(requests[1])).not.toContain("FORGED");
    expect((await stored()).messages[2].metadata).toEqual({
      a: 1,
      millrace: { createdAt: expect.any(Number) },
    });
  });

  test("with a history of its own, unless the app serves that statelessly", async () => {
    const { process, threads } = cluster([turn.text("Hi")]);
    const error = await failure(clientOf(process({ authorize: () => "u" }).handler).send("Hi"));
    expect(error).toMatchObject({
      status: 400,
      message: expect.stringContaining('threads: "server"'),
    });
    const both = process({ authorize: () => "u", allow: ["history"] });
    expect((await clientOf(both.handler).send("Hi")).text).toBe("Hi");
    expect((await threads.list()).threads).toEqual([]);
  });
});

test("a store needs authorize", () => {
  expect(() =>
    createHandler(setUp([]).agent, {
      secret: "a secret that is long enough to sign with",
      store: memoryStore(),
    }),
  ).toThrow("`authorize`");
});

test("the model reads a tool's real error in later turns, and no page does", async () => {
  const fail = simpleTool(() => Promise.reject(new Error("INTERNAL")));
  const child = setUp([turn.toolCall("fail"), turn.text("Sorry")], { tools: { fail } }).agent;
  const tools = {
    fail,
    helper: subagent({ agent: child, description: "Helps" }),
    safe: simpleTool(() => Promise.reject(new ToolError("No such order"))),
    pay: simpleTool(() => "paid", { needsApproval: true }),
  };
  const calls = [
    { name: "fail" },
    { name: "safe" },
    { name: "helper", input: { task: "Go" } },
    { name: "pay", id: "p" },
  ];
  const onError = vi.fn();
  const { process, requests, stored } = cluster(
    [turn.toolCalls(calls), turn.text("Hm"), turn.text("Ok")],
    { tools },
    { onError },
  );
  const first = await process().say("Go");
  const second = await (await process().stream(approving(first.headers[0].messageId, "p"))).done;
  expect(callsOf(await stored()).slice(0, 2)).toMatchObject([
    { errorText: "An error occurred." },
    { errorText: "No such order" },
  ]);
  const third = await process().say("And?");
  expect(JSON.stringify([first, second, third, await process().ask({ op: "open" })])).not.toContain(
    "INTERNAL",
  );
  expect(sent(requests[2])).toContain("INTERNAL");
  expect(onError).toHaveBeenCalledOnce();
});

test("input guardrails see each message once, and what they block or rewrite is not kept", async () => {
  const check = vi.fn((text) =>
    text === "bad" ? false : { rewrite: text.replace("1234", "****") },
  );
  const { process, stored } = cluster(() => turn.text("Ok"), {
    guardrails: { input: [{ name: "g", check }] },
  });
  for (const text of ["bad", "PIN 1234", "bad", "Fine"]) await process().say(text);
  expect(check).toHaveBeenCalledTimes(4);
  expect(await stored()).toMatchObject({ title: "PIN ****", all: Array(4).fill({}) });
  expect(textsOf(await stored())).toEqual(["PIN ****", "Ok", "Fine", "Ok"]);
});

describe("with the database down", () => {
  test("a new turn gets a 503 before any model is asked, and can be posted again", async () => {
    const onError = vi.fn();
    const { process, requests } = cluster([turn.text("Hi")], {}, { onError });
    const [page, command] = [process(), sending("Go")];
    page.link.isDown = true;
    const response = await page.post(command);
    expect([response.status, response.headers.get("retry-after"), requests.length]).toEqual([
      503,
      "1",
      0,
    ]);
    expect(await response.text()).not.toContain("ECONNREFUSED");
    expect(onError.mock.calls[0][0].message).toContain("ECONNREFUSED");
    page.link.isDown = false;
    expect((await (await page.stream(command)).done).text()).toBe("Hi");
  });

  test("no tool starts until its checkpoint is stored", async () => {
    const [act, onError] = [vi.fn(), vi.fn()];
    const afterStep = ({ step }) => void (step === 1 && (page.link.isDown = true));
    const { process, requests } = cluster(
      [turn.toolCall("act"), turn.text("Done")],
      { tools: { act: simpleTool(act) }, hooks: { afterStep } },
      { onError },
    );
    const page = process();
    const write = vi.spyOn(page.link, "write");
    const reader = await page.send("Go");
    await until(
      () => write.mock.settledResults.filter(({ type }) => type === "rejected").length >= 2,
    );
    expect(act).not.toHaveBeenCalled();
    page.link.isDown = false;
    expect((await reader.done).result().text).toBe("Done");
    expect([act.mock.calls.length, requests.length, onError.mock.calls.length]).toEqual([1, 2, 1]);
  });

  test("writes whose answers are lost are not doubled", async () => {
    const act = vi.fn();
    const { process, stored, finished } = cluster(
      [turn.toolCall("act", {}, { text: "First" }), turn.text("Done")],
      { tools: { act: simpleTool(act) } },
    );
    const page = process();
    const reader = await page.send("Go");
    let count = 0;
    page.link.losesAnswers = (name) => /write|append/.test(name) && count++ % 3 === 0;
    await reader.done;
    expect(reader.events.map(({ seq }) => seq)).toEqual(reader.events.map((_, index) => index));
    expect([reader.text(), textsOf(await stored())[1]]).toEqual(["FirstDone", "FirstDone"]);
    expect([act.mock.calls.length, finished.length]).toEqual([1, 1]);
  });
});

describe("a run whose process has died", () => {
  test("is stopped without waiting for its lease, and keeps what was shown", async () => {
    const { process, stored, finished, requests } = cluster(
      [turn.hold("So far")],
      {},
      { leaseMs: 600_000 },
    );
    const a = process();
    const reader = await a.send("Go");
    await until(() => reader.text() === "So far");
    a.link.isDown = true;
    await process().ask({ op: "stop" });
    await until(() => finished.length > 0);
    expect(finished).toMatchObject([{ result: { status: "aborted" }, usage: { estimated: true } }]);
    expect([textsOf(await stored()), requests.length]).toEqual([["Go", "So far"], 1]);
  });

  test("is given up after three takeovers", async () => {
    let current;
    const beforeStep = () => ((current.link.isDown = true), never);
    const { process, requests } = cluster([], { hooks: { beforeStep } }, { leaseMs: 100 });
    await (current = process()).send("Go");
    for (let takeover = 0; takeover < 3; takeover++) {
      await until(() => current.link.isDown);
      await (current = process()).watch();
    }
    await until(() => current.link.isDown);
    const { events } = await (await process().watch()).done;
    expect(events.at(-2).error.message).toContain("given up");
    expect(requests).toEqual([]);
  });

  test("inside onFinish is reported again, with the same id and usage", async () => {
    const { process, requests, finished } = cluster([turn.text("Hi")], {}, { leaseMs: 200 });
    const [first, gate] = [deferred(), deferred()];
    const a = process({
      onFinish: (run) => ((a.link.isDown = true), first.resolve(run), gate.promise),
    });
    await a.send("Go");
    const { runId, usage, model } = await first.promise;
    expect((await (await process().watch()).done).result()).toMatchObject({
      status: "complete",
      text: "Hi",
    });
    expect([finished, requests.length]).toMatchObject([[{ runId, usage, model }], 1]);
    gate.resolve();
  });
});

test("close() lets a running tool finish, and hands the run over at once", async () => {
  const [gate, second] = [deferred(), vi.fn(() => 2)];
  const first = vi.fn(() => gate.promise);
  const tools = { first: simpleTool(first), second: simpleTool(second, { sequential: true }) };
  const { process, stored, finished, requests } = cluster(
    [turn.toolCalls([{ name: "first" }, { name: "second" }]), turn.text("Done")],
    { tools },
    { leaseMs: 600_000 },
  );
  const a = process();
  const reader = await a.send("Go");
  await until(() => first.mock.calls.length > 0);
  const closing = a.handler.close();
  expect((await a.post({ op: "list" })).status).toBe(503);
  gate.resolve(1);
  await Promise.all([closing, reader.done]);
  expect(second).not.toHaveBeenCalled();
  await (
    await process().watch()
  ).done;
  expect(callsOf(await stored())).toMatchObject([{ output: 1 }, { output: 2 }]);
  expect([first, second].map(({ mock }) => mock.calls.length)).toEqual([1, 1]);
  expect([requests.length, finished]).toMatchObject([2, [{ usage: { outputTokens: 10 } }]]);
});

test("waitUntil is given the whole run, and a thread deleted under a run is still billed", async () => {
  const promises = [];
  const { process, finished, threads } = cluster(
    [turn.hold("Hm")],
    {},
    { waitUntil: (run) => promises.push(run) },
  );
  const reader = await process().send("Go");
  await until(() => reader.text());
  await threads.delete("t");
  await Promise.all(promises);
  expect([promises.length, finished]).toMatchObject([1, [{ result: { status: "aborted" } }]]);
  expect((await reader.done).threads.at(-1).deleted).toBe(true);
});

describe("limits", () => {
  test("on a user's live runs", async () => {
    const { process, userId, requests } = cluster(() => turn.hold(), {}, { maxRuns: 2 });
    const { handler } = process();
    const post = (user, id) => pageOf(handler, user, id).post(sending("Go"));
    const responses = await Promise.all(["a", "b", "c", "d"].map((id) => post(userId, id)));
    expect(responses.map(({ status }) => status).sort()).toEqual([200, 200, 429, 429]);
    expect((await post("other", "a")).status).toBe(200);
    await until(() => requests.length === 3);
  });

  test.each([
    [{ maxThreadBytes: 2_000 }, "2000 bytes"],
    [{ maxMessages: 2 }, "2 messages"],
  ])("on a thread's size: %j", async (limits, reason) => {
    const { process, stored } = cluster([turn.text("x".repeat(2_000))], {}, limits);
    await process().say("Go");
    const response = await process().post(sending("More"));
    expect([response.status, await response.text()]).toEqual([
      413,
      expect.stringContaining(reason),
    ]);
    expect((await stored()).all).toHaveLength(2);
  });

  test("on output that the store has not taken", async () => {
    const flood = simpleTool((_, { shell, signal }) => {
      while (!signal.aborted) shell("x".repeat(1e5));
    });
    const { process, finished } = cluster([turn.toolCall("flood")], { tools: { flood } });
    const { events } = await process().say("Go");
    expect(events.at(-2).error).toMatchObject({ code: "limit" });
    expect(finished[0].result.status).toBe("error");
  });
});

test("at ten times the thread's length, a turn writes no more", async () => {
  async function written(length) {
    const { process, threads } = cluster([turn.text("Ok")]);
    await threads.import(
      Array.from({ length }, (_, at) => ({
        ...said("x".repeat(500)),
        role: at % 2 ? "assistant" : "user",
      })),
      { id: "t" },
    );
    const page = process();
    const write = vi.spyOn(page.link, "write");
    await page.say("Go", { since: 1 });
    return write.mock.calls.flatMap(([, { items }]) => items.map(({ data }) => data)).join("")
      .length;
  }
  expect(await written(1_000)).toBeLessThan(1.5 * (await written(100)));
});

test("a long run writes each result about once", async () => {
  let step = 0;
  const tools = { read: simpleTool(() => "x".repeat(20_000)) };
  const page = cluster(() => (++step > 20 ? turn.text("Done") : turn.toolCall("read")), {
    tools,
  }).process();
  const write = vi.spyOn(page.link, "write");
  await page.say("Go");
  const size = write.mock.calls
    .flatMap(([, { items }]) => items.map(({ data }) => data))
    .join("").length;
  expect(size).toBeLessThan(1.5 * 20 * 20_000);
});

test("copies of a stored file count towards the thread's size before they are made", async () => {
  const { process, threads } = cluster([]);
  const url = `data:image/png;base64,${"A".repeat(5e6)}`;
  const first = { ...said("Hi"), parts: [{ type: "file", mediaType: "image/png", url }] };
  await threads.import([first], { id: "t" });
  const parts = Array.from({ length: 1_000 }, () => ({ sameAs: [first.id, 0] }));
  const response = await process().post({ ...sending(""), add: [{ ...said(""), parts }] });
  expect(response.status).toBe(413);
});
