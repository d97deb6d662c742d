// Every sum of usage has a task's requests in it, and a run shares its `maxCost` with its tasks.

import { memoryStore } from "millrace/server";
import { crashTest, mockModel, turn } from "millrace/testing";
import { subagent } from "millrace/tools";
import { describe, expect, test } from "vitest";
import { cluster } from "../server/support.js";
import { agentOn, deferred, never, simpleTool } from "../support/agent.js";
import { inPage, onServer, setUp } from "./homes.js";
import { lastText, leadModel, poll, resultsIn, statusesOf, worker } from "./support.js";

/** So a cost is a count of requests. */
const price = () => 1;
const done = () => "done";
const sumOf = (holders, field) => holders.reduce((sum, { usage }) => sum + usage[field], 0);
const totalOf = (holders) =>
  Object.fromEntries(
    ["inputTokens", "outputTokens", "cost"].map((field) => [field, sumOf(holders, field)]),
  );

function held() {
  const model = mockModel(() => turn.hold("x".repeat(400)));
  return subagent({ agent: agentOn(model), description: "", background: true });
}

describe.each([
  ["in a page", inPage],
  ["on a server", (agent) => onServer(agent, { store: memoryStore(), allow: ["cost"] })],
])("%s", (_, home) => {
  async function billed(tools, options, before) {
    const records = [];
    const onUsage = (record) => void records.push(record);
    return { records, ...(await setUp(home, tools, { price, onUsage, ...options }, before)) };
  }

  test("`state.usage` is the sum of the records, through a pause and a reload", async () => {
    const job = worker(1, done, { background: true, tool: { needsApproval: true } });
    const { chat, records, open } = await billed({ job });
    await chat.sendMessage("do job:owls");
    await poll(() => chat.getState().pending).toHaveLength(1);
    await chat.addToolApprovalResponse({ id: chat.getState().pending[0].id, approved: true });
    await poll(() => lastText(chat)).toMatch(/Found owls$/);
    await poll(() => chat.getState().status).toBe("ready");
    await chat.settled();
    expect(records).toHaveLength(5);
    expect(chat.getState().usage).toMatchObject(totalOf(records));
    chat.dispose();
    const next = await open();
    await poll(() => next.getState().usage).toMatchObject(totalOf(records));
  });

  test("the request that a cancellation cuts is counted", async () => {
    const { chat, task, records } = await billed({ job: held() });
    await chat.sendMessage("do job");
    await poll(() => task()?.subagent?.text).toHaveLength(400);
    await chat.cancelTask(task().id);
    await poll(() => records).toHaveLength(3);
    await poll(() => chat.getState().usage).toMatchObject({ ...totalOf(records), estimated: true });
  });

  test("a run and its tasks share one `maxCost`", async () => {
    const gate = deferred();
    const job = worker(20, () => gate.promise, { background: true });
    const options = { maxCost: 10, maxTaskTurns: 0, maxRunningTasks: 1 };
    const { chat, records } = await billed({ job }, options);
    await chat.sendMessage("do job:a job:b job:c");
    gate.resolve();
    await poll(() => statusesOf(chat)).toEqual(["failed", "failed", "failed"]);
    expect([records.length, job.requests.length]).toEqual([10, 8]);
  });

  test("tasks side by side pass it by at most what is under way", async () => {
    const gate = deferred();
    const job = worker(20, () => gate.promise, { background: true });
    const { chat, records } = await billed({ job }, { maxCost: 12, maxTaskTurns: 0 });
    await chat.sendMessage("do job:a job:b job:c");
    gate.resolve();
    await poll(() => statusesOf(chat)).toEqual(["failed", "failed", "failed"]);
    expect(records.length).toBeGreaterThanOrEqual(12);
    expect(records.length).toBeLessThanOrEqual(12 + 2);
  });

  test("a run ends as `max-cost` once its tasks have spent it, and the next has its own", async () => {
    const gate = deferred();
    const tools = {
      job: worker(20, done, { background: true }),
      slow: simpleTool(() => gate.promise),
    };
    const { chat, requests, results } = await billed(tools, { maxCost: 4, maxTaskTurns: 0 });
    const sending = chat.sendMessage("do job slow");
    await poll(() => statusesOf(chat)).toEqual(["failed"]);
    gate.resolve();
    await sending;
    expect(chat.getState().messages[1].metadata.millrace.reason).toBe("max-cost");
    expect([requests.length, tools.job.requests.length]).toEqual([1, 3]);
    await chat.sendMessage("And?");
    expect(results()).toEqual([expect.stringMatching(/failed.*max-cost/)]);
  });

  test("turns that results begin spend the budget of the message that set them off", async () => {
    // Each turn begins the next task, and then ends.
    const model = mockModel(
      ({ body }) => {
        const { content } = body.messages.at(-1);
        const isOver = content === "And?" || content.includes("has begun");
        return isOver ? turn.text("OK") : turn.toolCall("job", { at: body.messages.length });
      },
      { strict: true },
    );
    const job = simpleTool((_, { defer }) => defer());
    const { open, give } = home(agentOn(model, { price, maxCost: 5, tools: { job } }));
    const chat = await open();
    const replies = () => chat.getState().messages.filter(({ role }) => role === "assistant");
    const reasons = () => replies().map(({ metadata }) => metadata.millrace.reason);
    await chat.sendMessage("Go");
    for (const count of [1, 2, 3]) {
      await poll(() => statusesOf(chat)[count - 1]).toBe("waiting");
      await poll(() => replies()[count - 1].status).not.toBe("running");
      await give(chat, chat.getState().tasks[count - 1].id, { output: count });
      await poll(replies).toHaveLength(count + 1);
    }
    await poll(reasons).toEqual([undefined, undefined, "max-cost", "max-cost"]);
    expect(model.requests).toHaveLength(5);

    await poll(() => chat.getState().status).toBe("ready");
    await chat.sendMessage("And?");
    expect([lastText(chat), resultsIn(model.requests.at(-1)).length]).toEqual(["OK", 3]);
  });

  test("a person who regenerates such a turn gives it a budget of its own", async () => {
    const job = simpleTool((_, { defer }) => defer());
    const { chat, task, give, requests } = await billed({ job }, { maxCost: 2 });
    await chat.sendMessage("do job");
    await give(chat, task().id, { output: "late" });
    await poll(() => chat.getState().messages[2]?.metadata.millrace.reason).toBe("max-cost");
    expect(requests).toHaveLength(2);
    await poll(() => chat.getState().status).toBe("ready");
    await chat.regenerate();
    expect(lastText(chat)).toMatch(/^Read: .*\nlate$/);
  });
});

