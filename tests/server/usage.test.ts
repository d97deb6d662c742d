// With a store, no usage record is lost or changed, and the factory is the gate before every run.

import { createChat, ToolError } from "millrace";
import { memoryStore } from "millrace/server";
import { mockModel, turn } from "millrace/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { createHandler } from "millrace/server";
import { agentOn, deferred, never, simpleTool } from "../support/agent.js";
import { secret } from "../support/handler.js";
import { clientOf } from "../support/surfaces.js";
import { cluster } from "./support.js";

const until = (condition) => vi.waitUntil(condition, { timeout: 30_000, interval: 10 });
const price = (_, { inputTokens, outputTokens }) => inputTokens + outputTokens;
const system = "s".repeat(40_000);

function billed(turns, agentOptions = {}, options = {}) {
  const records = [];
  const onUsage = (record) => void records.push(record);
  const world = cluster(turns, { price, ...agentOptions }, { onUsage, leaseMs: 300, ...options });
  const noted = async () =>
    (await world.store.readJobs("")).map(({ data }) => JSON.parse(data).value);
  return { ...world, records, noted };
}

/** Has a process die once the first request's 100 tokens of output have been noted. */
async function dieInReply({ process, noted }) {
  const dying = process({ onUsage: () => {}, onFinish() {} });
  await dying.send("Hi");
  await until(async () => (await noted()).some(({ usage }) => usage.outputTokens >= 90));
  dying.link.isDown = true;
}

describe("a request of a process that has died", () => {
  const cut = { model: "test", purpose: "step", threadId: "t", usage: { estimated: true } };

  test("is estimated with its system text, and counted by the process that stops the run", async () => {
    const world = billed([turn.hold("x".repeat(400))], { system });
    await dieInReply(world);
    await world.process().ask({ op: "stop" });
    await until(() => world.finished.length > 0);
    expect(world.records).toMatchObject([cut]);
    const [{ usage }] = world.records;
    expect(usage.inputTokens).toBeGreaterThan(10_000);
    expect(world.finished).toMatchObject([{ model: "test", usage }]);
    await until(async () => (await world.noted()).length === 0);
    const { cost, ...tokens } = usage;
    expect(cost).toBe(price("test", usage));
    expect((await world.stored()).messages[1].metadata.millrace.usage).toEqual(tokens);
  });

  test("is delivered after its thread is deleted", async () => {
    const world = billed([turn.hold("x".repeat(400))]);
    await dieInReply(world);
    await world.threads.delete("t");
    const { handler } = world.process();
    await until(async () => (await handler.sweep(), world.records.length > 0));
    expect(world.records).toMatchObject([cut]);
  });

  test("counts against `maxCost`", async () => {
    const world = billed([turn.hold("x".repeat(400))], { system, maxCost: 10_000 });
    await dieInReply(world);
    const { handler } = world.process();
    await until(async () => (await handler.sweep(), world.finished.length > 0));
    expect(world.finished[0].result.status).toBe("max-cost");
    expect(world.requests).toHaveLength(1);
  });
});

test("a run keeps its first `maxCost` through takeovers, if the factory gives the credit that is left", async () => {
  const billedIds = new Set();
  let count = 0;
  const work = simpleTool(() => ([3, 5].includes(++count) ? never : count));
  const agentOptions = {
    price: () => 1,
    tools: { work },
    get maxCost() {
      return 6.0625 - billedIds.size;
    },
  };
  const model = mockModel(({ body }) => turn.toolCall("work", { at: body.messages.length }));
  const onUsage = ({ id }) => void billedIds.add(id);
  const world = cluster({ fetch: model }, agentOptions, { onUsage, leaseMs: 1_000, onError() {} });
  let living = world.process();
  const seen = [await living.send("Go")];
  for (const cutAt of [3, 5]) {
    await until(async () => {
      await living.handler.sweep();
      return count === cutAt || world.finished.length > 0;
    });
    seen.push(await living.watch(), await world.stored());
    living.link.isDown = true;
    living = world.process();
  }
  await until(async () => (await living.handler.sweep(), world.finished.length > 0));
  expect(world.finished).toMatchObject([{ result: { status: "max-cost" } }]);
  expect(model.requests).toHaveLength(7);
  expect(JSON.stringify(seen)).not.toContain(".0625");
});

test("a request that outlasts an outage of the store is not taken for a dead process's", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const [asked, answered] = [deferred(), deferred()];
  const model = mockModel([turn.text("Hi", { usage: { inputTokens: 100, outputTokens: 10 } })]);
  const fetch = async (url, init) => (asked.resolve(), await answered.promise, model(url, init));
  const world = billed({ fetch }, {}, { leaseMs: 15_000 });
  const [running, sweeping] = [world.process(), world.process()];
  const reply = await running.send("Hi");
  await asked.promise;
  running.link.isDown = sweeping.link.isDown = true;
  await expect(sweeping.handler.sweep()).rejects.toThrow();
  vi.setSystemTime(Date.now() + 20_000);
  sweeping.link.isDown = false;
  await sweeping.handler.sweep();
  running.link.isDown = false;
  answered.resolve();
  await reply.done;

  expect(world.records.map(({ usage }) => usage)).toMatchObject([{ cost: 110 }]);
  expect(model.requests).toHaveLength(1);
});

