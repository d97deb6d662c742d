// Runs finish with no page open, within the limits of their user and their host.

import { AsyncLocalStorage } from "node:async_hooks";
import { createHandler } from "millrace/server";
import { mockModel, turn } from "millrace/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { agentOn, deferred, simpleTool } from "../support/agent.js";
import { secret } from "../support/handler.js";
import { cluster, pageOf, said, textsOf, unreliable } from "./support.js";

const until = (condition) => vi.waitFor(condition, { timeout: 30_000, interval: 10 });
const never = new Promise(() => {});
const authorize = (request) => request.headers.get("x-user");
const resultsIn = ({ body }) => body.messages.filter(({ role }) => role === "tool").length;

/** Moves the clock of every process, and of the memory store. */
function useClock() {
  const now = Date.now;
  let offset = 0;
  const spy = vi.spyOn(Date, "now").mockImplementation(() => now() + offset);
  onTestFinished(() => spy.mockRestore());
  return (ms) => (offset += ms);
}

/** Starts a process that sweeps and dies, as often as the run needs. `dies` is called by the run. */
function dying(world) {
  let current;
  const start = () => (current = world.process());
  return {
    start,
    dies() {
      current.link.isDown = true;
      start();
      return never;
    },
  };
}

test("a run goes on through any number of deaths while it makes progress, and counts its steps once", async () => {
  const steps = [];
  const ran = [];
  const tools = { work: simpleTool((_, { toolCallId }) => (ran.push(toolCallId), "done")) };
  const seen = new Set();
  const hooks = {
    beforeStep: ({ step }) =>
      step > 1 && !seen.has(step) && seen.add(step) ? host.dies() : undefined,
    afterStep: ({ step }) => void steps.push(step),
  };
  const world = cluster(
    () => turn.toolCall("work", {}),
    { tools, hooks, maxSteps: 7 },
    { leaseMs: 400 },
  );
  const host = dying(world);
  await host.start().handler.thread(world.userId, "t").send("Go");

  await until(() => expect(world.finished).toHaveLength(1));
  expect(world.finished[0].result.status).toBe("max-steps");
  expect(steps).toEqual([1, 2, 3, 4, 5, 6, 7]);
  expect(new Set(ran).size).toBe(ran.length);
});

test("three takeovers with no progress end a run, and the app is told where and why", async () => {
  const errors = [];
  const onError = (error, where) => void errors.push({ message: error.message, ...where });
  const beforeStep = vi.fn(() => host.dies());
  const world = cluster([], { hooks: { beforeStep } }, { leaseMs: 400, onError });
  const host = dying(world);
  await host.start().handler.thread(world.userId, "t").send("Go");

  await until(() => expect(world.finished).toHaveLength(1));
  const [{ runId, error, result }] = world.finished;
  expect([result.status, error.message]).toEqual(["error", expect.stringContaining("no progress")]);
  expect(errors).toContainEqual({
    message: error.message,
    userId: world.userId,
    threadId: "t",
    runId,
  });
  expect(beforeStep).toHaveBeenCalledTimes(4);
});

test("maxRuns holds across processes for what server code sends, and everything is answered", async () => {
  const gate = deferred();
  let live = 0;
  let most = 0;
  async function beforeStep() {
    most = Math.max(most, ++live);
    await gate.promise;
    live--;
  }
  const world = cluster(
    () => turn.text("Noted"),
    { hooks: { beforeStep } },
    { maxRuns: 2, leaseMs: 2_000 },
  );
  const processes = [world.process(), world.process(), world.process()];
  const ids = ["a", "b", "c", "d", "e", "f"];
  await Promise.all(
    ids.map((id, at) => processes[at % 3].handler.thread(world.userId, id).send("Hi")),
  );
  await Promise.all(processes.map(({ handler }) => handler.sweep()));
  expect((await processes[0].send("One more")).status).toBe(429);
  await until(() => expect(live).toBe(2));
  gate.resolve();

  await until(() => expect(world.finished).toHaveLength(6));
  expect(most).toBe(2);
});

