// One record for each request, its cost, and budgets. Stores are in tests/server/usage.test.ts.

import { createChat, ToolError } from "millrace";
import { connect } from "millrace/remote";
import { createHandler } from "millrace/server";
import { turn } from "millrace/testing";
import { subagent } from "millrace/tools";
import { describe, expect, test, vi } from "vitest";
import {
  agentOn,
  deferred,
  delta,
  finish,
  ofType,
  record,
  setUp,
  simpleTool,
  streaming,
} from "../support/agent.js";
import { secret } from "../support/handler.js";
import { clientOf, SURFACES } from "../support/surfaces.js";

const authorize = () => "ada";
const used = (inputTokens, outputTokens = 0) => ({ usage: { inputTokens, outputTokens } });
const price = (model, { inputTokens, outputTokens }) =>
  (inputTokens + outputTokens) * (model === "dear" ? 10 : 1);
const total = (records, name) => records.reduce((sum, { usage }) => sum + usage[name], 0);
const retry = { initialDelayMs: 0, midStream: true };
const tools = { look: simpleTool(() => "Found") };
const asking = (agent) => ({ ask: subagent({ agent, description: "Helps" }) });
const ask = (options?) => turn.toolCall("ask", { task: "Help" }, options);

function metered(turns, options = {}) {
  const records = [];
  const onUsage = (record) => void records.push(record);
  return { records, ...setUp(turns, { price, onUsage, ...options }) };
}

describe.each(Object.entries(SURFACES))("on the %s surface", (surface, run) => {
  /** A handler keeps the cost to itself. */
  function expectSum({ usage, messages }, records) {
    const sum = {
      inputTokens: total(records, "inputTokens"),
      outputTokens: total(records, "outputTokens"),
    };
    for (const found of [usage, messages.at(-1).metadata.millrace.usage]) {
      expect(found).toMatchObject(sum);
      expect(found.cost).toBe(surface === "handler" ? undefined : total(records, "cost"));
    }
  }

  test("a cut attempt, a fallback and a synthesis turn count, and a refusal does not", async () => {
    const { agent, records } = metered(
      [
        turn.text("x".repeat(400), { cut: true }),
        turn.error(503),
        turn.text("Prose", used(7, 3)),
        turn.text("{}", used(9, 1)),
      ],
      {
        retry: { ...retry, maxRetries: 1 },
        fallbackModels: ["dear"],
        output: { schema: { type: "object" } },
      },
    );
    const { result, events } = await run(agent, "Go");
    expect(records).toMatchObject([
      { model: "test", purpose: "step", usage: { outputTokens: 100, estimated: true } },
      { model: "dear", usage: { inputTokens: 7, outputTokens: 3, cost: 100 } },
      { model: "dear", usage: { inputTokens: 9, outputTokens: 1, cost: 100 } },
    ]);
    expect(ofType(events, "usage")).toHaveLength(1);
    expect(result.usage.estimated).toBe(true);
    expectSum(result, records);
  });

  test("a sub-agent counts when its lead is stopped in the middle of its reply", async () => {
    const inner = setUp([turn.hold("x".repeat(40))], { model: "dear" }).agent;
    const middle = setUp([ask(used(20, 2))], { tools: asking(inner), price: () => 5 }).agent;
    const { agent, records } = metered([ask(used(10, 1))], { tools: asking(middle) });
    const { result } = await run(agent, "Go", (event, stop) => {
      if (event.event?.event?.type === "text.delta") stop();
    });
    await expect.poll(() => records.length).toBe(3);
    expect(records).toMatchObject([
      { purpose: "step", usage: { cost: 11 } },
      { purpose: "subagent", usage: { cost: 5 } },
      { purpose: "subagent", model: "dear", usage: { cost: 5, estimated: true } },
    ]);
    expect(new Set(records.map(({ runId }) => runId)).size).toBe(1);
    // A page that leaves a stateless handler hears no more of it.
    if (surface !== "handler") expectSum(result, records);
  });

  test("`maxCost` ends a lead and its sub-agent before their next requests", async () => {
    const child = setUp(() => turn.toolCall("look", {}, used(30)), { tools });
    const { agent, records, requests } = metered(() => ask(used(30)), {
      tools: asking(child.agent),
      maxCost: 90,
    });
    const { result } = await run(agent, "Go");
    expect([requests.length, child.requests.length]).toEqual([1, 2]);
    expect(result.status).toBe("max-cost");
    expect(result.messages.at(-1)).toMatchObject({
      status: "incomplete",
      metadata: { millrace: { reason: "max-cost" } },
    });
    expectSum(result, records);
  });
});