test("no crash of a page gives a sub-agent its own `maxCost` anew", async () => {
  let job;
  const agent = () => {
    job = worker(20, done, { background: true, maxCost: 3 });
    return agentOn(leadModel(), { price, tools: { job } });
  };
  // The request that the crash cut off is made again.
  const check = () => expect([3, 4]).toContain(job.requests.length);
  expect((await crashTest({ agent, messages: ["do job"], check })).problems).toEqual([]);
}, 60_000);

describe("a handler", () => {
  function billed(tools, agentOptions) {
    const records = [];
    const onUsage = (record) => void records.push(record);
    const world = cluster(
      { fetch: leadModel() },
      { price, tools, ...agentOptions },
      { onUsage, leaseMs: 1_000, allow: ["cost"], onError() {} },
    );
    const jobs = () => world.store.readJobs("");
    async function dieInRequest() {
      const dying = world.process({ onFinish() {} });
      await dying.say("do job");
      const noted = async () => (await jobs()).map(({ data }) => JSON.parse(data).value.usage);
      await poll(async () => (await noted()).some((usage) => usage?.outputTokens >= 90)).toBe(true);
      dying.link.isDown = true;
    }
    return {
      ...world,
      records,
      jobs,
      dieInRequest,
      ofTasks: () => world.finished.filter(({ taskId }) => taskId),
      ofSubagents: () => records.filter(({ purpose }) => purpose === "subagent"),
    };
  }

  test("tells `onFinish` of each run of a task that asked a model", async () => {
    const tools = {
      job: worker(1, done, { background: true, tool: { needsApproval: true } }),
      plain: simpleTool(done, { background: true }),
    };
    const world = billed(tools, { maxTaskTurns: 0 });
    const { handler, say } = world.process();
    await say("do job:owls plain");
    await poll(() => handler.pending()).toHaveLength(1);
    const [{ toolCallId, taskId }] = await handler.pending();
    await poll(world.ofTasks).toHaveLength(1);
    await handler.thread(world.userId, "t").answer(toolCallId, { approved: true });
    await poll(world.ofTasks).toMatchObject([
      { taskId, threadId: "t", model: "test", result: { status: "paused" } },
      { taskId, result: { status: "complete", text: "Found owls" } },
    ]);
    expect(totalOf(world.finished)).toEqual(totalOf(world.records));
    for (const { runId, usage } of world.finished)
      expect(usage).toMatchObject(totalOf(world.records.filter((one) => one.runId === runId)));
    await poll(world.jobs).toEqual([]);
  });

  test("counts the request of a process that has died, in the task and in `onFinish`", async () => {
    const model = mockModel([turn.hold("x".repeat(400)), turn.text("Found")]);
    const job = subagent({ agent: agentOn(model), description: "", background: true });
    const world = billed({ job });
    await world.dieInRequest();
    const { handler } = world.process();
    await poll(async () => (await handler.sweep(), world.ofTasks())).toHaveLength(1);
    expect(world.ofSubagents()).toHaveLength(2);
    const usage = { ...totalOf(world.ofSubagents()), estimated: true };
    expect(world.ofTasks()).toMatchObject([{ usage }]);
    expect((await world.stored()).tasks).toMatchObject([{ status: "done", usage }]);
  });

  test("holds it against `maxCost`", async () => {
    const model = mockModel([turn.hold("x".repeat(400)), turn.text("Found")]);
    const job = subagent({ agent: agentOn(model), description: "", background: true });
    const world = billed({ job }, { maxCost: 3 });
    await world.dieInRequest();
    const { handler } = world.process();
    await poll(async () => (await handler.sweep(), world.ofTasks())).toMatchObject([
      { usage: { cost: 1 }, result: { status: "error" } },
    ]);
    expect(model.requests).toHaveLength(1);
  });

  test.each([false, true])(
    "a takeover gives no sub-agent its own `maxCost` anew, though a page sees no cost (background: %s)",
    async (background) => {
      const steps = [];
      const work = ({ step }) => ([2, 3].includes(steps.push(step)) ? never : "done");
      const job = worker(20, work, { maxCost: 5, background });
      const world = cluster(
        { fetch: leadModel() },
        { price, tools: { job } },
        { leaseMs: 400, onError() {} },
      );
      let living = world.process();
      await living.send("do job");
      for (const count of [2, 3]) {
        await poll(async () => (await living.handler.sweep(), steps)).toHaveLength(count);
        living.link.isDown = true;
        expect(JSON.stringify(await world.stored())).not.toContain('"cost"');
        living = world.process();
      }
      const stored = async () => (
        await living.handler.sweep(),
        JSON.stringify(await world.stored())
      );
      await poll(stored).toContain("max-cost");
      expect(job.requests).toHaveLength(5);
    },
  );

  test("a turn that a result began keeps its budget through a takeover", async () => {
    let count = 0;
    const work = simpleTool(() => (++count === 1 ? never : count));
    const job = simpleTool((_, { defer }) => defer());
    const model = mockModel(({ body }) => {
      if (body.messages.length === 1) return turn.toolCall("job");
      const isWoken = resultsIn({ body }).length > 0;
      return isWoken ? turn.toolCall("work", { count }) : turn.text("Under way.");
    });
    const world = cluster(
      { fetch: model },
      { price, maxCost: 5, tools: { job, work } },
      { leaseMs: 1_000, onError() {} },
    );
    const dying = world.process();
    await dying.say("Go");
    const [{ id }] = (await world.stored()).tasks;
    await dying.handler.thread(world.userId, "t").answer(id, { output: "late" });
    await poll(() => count).toBe(1);
    dying.link.isDown = true;
    const { handler } = world.process();
    const statuses = () => world.finished.map(({ result }) => result.status);
    await poll(async () => (await handler.sweep(), statuses())).toContain("max-cost");
    expect(model.requests).toHaveLength(5);
  });

  test("tells of a task whose process died and whose thread was then deleted", async () => {
    const world = billed({ job: held() });
    await world.dieInRequest();
    await world.threads.delete("t");
    const { handler } = world.process();
    await poll(async () => (await handler.sweep(), world.ofTasks())).toMatchObject([
      { usage: { cost: 1, estimated: true }, result: { status: "aborted" } },
    ]);
    expect(new Set(world.ofSubagents().map(({ id }) => id)).size).toBe(1);
  });

  test("bills a request exactly that ended while the store was down", async () => {
    const [asked, answer] = [deferred(), deferred()];
    const model = mockModel(
      async () => (asked.resolve(), await answer.promise, turn.text("Found")),
    );
    const job = subagent({ agent: agentOn(model), description: "", background: true });
    const world = billed({ job });
    const { handler, link, say } = world.process();
    await say("do job");
    await asked.promise;
    link.isDown = true;
    answer.resolve();
    // The note of the request is due, as that of a dead process would be.
    await poll(() => world.store.claimJobs(["usage"], 1, 0)).toHaveLength(1);
    await handler.sweep().catch(() => {});
    link.isDown = false;
    await handler.sweep();
    await poll(world.ofTasks).toHaveLength(1);
    expect(world.ofSubagents().map(({ usage }) => usage)).toEqual([
      { inputTokens: 10, outputTokens: 5, cost: 1 },
    ]);
  });

  test("tells of a task again if its process died in `onFinish`", async () => {
    const world = billed({ job: worker(1, done, { background: true }) }, { maxTaskTurns: 0 });
    const told = deferred();
    const dying = world.process({ onFinish: (run) => run.taskId && (told.resolve(run), never) });
    await dying.say("do job");
    const run = await told.promise;
    dying.link.isDown = true;
    const { handler } = world.process();
    await poll(async () => (await handler.sweep(), world.ofTasks())).toEqual([run]);
  });
});