test("past half of maxRunMs a process starts nothing new, and another request goes on", async () => {
  const skip = useClock();
  const work = vi.fn(() => (skip(400_000), "done"));
  const model = (request) =>
    resultsIn(request) < 6 ? turn.toolCall("work", {}) : turn.text("Done");
  const runs = [];
  const options = { maxRunMs: 600_000, leaseMs: 86_400_000, waitUntil: (run) => runs.push(run) };
  const world = cluster(model, { tools: { work: simpleTool(work) } }, options);
  const { handler } = world.process();
  await handler.thread(world.userId, "t").send("Go");
  for (let requests = 1; requests <= 6; requests++) {
    await Promise.all(runs);
    expect(world.finished).toEqual([]);
    await handler.sweep();
  }
  await Promise.all(runs);

  expect(world.finished).toMatchObject([{ result: { status: "complete" } }]);
  expect([work.mock.calls.length, world.requests.length]).toEqual([6, 7]);
});

test("at maxRunMs a run is left even within a step, and that counts as a takeover", async () => {
  const world = cluster(() => turn.hold("Slow"), {}, { maxRunMs: 400, leaseMs: 400 });
  await world.process().handler.thread(world.userId, "t").send("Go");
  await until(() =>
    expect(world.finished).toMatchObject([
      { error: { message: expect.stringContaining("no progress") } },
    ]),
  );
});

describe("a factory that needs its request", () => {
  const scope = new AsyncLocalStorage();

  /** As Next.js does, it reads a response outside the scope of its request. */
  function host(world, factory, options = {}) {
    const store = unreliable(world.store);
    const handler = createHandler(factory, { secret, authorize, store, ...options });
    onTestFinished(() => handler.close());
    const as = (name) => pageOf((request) => scope.run(name, () => handler(request)), world.userId);
    return { handler, as };
  }

  test.each([
    ["its headers", (request) => request.headers.get("x-user")],
    ["its scope", () => scope.getStore()],
  ])("for %s waits for a reader who may lend one", async (_, credential) => {
    const world = cluster([]);
    const errors = [];
    const scopes = [];
    function factory(request) {
      if (!credential(request)) throw new Error("No credentials");
      return agentOn(mockModel([turn.text("Noted")]));
    }
    let readOnly = true;
    const { handler, as } = host(world, factory, {
      authorize: (request) => ({ userId: authorize(request), readOnly }),
      onError: (error, where) => void errors.push([error.message, where.threadId]),
      waitUntil: (run) => scopes.push([scope.getStore(), run]),
    });
    await scope.run("webhook", () => handler.thread(world.userId, "t").send("Shipped"));
    await scopes[0][1];
    await handler.sweep();
    const auditor = await as("auditor").watch();
    await until(() => expect(auditor.headers).toHaveLength(1));
    readOnly = false;
    await (
      await as("owner").watch()
    ).done;

    expect(textsOf(await world.stored())).toEqual(["Shipped", "Noted"]);
    expect(errors).toEqual([[expect.stringMatching(/waits for its user.*No credentials/), "t"]]);
    expect(scopes.map(([name]) => name)).toEqual(["webhook", "owner"]);
  });

  test("is called for a queued message in that message's scope", async () => {
    const world = cluster([]);
    const gate = deferred();
    const scopes = [];
    const hooks = { beforeStep: () => gate.promise };
    const factory = () => (
      scopes.push(scope.getStore()),
      agentOn(mockModel([turn.text("Noted")]), { hooks })
    );
    const { handler, as } = host(world, factory);
    await as("first").send("One");
    await as("second").ask({ op: "queue", requestId: "q", message: said("Two") });
    await handler.thread(world.userId, "t").send("Three");
    gate.resolve();
    await until(() => expect(scopes).toEqual(["first", "second", undefined]));
  });
});

test("a sweep reads only the threads that have work, and one that is unreadable holds up no other", async () => {
  const errors = [];
  const world = cluster(
    () => turn.text("Noted"),
    {},
    { onError: (_, where) => void errors.push(where) },
  );
  for (let count = 0; count < 50; count++) await world.threads.import([said("Idle")]);
  const thread = { id: "newer", revision: 1, updatedAt: 1, deleted: false, data: '{"version":99}' };
  await world.store.write(world.userId, { thread, items: [], chunks: [], dueAt: 0 });
  const first = world.process();
  await first.handler.close();
  await first.handler.thread(world.userId, "t").send("Left behind");
  const { handler, link } = world.process();
  const read = vi.spyOn(link, "read");
  await handler.sweep();

  await until(async () => expect(textsOf(await world.stored())).toEqual(["Left behind", "Noted"]));
  expect(new Set(read.mock.calls.map(([, id]) => id))).toEqual(new Set(["newer", "t"]));
  expect(errors[0]).toEqual({ userId: world.userId, threadId: "newer" });
});