test("`maxCost` forbids a retry, and a first request, and the chat shows why", async () => {
  for (const maxCost of [0, 5]) {
    const { agent, requests } = metered(() => turn.text("x".repeat(400), { cut: true }), {
      retry,
      maxCost,
    });
    const { result } = await SURFACES.chat(agent, "Go");
    expect(requests).toHaveLength(maxCost ? 1 : 0);
    expect(result.messages[1].metadata.millrace.reason).toBe("max-cost");
  }
});

test("a budget that cannot be checked ends the run, and says so", async () => {
  const { agent, requests } = setUp(() => turn.toolCall("look"), { tools, maxCost: 1 });
  const { result, events } = await SURFACES.iterator(agent, "Go");
  expect([result.status, requests.length]).toEqual(["max-cost", 1]);
  expect(ofType(events, "notice")[0].text).toContain("`price`");
});

test("a server that reports nothing is estimated, with the system text and the tools", async () => {
  const fetch = streaming(() => [delta({ content: "x".repeat(400) }), finish()]);
  const look = simpleTool(() => 1, { description: "d".repeat(4_000) });
  const { usage } = await agentOn(fetch, { system: "s".repeat(4_000), tools: { look } }).send("Go");
  expect(usage).toMatchObject({ outputTokens: 100, estimated: true });
  expect(usage.inputTokens).toBeGreaterThan(2_000);
});

test.each([
  [{ cost: 0.00013500000000000003 }, 0.00013500000000000003],
  [{ cost: 1.5e-7 }, 1.5e-7],
  [{ cost: 0 }, 0],
  [{ cost: 0.1, is_byok: true, cost_details: { upstream_inference_cost: 0.2 } }, 0.3],
  [{ cost: { total_cost: 0.006 } }, 0.006],
  [{ cost: "free" }, undefined],
  [{ cost: -1 }, undefined],
])("a gateway's %j is the cost %s", async (fields, cost) => {
  const usage = { prompt_tokens: 3, completion_tokens: 1, ...fields };
  const fetch = streaming(() => [
    delta({ content: "Hi" }),
    record({ choices: [], usage }),
    finish(),
  ]);
  expect((await agentOn(fetch).send("Go")).usage).toEqual({
    inputTokens: 3,
    outputTokens: 1,
    cost,
  });
});

test("one unknown cost makes each sum unknown", async () => {
  const costs = [1, undefined, 1, 1];
  const turns = [turn.text("One"), turn.toolCall("look"), turn.text("Two"), turn.text("Three")];
  const chat = createChat({ agent: setUp(turns, { tools, price: () => costs.shift() }).agent });
  await chat.sendMessage("Go");
  expect(chat.getState().usage.cost).toBe(1);
  await chat.sendMessage("Go");
  await chat.sendMessage("Go");
  const { usage, messages } = chat.getState();
  expect(usage).toEqual({ inputTokens: 40, outputTokens: 20 });
  expect([1, 3, 5].map((at) => messages[at].metadata.millrace.usage.cost)).toEqual([
    1,
    undefined,
    1,
  ]);
});

test("the next request and the run's end wait for `onUsage`", async () => {
  const log = [];
  async function onUsage() {
    await new Promise(setImmediate);
    await new Promise(setImmediate);
    log.push("billed");
  }
  const turns = [turn.toolCall("look"), turn.text("Done")];
  await setUp(() => (log.push("asked"), turns.shift()), { tools, onUsage }).agent.send("Go");
  expect(log).toEqual(["asked", "billed", "asked", "billed"]);
});

test("summaries and titles have records, also a summary that is stopped", async () => {
  const summarizing = deferred();
  const play = ({ body }) => {
    if (!body.messages[0].content.startsWith("Summarise")) return turn.text("Fine");
    summarizing.resolve();
    return turn.hold();
  };
  const { agent, records } = metered(play, { compaction: { contextWindow: 300, keepRecent: 1 } });
  const chat = createChat({ agent, titles: true });
  await chat.sendMessage("z".repeat(900));
  await expect.poll(() => records.length).toBe(2);
  const done = vi.fn();
  chat.listen((event) => event.type === "run.done" && done(event.result.usage));
  void summarizing.promise.then(chat.stop);
  await chat.sendMessage("z".repeat(900));
  const { threadId } = chat.getState();
  expect(records).toMatchObject(
    ["step", "title", "summary"].map((purpose) => ({ purpose, threadId })),
  );
  expect(done).toHaveBeenCalledWith(records[2].usage);
});

