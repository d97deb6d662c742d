// A background sub-agent outlasts its provider's outage, and keeps the steps that were paid for.

import { memoryStore } from "millrace/server";
import { mockModel, turn } from "millrace/testing";
import { subagent } from "millrace/tools";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { agentOn, deferred, simpleTool } from "../support/agent.js";
import { inPage, onServer, setUp } from "./homes.js";
import { lastText, leadModel, poll, statusesOf } from "./support.js";

const retry = { maxRetries: 1, initialDelayMs: 1 };

/** Makes three calls and then reports. Its provider refuses the step `at` until the outage is ended. */
function researcher({ at = 2, status = 503, headers, background = true, ...options } = {}) {
  const state = { isDown: true, steps: [], refusals: 0 };
  const model = mockModel(({ body: { messages } }) => {
    const step = messages.filter(({ role }) => role === "tool").length;
    if (step === at && state.isDown) return (state.refusals++, turn.error(status, { headers }));
    return step < 3 ? turn.toolCall("work", { step }) : turn.text("Found owls");
  });
  const tools = { work: simpleTool(({ step }) => state.steps.push(step)) };
  const agent = agentOn(model, { tools, retry, ...options });
  const job = subagent({ agent, description: "", background });
  return Object.assign(state, { job, requests: model.requests });
}

describe.each([
  ["in a page", inPage],
  ["on a server", onServer],
])("%s", (_, home) => {
  async function started(options) {
    const child = researcher(options);
    const played = await setUp(home, { job: child.job });
    await played.chat.sendMessage("do job");
    const rests = () =>
      poll(played.task).toMatchObject({ status: "queued", retryAt: expect.any(Number) });
    const swept = (read) => poll(async () => (await played.handler?.sweep(), read()));
    return { ...played, child, rests, swept };
  }

  test("it rests, and then goes on from its last step", async () => {
    const { chat, task, child, rests, swept, results } = await started();
    await rests();
    await chat.sendMessage("Hello");
    expect(results()).toEqual([]);
    child.isDown = false;
    await swept(() => lastText(chat)).toMatch(/^Read: .*\nFound owls$/);
    expect(child.steps).toEqual([0, 1, 2]);
    expect(child.requests.length - child.refusals).toBe(4);
    expect(task()).toMatchObject({ status: "done", subagent: { status: "complete" } });
    expect(task()).not.toHaveProperty("retryAt");
  });

  test("its steps from before the rest count toward its `maxSteps`", async () => {
    const [calm, rested] = [
      await started({ maxSteps: 2, at: -1 }),
      await started({ maxSteps: 2, at: 1 }),
    ];
    await rested.rests();
    rested.child.isDown = false;
    for (const { swept, task, child } of [calm, rested]) {
      await swept(task).toMatchObject({ status: "failed", subagent: { status: "max-steps" } });
      expect(child.steps).toEqual([0, 1]);
    }
  });

  test("it keeps its place, so the task behind it does not begin only to fail", async () => {
    const child = researcher();
    const { chat, task, handler } = await setUp(home, { job: child.job }, { maxRunningTasks: 1 });
    await chat.sendMessage("do job:owls job:bats");
    await poll(task).toMatchObject({ status: "queued", retryAt: expect.any(Number) });
    await chat.sendMessage("Hello");
    child.isDown = false;
    await poll(async () => (await handler?.sweep(), statusesOf(chat))).toEqual(["done", "done"]);
    expect(child.steps).toEqual([0, 1, 2, 0, 1, 2]);
  });

  test("one that works for it rests too, once the tool beside it has ended", async () => {
    const child = researcher({ background: false });
    const gate = deferred();
    const slow = vi.fn(() => gate.promise);
    const calls = [{ name: "job", input: { task: "owls" } }, { name: "slow" }];
    const model = mockModel(({ body: { messages } }) => {
      const results = messages.filter(({ role }) => role === "tool").map(({ content }) => content);
      return results.length > 0 ? turn.text(results.join(" and ")) : turn.toolCalls(calls);
    });
    const agent = agentOn(model, { tools: { job: child.job, slow: simpleTool(slow) } });
    const job = subagent({ agent, description: "", background: true });
    const { chat, task, handler } = await setUp(home, { job });
    await chat.sendMessage("do job");
    await poll(() => child.refusals).toBe(2);
    await chat.sendMessage("Hello");
    expect(task().status).toBe("running");
    gate.resolve("bats");
    await poll(task).toMatchObject({ status: "queued", retryAt: expect.any(Number) });
    child.isDown = false;
    await poll(async () => (await handler?.sweep(), lastText(chat))).toMatch(
      /Found owls and bats$/,
    );
    expect([child.steps, slow.mock.calls.length]).toEqual([[0, 1, 2], 1]);
  });

  test("it rests for as long as its provider asks", async () => {
    const before = Date.now();
    const { task, rests } = await started({ status: 429, headers: { "retry-after": "600" } });
    await rests();
    expect(task().retryAt).toBeGreaterThanOrEqual(before + 600_000);
  });

  test("it waits out a rate limit at its first step too", async () => {
    const { chat, child, rests, swept } = await started({ at: 0, status: 429 });
    await rests();
    child.isDown = false;
    await swept(() => lastText(chat)).toMatch(/Found owls$/);
  });

  test("it can be cancelled while it rests", async () => {
    const { chat, task, rests } = await started();
    await rests();
    await chat.cancelTask(task().id);
    await poll(task).toMatchObject({ status: "cancelled", subagent: { status: "aborted" } });
  });

  test.each([
    ["it has finished no step", { at: 0 }],
    ["the provider will never take the request", { status: 400 }],
    ["its agent has `retry: false`", { retry: false }],
  ])("it fails at once if %s", async (_, options) => {
    const { task, chat } = await started(options);
    await poll(() => lastText(chat)).toMatch(/failed.*did not finish/);
    expect(task().status).toBe("failed");
  });

  test("one in the foreground fails, since a person waits for it", async () => {
    const { chat, requests } = await started({ background: false });
    expect(requests.at(-1).body.messages.at(-1).content).toContain("did not finish");
    expect(chat.getState().tasks).toEqual([]);
  });
});

