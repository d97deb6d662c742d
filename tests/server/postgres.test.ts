// Server processes on a real PostgreSQL, which are killed and paused, as is the database.

import { fork } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { checkStore, postgresStore, threadsOf } from "millrace/server";
import pg from "pg";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { startPostgres } from "../../scripts/lib/postgres.mjs";
import { callsOf, deferred, delta, finish, record, streaming } from "../support/agent.js";
import { serve } from "../support/server.js";
import { approving, pageOf, sending, textsOf } from "./support.js";

const LEASE_MS = 2_000;
/** Where a run can be when its process fails, in order. */
const POINTS = [
  "ask-1",
  "stream-1",
  "before-look",
  "look",
  "after-look",
  "ask-2",
  "stream-2",
  "finish-paused",
  "before-pay",
  "pay",
  "after-pay",
  "ask-3",
  "stream-3",
  "finish-complete",
];
const until = (condition) => vi.waitUntil(condition, { timeout: 60_000, interval: 20 });

let database, pool, store, world;
/** By user: the points that processes have reached, and the one at which the first to come waits. */
const stories = new Map();

beforeAll(async () => {
  database = await startPostgres();
  store = postgresStore((pool = new pg.Pool({ connectionString: database.url })));
  world = await serve(play);
}, 600_000);
afterAll(async () => {
  await Promise.all([world?.close(), pool?.end()]);
  await database?.close();
});

async function play(request) {
  const [, userId, pid, point] = new URL(request.url).pathname.split("/");
  const story = stories.get(userId);
  const body = JSON.parse((await request.text()) || "{}");
  async function reach(name) {
    story.log.push({ name, pid: Number(pid), ...(name.startsWith("finish") && body) });
    if (name !== story.point || story.isHeld) return;
    story.isHeld = true;
    await story.gate.promise;
  }
  if (point !== "chat") return (await reach(point), new Response());
  const step = body.messages.filter(({ role }) => role === "tool").length + 1;
  await reach(`ask-${step}`);
  if (story.model) return story.model(step);
  const name = ["look", "pay"][step - 1];
  const call = { index: 0, id: name, type: "function", function: { name, arguments: "{}" } };
  const end =
    (name ? delta({ tool_calls: [call] }) : "") +
    record({ choices: [], usage: { prompt_tokens: 100, completion_tokens: 10 } }) +
    finish(name ? "tool_calls" : "stop");
  return streaming(() => [
    delta({ content: `Step ${step}. ` }),
    reach(`stream-${step}`).then(() => end),
  ])();
}

async function startProcess(leaseMs = LEASE_MS) {
  const script = fileURLToPath(new URL("process.mjs", import.meta.url));
  const child = fork(script, [database.url, world.url, `${leaseMs}`], { execArgv: [] });
  onTestFinished(() => void child.kill("SIGKILL"));
  const [url] = await once(child, "message");
  return { child, url };
}

function newStory(point) {
  const story = { point, userId: randomUUID(), log: [], gate: deferred(), command: sending("Go") };
  stories.set(story.userId, story);
  const count = (name) => story.log.filter((entry) => entry.name === name).length;
  return Object.assign(story, { count, stored: () => threadsOf(store, story.userId).read("t") });
}

/** As a page does after a lost connection: posts the turn again, then the approval. */
async function converse(url, { userId, command }) {
  const page = pageOf(url, userId);
  const readers = [await (await page.stream(command)).done];
  readers.push(await (await page.stream(approving(command.replyId, "pay"))).done);
  return readers;
}

async function expectFinished(story) {
  const { point, log, count } = story;
  const thread = await story.stored();
  expect(textsOf(thread), point).toEqual(["Go", "Step 1. Step 2. Step 3. "]);
  expect(thread.messages[1].status, point).toBe("complete");
  expect(callsOf(thread)[0].output, point).toBe("look done");
  expect(count("pay"), point).toBeLessThanOrEqual(1);
  // Each run is billed under one id, and together they cover the three steps that were finished.
  const bills = new Map(log.filter(({ runId }) => runId).map(({ runId, usage }) => [runId, usage]));
  expect(bills.size, point).toBe(2);
  const billed = [...bills.values()].reduce((sum, usage) => sum + usage.outputTokens, 0);
  expect(billed, point).toBeGreaterThanOrEqual(30);
  expect(billed, point).toBeLessThan(40);
  return thread;
}

test("several processes create the tables at once, and the store keeps the contract", async () => {
  const pools = Array.from({ length: 8 }, () => new pg.Pool({ connectionString: database.url }));
  onTestFinished(() => Promise.all(pools.map((one) => one.end())));
  await Promise.all(pools.map((one) => postgresStore(one).list("u", 1)));
  expect((await pool.query("SELECT version FROM millrace_migrations")).rows).toEqual([
    { version: 1 },
    { version: 2 },
  ]);
  await checkStore(store);
});