describe("a remote sub-agent", () => {
  test("behind a handler has a record for each of its requests", async () => {
    const turns = [
      turn.text("x".repeat(40), { cut: true }),
      turn.toolCall("look", {}, used(1)),
      turn.text("Done", used(2)),
    ];
    const handler = createHandler(setUp(turns, { tools, retry, model: "dear" }).agent, {
      secret,
      authorize,
    });
    const { agent, records } = metered([ask(), turn.text("Done")], {
      tools: asking(clientOf(handler)),
    });
    const { usage } = await agent.send("Go");
    expect(records.slice(1, -1)).toMatchObject([
      { purpose: "subagent", model: "dear", usage: { outputTokens: 10, estimated: true } },
      { model: "dear", usage: { cost: 10 } },
      { model: "dear", usage: { cost: 20 } },
    ]);
    expect(usage.cost).toBe(total(records, "cost"));
  });

  test("that reports nothing is estimated", async () => {
    const chunks = [{ type: "text-delta", id: "0", delta: "x".repeat(400) }, { type: "finish" }];
    const remote = connect({
      protocol: "ai-sdk",
      url: "/chat",
      fetch: streaming(() => chunks.map(record)),
    });
    const { agent, records } = metered([ask(), turn.text("Done")], { tools: asking(remote) });
    const { usage } = await agent.send("Go");
    expect(records[1]).toMatchObject({
      model: "unknown",
      usage: { outputTokens: 100, estimated: true },
    });
    expect(usage.cost).toBe(total(records, "cost"));
  });
});

describe("a stateless handler", () => {
  test.each([
    [[], undefined],
    [["cost"], 45],
  ])(
    "bills every request, a title too. With `allow: %j` the page's cost is %s",
    async (allow, cost) => {
      const records = [];
      const child = setUp([turn.text("Help")]).agent;
      const { agent } = setUp([ask(), turn.text("Done"), turn.text("A title")], {
        price,
        tools: asking(child),
      });
      const onUsage = (record) => void records.push(record);
      const handler = createHandler(agent, { secret, authorize, allow, titles: true, onUsage });
      const chat = createChat({ agent: clientOf(handler) });
      const events = [];
      chat.listen((event) => void events.push(event));
      await chat.sendMessage("Go");
      await expect.poll(() => records.length).toBe(4);
      const { threadId, usage } = chat.getState();
      const each = { userId: "ada", threadId, usage: { cost: 15 } };
      expect(records).toMatchObject(
        ["step", "subagent", "step", "title"].map((purpose) => ({ purpose, ...each })),
      );
      expect(usage.cost).toBe(cost);
      expect(JSON.stringify(events).includes('"cost"')).toBe(!!cost);
    },
  );

  test("tells `onError` of a hook that throws", async () => {
    const onError = vi.fn();
    const fail = () => Promise.reject(new Error("ECONNRESET"));
    const handler = createHandler(setUp([turn.text("Hi")]).agent, {
      secret,
      authorize,
      onUsage: fail,
      onFinish: fail,
      onError,
    });
    expect((await clientOf(handler).send("Go")).text).toBe("Hi");
    expect(onError.mock.calls.map(([error]) => error.message)).toEqual([
      "`onUsage` threw: ECONNRESET",
      "`onFinish` threw: ECONNRESET",
    ]);
  });

  test.each([
    [() => new Response("No credit.", { status: 402 }), { status: 402, retryable: false }],
    [
      () => new Response("No credit.", { status: 429, headers: { "retry-after": "7" } }),
      { retryable: true, retryAfterMs: 7_000 },
    ],
    [() => Promise.reject(new ToolError("No credit.")), { status: 403, retryable: false }],
  ])("passes on the factory's refusal (%#)", async (factory, error) => {
    const chat = createChat({ agent: clientOf(createHandler(factory, { secret, authorize })) });
    await chat.sendMessage("Go");
    expect(chat.getState().error).toMatchObject({
      ...error,
      message: expect.stringContaining("No credit."),
    });
    expect(chat.getState().messages).toHaveLength(1);
  });
});