test("the factory can tell work that goes on from a person's message", async () => {
  const child = researcher();
  const agent = agentOn(leadModel(), { tools: { job: child.job } });
  const asked = [];
  const { open, handler } = onServer((_, user, { isFollowUp }) => (asked.push(isFollowUp), agent));
  const chat = await open();
  await chat.sendMessage("do job");
  await poll(() => chat.getState().tasks[0]?.retryAt).toBeDefined();
  child.isDown = false;
  await poll(async () => (await handler.sweep(), lastText(chat))).toMatch(/Found owls$/);
  await poll(() => chat.getState().status).toBe("ready");
  expect(asked.filter((isFollowUp) => !isFollowUp)).toHaveLength(1);
  expect(asked.at(-1)).toBe(true);

  await chat.regenerate();
  expect(asked.at(-1)).toBeUndefined();
});

test("a `beforeStep` that throws ends a background sub-agent before its next request", async () => {
  function beforeStep() {
    if (child.requests.length === 2) throw new Error("The credit is used up.");
  }
  const child = researcher({ at: -1, hooks: { beforeStep } });
  const { chat, task } = await setUp(onServer, { job: child.job });
  await chat.sendMessage("do job");
  await poll(() => task()?.status).toBe("failed");
  expect(child.requests).toHaveLength(2);
});

test("rests double, and an outage that outlasts them fails the task", async () => {
  let now = Date.now();
  const clock = vi.spyOn(Date, "now").mockImplementation(() => now);
  onTestFinished(() => clock.mockRestore());
  const child = researcher();
  const errors = [];
  const onError = ({ status }) => void errors.push(status);
  const home = (agent) => onServer(agent, { store: memoryStore(), onError });
  const { chat, task, handler } = await setUp(home, { job: child.job });
  await chat.sendMessage("do job");
  for (let count = 0; count < 15; count++) {
    const retryAt = async () => (await handler.sweep(), task().retryAt ?? 0);
    await poll(retryAt).toBeGreaterThanOrEqual(now + 1_000 * 2 ** count);
    // A visit of its user's is no reason to try sooner.
    if (count === 0) await chat.sendMessage("Hello");
    expect(child.refusals).toBe(2 * (count + 1));
    now = task().retryAt;
  }
  await poll(async () => (await handler.sweep(), task().status)).toBe("failed");
  expect(errors.filter((status) => status === 503)).toHaveLength(15);
  expect(child.steps).toEqual([0, 1]);
});