test("a pool whose connections have gone silent, as at a failover, gets new ones", async () => {
  const failing = new pg.Pool({ connectionString: database.url, max: 3 });
  const connections = [];
  failing.on("connect", ({ connection }) => connections.push(connection.stream));
  onTestFinished(() => failing.end());
  const own = postgresStore(failing);
  const round = async () =>
    (await Promise.allSettled([1, 2, 3].map(() => own.list("u", 1)))).map(({ status }) => status);
  await round();
  for (const socket of connections) socket.pause();
  expect(await round()).toEqual(["rejected", "rejected", "rejected"]);
  expect(await round()).toEqual(["fulfilled", "fulfilled", "fulfilled"]);
}, 60_000);

test.each(["SIGKILL", "SIGSTOP"])(
  "after %s at each point of a run, another process finishes it",
  { timeout: 180_000 },
  async (signal) => {
    const [first, second] = await Promise.all([startProcess(), startProcess(60_000)]);
    const all = POINTS.map(newStory);
    const cutOff = all.map((story) => converse(first.url, story).catch(() => {}));
    await until(() => all.every(({ isHeld }) => isHeld));
    first.child.kill(signal);
    await Promise.all(all.map((story) => converse(second.url, story)));

    const threads = await Promise.all(all.map(expectFinished));
    for (const [index, { point, count }] of all.entries()) {
      const isUnknown = point.endsWith("pay");
      const expected = isUnknown
        ? { errorText: expect.stringContaining("outcome is unknown") }
        : { output: "pay done" };
      expect(callsOf(threads[index])[1], point).toMatchObject(expected);
      expect(count("pay"), point).toBe(point === "before-pay" ? 0 : 1);
      expect(count("look"), point).toBe(point === "look" || point === "after-look" ? 2 : 1);
      for (const step of [1, 2, 3])
        expect(count(`ask-${step}`), point).toBe(point.endsWith(`-${step}`) ? 2 : 1);
    }

    first.child.kill("SIGCONT");
    for (const { gate } of all) gate.resolve();
    await Promise.all(cutOff);
    if (signal === "SIGSTOP") await converse(first.url, newStory());
    expect(await Promise.all(all.map(expectFinished))).toEqual(threads);
  },
);

test(
  "with the database restarted at each point of a run, everything goes on",
  { timeout: 180_000 },
  async () => {
    const [first, second] = await Promise.all([startProcess(60_000), startProcess(60_000)]);
    const all = POINTS.map(newStory);
    const begun = all.map((story) => converse(first.url, story).catch(() => {}));
    await until(() => all.every(({ isHeld }) => isHeld));
    await database.stop();
    for (const { gate } of all) gate.resolve();

    const late = newStory();
    expect((await pageOf(second.url, late.userId).post(late.command)).status).toBe(503);
    expect(late.log).toEqual([]);
    await until(() => all.find(({ point }) => point === "look").count("after-look"));
    expect(all.find(({ point }) => point === "stream-1").count("before-look")).toBe(0);
    await database.start();

    await Promise.all(begun);
    await Promise.all([...all, late].map((story) => converse(second.url, story)));
    for (const story of [...all, late]) {
      await expectFinished(story);
      expect(
        story.log.map(({ name }) => name),
        story.point,
      ).toEqual(POINTS);
    }
  },
);

test(
  "a run of 40 steps finishes with no page open, while its processes are killed again and again",
  { timeout: 180_000 },
  async () => {
    const story = newStory();
    let current = await startProcess(500);
    const killedAt = new Set();
    story.model = (step) => {
      if (step % 5 === 0 && !killedAt.has(step)) {
        killedAt.add(step);
        // Before the step is stored, or around its tool.
        setTimeout(
          async () => (current.child.kill("SIGKILL"), (current = await startProcess(500))),
          step % 10 ? 0 : step / 2,
        );
      }
      const call = {
        index: 0,
        id: `work-${step}`,
        type: "function",
        function: { name: "work", arguments: "{}" },
      };
      const body =
        step > 40
          ? delta({ content: "Done" }) + finish()
          : delta({ tool_calls: [call] }) + finish("tool_calls");
      return streaming(() => [body])();
    };
    await (await pageOf(current.url, story.userId).stream(story.command)).cancel();
    await vi.waitUntil(() => story.count("finish-complete"), { timeout: 170_000 });

    const thread = await story.stored();
    expect([textsOf(thread), callsOf(thread).length, killedAt.size]).toEqual([
      ["Go", "Done"],
      40,
      8,
    ]);
    const ran = story.log.filter(({ name }) => name.startsWith("work-"));
    expect(new Set(ran.map(({ name }) => name)).size).toBe(ran.length);
    expect(new Set(ran.map(({ pid }) => pid)).size).toBeGreaterThan(4);
  },
);