test("a request is noted before it is sent, and one that is refused leaves nothing", async () => {
  let before;
  const fetch = async (url, init) => {
    before = await world.noted();
    return mockModel([turn.error(400)])(url, init);
  };
  const world = billed({ fetch });
  await world.process().say("Hi");
  expect(before).toMatchObject([{ usage: { estimated: true } }]);
  expect([world.records, await world.noted()]).toEqual([[], []]);
});

test.each(["onUsage", "onFinish"])(
  "`%s` is given the same values until it returns",
  async (name) => {
    const hook = vi
      .fn()
      .mockRejectedValueOnce(new Error("Down"))
      .mockRejectedValueOnce(new Error("Down"));
    const onError = vi.fn();
    const world = billed([turn.text("Hi")], {}, { [name]: hook, onError });
    await world.process().say("Hi");
    await world.threads.delete("t");
    await until(() => hook.mock.calls.length === 3);
    expect(hook.mock.calls).toEqual(Array(3).fill(hook.mock.calls[0]));
    expect(onError.mock.calls).toMatchObject(
      Array(2).fill([{ message: `\`${name}\` threw: Down` }, { threadId: "t" }]),
    );
  },
);

test("`onFinish` comes again after its process has died in it, and the thread was deleted", async () => {
  const world = billed([turn.text("Hello")]);
  const called = deferred();
  const dying = world.process({ onFinish: (run) => (called.resolve(run), ended.promise) });
  const ended = deferred();
  onTestFinished(ended.resolve);
  await dying.send("Hi");
  const { runId, usage } = await called.promise;
  dying.link.isDown = true;
  await world.threads.delete("t");
  const { handler } = world.process();
  await until(async () => (await handler.sweep(), world.finished.length > 0));
  expect(world.finished).toMatchObject([{ runId, usage, result: { text: "Hello" } }]);
});

test("a reported count survives the loss of the store's answers", async () => {
  const world = billed([turn.text("Hi", { usage: { inputTokens: 7, outputTokens: 3 } })]);
  const page = world.process();
  let calls = 0;
  page.link.losesAnswers = (name) => /^(add|update)Job$/.test(name) && calls++ % 2 === 0;
  await page.say("Hi");
  expect(world.records).toMatchObject([{ usage: { inputTokens: 7, outputTokens: 3, cost: 10 } }]);
});

test.each([
  [[], false],
  [["cost"], true],
])("with `allow: %j` a page gets the cost: %s. The title is billed too", async (allow, isShown) => {
  const turns = [turn.toolCall("look"), turn.text("Hi"), turn.text("A title")];
  const world = billed(turns, { tools: { look: simpleTool(() => 1) } }, { allow, titles: true });
  const page = world.process();
  const { events, threads } = await page.say("Hi");
  await until(() => world.records.length === 3);
  const opened = await page.ask({ op: "open" });
  for (const seen of [events, threads, opened])
    expect(JSON.stringify(seen).includes('"cost"')).toBe(isShown);
  expect(world.finished[0].usage.cost).toBe(30);
  expect(world.records[2]).toMatchObject({ purpose: "title", userId: world.userId, threadId: "t" });
});

describe("the factory's refusal", () => {
  function chatOn(factory, options = {}) {
    const handler = createHandler(factory, {
      secret,
      authorize: () => "ada",
      store: memoryStore(),
      ...options,
    });
    onTestFinished(handler.close);
    return createChat({ agent: clientOf(handler, { threads: "server" }) });
  }

  test.each([
    [() => new Response("No credit.", { status: 402 }), { status: 402, retryable: false }],
    [
      () =>
        Response.json(
          { error: { message: "No credit." } },
          { status: 429, headers: { "retry-after": "7" } },
        ),
      { code: "rate_limited", retryable: true, retryAfterMs: 7_000 },
    ],
    [() => Promise.reject(new ToolError("No credit.")), { status: 403, retryable: false }],
  ])("reaches the chat, which keeps the message (%#)", async (factory, error) => {
    const chat = chatOn(factory);
    await chat.sendMessage("Hi");
    expect(chat.getState().error).toMatchObject({ ...error, message: "No credit." });
    expect(chat.getState().messages).toMatchObject([{ parts: [{ text: "Hi" }] }]);
  });

  test("stops a queue once the credit is spent", async () => {
    let credit = 1;
    const gate = deferred();
    const model = mockModel(() => turn.text("Hello"));
    const agent = agentOn(async (url, init) => (await gate.promise, model(url, init)));
    const chat = chatOn(() => (credit > 0 ? agent : new Response("No credit.", { status: 402 })), {
      onUsage: () => void credit--,
    });
    for (const text of ["One", "Two", "Three"]) void chat.sendMessage(text);
    await until(() => chat.getState().queue.length === 2);
    gate.resolve();
    await until(() => chat.getState().status === "error");
    const { error, messages, queue } = chat.getState();
    expect(error.status).toBe(402);
    expect(JSON.stringify([messages, queue]).match(/One|Two|Three/g)).toEqual([
      "One",
      "Two",
      "Three",
    ]);
    expect(model.requests).toHaveLength(1);
  });
});