describe("a factory that gives the remaining credit as `maxCost`", () => {
  function onCredit(credit, model, tools, agentOptions) {
    const account = { credit };
    // A store may deliver a record twice.
    const billedIds = new Set();
    function onUsage({ id, usage }) {
      if (!billedIds.has(id)) account.credit -= usage.cost;
      billedIds.add(id);
    }
    const world = cluster(
      { fetch: model },
      {
        price,
        tools,
        ...agentOptions,
        get maxCost() {
          return account.credit;
        },
      },
      { onUsage, leaseMs: 1_000, onError() {} },
    );
    const turns = () => world.finished.filter(({ taskId }) => !taskId);
    return { ...world, account, statuses: () => turns().map(({ result }) => result.status) };
  }

  /** Begins a job, and once that has a result, works for as long as it may. */
  function tireless() {
    const model = mockModel(({ body }) => {
      if (body.messages.length === 1) return turn.toolCall("job");
      if (resultsIn({ body }).length === 0) return turn.text("Under way.");
      return turn.toolCall("work", { at: body.messages.length });
    });
    return { model, tools: { job: simpleTool((_, { defer }) => defer()), work: simpleTool(done) } };
  }

  async function answer(world, { handler }) {
    const { id } = (await world.stored()).tasks.at(-1);
    await handler.thread(world.userId, "t").answer(id, { output: "late" });
  }

  test.each([
    ["what is left", 3, 5],
    ["a larger limit after a top-up", 8, 8],
  ])("lets a result's turn spend %s", async (_, credit, requestCount) => {
    const { model, tools } = tireless();
    const world = onCredit(5, model, tools);
    const page = world.process();
    await page.say("Go");
    expect(world.account.credit).toBe(3);
    world.account.credit = credit;
    await answer(world, page);
    await poll(world.statuses).toEqual(["complete", "max-cost"]);
    expect(model.requests).toHaveLength(requestCount);
  });

  test("lifts the limit by giving none", async () => {
    const world = onCredit(2, leadModel(), { job: tireless().tools.job });
    const page = world.process();
    await page.say("do job");
    world.account.credit = undefined;
    await answer(world, page);
    await poll(world.statuses).toEqual(["complete", "complete"]);
  });

  test("hands the first limit down a chain of turns, and to no page", async () => {
    const model = mockModel(({ body: { messages } }) =>
      messages.at(-1).content.includes("has begun")
        ? turn.text("Under way.")
        : turn.toolCall("job", { at: messages.length }),
    );
    const world = onCredit(6.0625, model, { job: tireless().tools.job });
    const page = world.process();
    const seen = [await page.say("Go")];
    for (const count of [2, 3, 4]) {
      await poll(async () => (await world.stored()).tasks.at(-1).status).toBe("waiting");
      await answer(world, page);
      await poll(world.statuses).toHaveLength(count);
    }
    expect(world.statuses()).toEqual(["complete", "complete", "complete", "max-cost"]);
    expect(model.requests).toHaveLength(7);
    expect(JSON.stringify([seen, await world.stored()])).not.toContain(".0625");
  });

  test("lets a task spend what is left after a pause", async () => {
    const needsApproval = ({ step }) => step === 3;
    const job = worker(20, done, { background: true, tool: { needsApproval } });
    const world = onCredit(9, leadModel(), { job }, { maxTaskTurns: 0 });
    await world.process().say("do job");
    const { handler } = world.process();
    await poll(() => handler.pending()).toHaveLength(1);
    await poll(() => world.account.credit).toBe(3);
    const [{ toolCallId }] = await handler.pending();
    await handler.thread(world.userId, "t").answer(toolCallId, { approved: true });
    await poll(async () => (await world.stored()).tasks).toMatchObject([{ status: "failed" }]);
    expect(job.requests).toHaveLength(7);
  });

  test("lets a task spend what is left after a crash", async () => {
    const steps = [];
    const work = ({ step }) => (steps.push(step) === 4 ? never : "done");
    const job = worker(20, work, { background: true });
    const world = onCredit(9, leadModel(), { job }, { maxTaskTurns: 0 });
    const dying = world.process();
    await dying.say("do job");
    await poll(() => [steps.length, world.account.credit]).toEqual([4, 3]);
    dying.link.isDown = true;
    const { handler } = world.process();
    const tasks = async () => (await handler.sweep(), (await world.stored()).tasks);
    await poll(tasks).toMatchObject([{ status: "failed" }]);
    expect(job.requests).toHaveLength(7);
  });
});
