// Random turns, stops, cuts, retries, sub-agents and killed processes, against a provider that keeps
// its own ledger. The records must equal it.

import { createHandler, memoryStore } from "millrace/server";
import { subagent } from "millrace/tools";
import { afterEach, expect, test, vi } from "vitest";
import { pageOf } from "../server/support.js";
import { agentOn, delta, finish, never, record, streaming } from "../support/agent.js";
import { secret } from "../support/handler.js";
import { random } from "./random.js";

const seeds = process.env.SEED
  ? [Number(process.env.SEED)]
  : [...Array(Number(process.env.SEEDS ?? 12)).keys()];
const LEASE_MS = 600;
const TURNS = 5;

afterEach(() => void vi.useRealTimers());

test.each(seeds)("seed %i", async (seed) => {
  vi.useFakeTimers({
    toFake: ["setTimeout", "clearTimeout", "setInterval", "clearInterval", "Date"],
  });
  const { below } = random("ledger", seed);
  const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  const store = memoryStore();
  /** The provider's: one entry for each request that it accepted. */
  const ledger = [];
  const records = new Map();
  const finished = new Map();

  function* reply(body, life) {
    const usage = { prompt_tokens: 1_000_000 + ledger.length, completion_tokens: 1 + below(99) };
    const entry = { model: body.model, usage, isReported: false };
    ledger.push(entry);
    const later = (text) => sleep(below(120)).then(() => (life.isDead ? never : text));
    for (let count = 1 + below(4); count > 0; count--)
      yield later(delta({ content: "word ".repeat(20) }));
    if (below(5) === 0) return;
    const asks = body.tools && body.messages.at(-1).role === "user" && below(3) > 0;
    const call = {
      index: 0,
      id: `call${ledger.length}`,
      function: { name: "ask", arguments: '{"task":"Help"}' },
    };
    if (asks) yield delta({ tool_calls: [call] });
    if (below(6) === 0) return yield finish();
    entry.isReported = !life.isDead;
    yield record({ choices: [], usage }) + finish();
  }

  function start() {
    const life = { isDead: false };
    const alive =
      (act) =>
      (...values) =>
        life.isDead ? never : act(...values);
    const fetch = alive((_, init) =>
      below(4) === 0
        ? Promise.resolve(new Response("Busy", { status: 503 }))
        : streaming(() => reply(JSON.parse(init.body), life))(),
    );
    const agentOf = (model, helper?, more = {}) =>
      agentOn(fetch, {
        model,
        retry: { initialDelayMs: 20, maxRetries: 1 },
        fallbackModels: ["spare"],
        tools: helper ? { ask: subagent({ agent: helper, description: "Helps" }) } : undefined,
        ...more,
      });
    const price = (_, { inputTokens, outputTokens }) => inputTokens + outputTokens;
    const handler = createHandler(agentOf("lead", agentOf("middle", agentOf("inner")), { price }), {
      secret,
      authorize: () => "ada",
      store: Object.fromEntries(
        Object.entries(store).map(([name, method]) => [name, alive(method)]),
      ),
      leaseMs: LEASE_MS,
      titles: true,
      onError() {},
      onFinish: alive((run) => void finished.set(run.runId, run.usage)),
      onUsage: alive((given) => {
        if (below(6) === 0) throw new Error("The ledger is down.");
        repeats.push([given, records.get(given.id) ?? given]);
        records.set(given.id, given);
      }),
    });
    return { life, handler };
  }

  const repeats = [];
  const pass = async (ms) => {
    for (let passed = 0; passed < ms; passed += 10) {
      await vi.advanceTimersByTimeAsync(10);
      await new Promise(setImmediate);
    }
  };
  let server = start();
  for (let count = 0; count < TURNS; count++) {
    const page = () => pageOf(server.handler, "ada", `thread${count}`);
    void page().send("Hi");
    while ((await store.read("ada", `thread${count}`, 0)) === undefined) await pass(10);
    await pass(below(900));
    if (below(3) === 0) {
      server.life.isDead = true;
      server = start();
    }
    if (below(3) === 0) void page().post({ op: "stop" });
  }
  const isUndelivered = ({ data }) => JSON.parse(data).state !== "delivered";
  for (let quiet = 0; quiet < 4; quiet++) {
    await pass(LEASE_MS);
    if (finished.size < TURNS || (await store.readJobs("")).some(isUndelivered)) quiet = 0;
  }
  server.life.isDead = true;

  const all = [...records.values()];
  for (const [given, first] of repeats) expect(given).toEqual(first);
  expect(all.map(({ model }) => model).sort()).toEqual(ledger.map(({ model }) => model).sort());
  const exact = all.filter(({ usage }) => !usage.estimated);
  expect(
    exact.map(({ model, usage }) => [usage.inputTokens, usage.outputTokens, model]).sort(),
  ).toEqual(
    ledger
      .filter(({ isReported }) => isReported)
      .map(({ model, usage }) => [usage.prompt_tokens, usage.completion_tokens, model])
      .sort(),
  );
  for (const [runId, usage] of finished) {
    const own = all.filter((one) => one.runId === runId);
    expect(usage.cost ?? 0).toBe(own.reduce((sum, one) => sum + one.usage.cost, 0));
  }
});
