import { createChat } from "millrace";
import { memoryStorage } from "millrace/storage";
import { crashTest, mockModel, turn } from "millrace/testing";
import { plan, subagent } from "millrace/tools";
import { expect, onTestFinished, test } from "vitest";
import { cluster } from "../server/support.js";
import { agentOn, failure, never, simpleTool } from "../support/agent.js";
import { leadModel, poll, textOf, worker } from "./support.js";

const answer = ({ kind }) => (kind === "approval" ? { approved: true } : { output: "late" });
const done = () => "done";
const noneRunning = ({ subagents }) =>
  expect(Object.values(subagents).map(({ status }) => status)).not.toContain("running");

test.each([
  ["a sub-agent", { job: worker(3, done) }],
  ["a sub-agent that asks", { job: worker(2, done, { tool: { needsApproval: true } }) }],
  ["a background sub-agent", { job: worker(3, done, { background: true }) }],
  [
    "a background sub-agent that asks",
    { job: worker(2, done, { background: true, tool: { needsApproval: true } }) },
  ],
  ["a sub-agent whose tool defers", { job: worker(2, (_, { defer }) => defer()) }],
  ["a background tool", { job: simpleTool(done, { background: true }) }],
  ["a deferred call", { job: simpleTool((_, { defer }) => defer()) }],
  ["a call with an approver", { job: simpleTool(done, { approver: "supervisor" }) }],
])(
  "%s survives a crash at every checkpoint",
  async (_, tools) => {
    const agent = () => agentOn(leadModel(), { tools });
    const report = await crashTest({
      agent,
      messages: ["do job:a job:b", "Thanks"],
      answer,
      check: noneRunning,
    });
    expect(report.problems).toEqual([]);
    expect(report.checkpoints).toBeGreaterThan(6);
  },
  60_000,
);

test("a sub-agent asks its model again only for the step that was cut", async () => {
  let job;
  const agent = () => agentOn(leadModel(), { tools: { job: (job = worker(5, done)) } });
  const check = () => expect([6, 7]).toContain(job.requests.length);
  expect((await crashTest({ agent, messages: ["do job"], check })).problems).toEqual([]);
});

test("a plan survives a crash at every checkpoint: its feedback, its approval and its mode", async () => {
  const model = mockModel(({ body: { messages, tools } }) => {
    const read = JSON.stringify(messages);
    if (tools.some((tool) => tool.function.name === "build"))
      return read.includes('"build"') ? turn.text("Built") : turn.toolCall("build");
    return turn.toolCall("submit", { plan: read.includes("Shorter") ? "Short" : "Long" });
  });
  const modes = {
    plan: { tools: { submit: plan({ mode: "act" }) } },
    act: { tools: { build: simpleTool(done) } },
  };
  const report = await crashTest({
    agent: agentOn(model, { modes }),
    messages: ["Build a shed"],
    answer: ({ input }) =>
      input.plan === "Long" ? { approved: false, reason: "Shorter" } : { approved: true },
    check: ({ mode, messages }) =>
      expect([mode, textOf(messages.at(-1))]).toEqual(["act", "Built"]),
  });
  expect(report.problems).toEqual([]);
  expect(report.checkpoints).toBeGreaterThan(6);
}, 60_000);

test("a goal survives a crash at every checkpoint, and no round is counted twice", async () => {
  const work = mockModel(({ body: { messages } }) => {
    const read = JSON.stringify(messages);
    if (!read.includes("No crust")) return turn.text("Filled");
    return messages.at(-1).role === "tool" ? turn.text("Crusted") : turn.toolCall("bake");
  });
  const judge = mockModel(({ body }) => {
    const isDone = JSON.stringify(body.messages).includes("Crusted");
    const verdict = { decision: isDone ? "done" : "continue", reason: isDone ? "OK" : "No crust" };
    return turn.text(JSON.stringify(verdict));
  });
  const goals = { model: { model: "judge", fetch: judge } };
  const report = await crashTest({
    agent: agentOn(work, { goals, tools: { bake: simpleTool(done) } }),
    goal: "Bake a tart",
    messages: ["Begin"],
    check: ({ goal, messages }) => {
      expect(goal).toMatchObject({ status: "done", iteration: 2, judging: false });
      expect(goal.verdicts).toHaveLength(2);
      expect(textOf(messages.at(-1))).toBe("FilledCrusted");
    },
  });
  expect(report.problems).toEqual([]);
  expect(report.checkpoints).toBeGreaterThan(6);
}, 60_000);

test("a corrected approval never runs as the model wrote it, wherever the crash is", async () => {
  const inputs = [];
  const job = simpleTool((input) => inputs.push(input), { needsApproval: true });
  const { problems } = await crashTest({
    agent: agentOn(leadModel(), { tools: { job } }),
    messages: ["do job:all"],
    answer: () => ({ approved: true, input: { task: "half" } }),
  });
  expect([problems, [...new Set(inputs.map(({ task }) => task))]]).toEqual([[], ["half"]]);
}, 60_000);

test("a result that overflows the window is cut, wherever the crash is", async () => {
  const message = "tokens in request more than max tokens allowed";
  const model = mockModel(({ body: { messages } }) => {
    if (JSON.stringify(messages).length > 60_000) return turn.error(400, { message });
    return messages.at(-1).role === "tool" ? turn.text("Read") : turn.toolCall("read");
  });
  const agent = () => agentOn(model, { tools: { read: simpleTool(() => "word ".repeat(20_000)) } });
  expect((await crashTest({ agent, messages: ["Read it"] })).problems).toEqual([]);
}, 60_000);

test("a model that repeats itself is stopped, wherever the crash is", async () => {
  const model = mockModel(() => turn.toolCall("look"));
  const { problems } = await crashTest({
    agent: agentOn(model, { tools: { look: simpleTool(done, { idempotent: true }) } }),
    messages: ["Look"],
    check: ({ messages }) => expect(messages.at(-1).metadata.millrace.reason).toBe("repeating"),
  });
  expect(problems).toEqual([]);
}, 60_000);

test("`crashTest` reports a model that repeats a call whose outcome is unknown", async () => {
  const model = mockModel(({ body }) =>
    body.messages.at(-1).content === "done" ? turn.text("Paid") : turn.toolCall("pay", { sum: 5 }),
  );
  const agent = agentOn(model, { tools: { pay: simpleTool(done) } });
  const { problems } = await crashTest({ agent, messages: ["Pay"] });
  expect(problems).toMatchObject([
    { kind: "ran-twice", message: 'pay({"sum":5}) ran 2 times, and 1 without a crash.' },
  ]);
});

test("`crashTest` reports a lost reply, a failed check and a scenario that hangs", async () => {
  const scripted = await crashTest({
    agent: () => agentOn(mockModel([turn.text("Once")])),
    messages: ["Hi"],
  });
  expect(scripted.problems).toContainEqual(expect.objectContaining({ kind: "lost" }));
  const checked = await crashTest({
    agent: agentOn(leadModel()),
    messages: ["Hi"],
    check: () => expect.fail("No"),
  });
  expect(checked.problems).toHaveLength(checked.checkpoints + 1);
  const hung = await crashTest({
    agent: agentOn(mockModel([turn.hold()])),
    messages: ["Hi"],
    timeoutMs: 50,
  });
  expect(hung.problems).toMatchObject([{ checkpoint: 0, kind: "lost" }]);
  expect((await failure(crashTest({ agent: agentOn(leadModel()) }))).message).toContain("messages");
});

test("a chat that is disposed of leaves its task to the next", async () => {
  const steps = [];
  const job = worker(3, ({ step }) => (steps.push(step) === 2 ? never : "done"), {
    background: true,
  });
  const options = { agent: agentOn(leadModel(), { tools: { job } }), storage: memoryStorage() };
  const first = createChat(options);
  await first.sendMessage("do job:owls");
  await poll(() => steps).toEqual([0, 1]);
  first.dispose();
  const second = createChat(options);
  onTestFinished(second.dispose);
  await second.settled();
  await poll(() => textOf(second.getState().messages.at(-1))).toMatch(/Found owls$/);
  expect(steps).toEqual([0, 1, 2]);
});

test.each([false, true])(
  "another process goes on with a sub-agent (background: %s)",
  async (background) => {
    const steps = [];
    const job = worker(4, ({ step }) => (steps.push(step) === 3 ? never : "done"), { background });
    const { process, stored } = cluster(
      { fetch: leadModel() },
      { tools: { job } },
      { leaseMs: 400, onError() {} },
    );
    const first = process();
    await first.send("do job:owls");
    await poll(() => steps).toEqual([0, 1, 2]);
    first.link.isDown = true;
    process();
    await poll(async () => JSON.stringify((await stored()).messages)).toContain("Found owls");
    expect([steps, job.requests.length]).toEqual([[0, 1, 2, 3], 5]);
  },
);

test("a sub-agent whose process dies in its first reply is not left running", async () => {
  const model = mockModel([turn.hold("Looking"), turn.text("Found owls")]);
  const job = subagent({ agent: agentOn(model), description: "" });
  const { process, stored, finished } = cluster(
    { fetch: leadModel() },
    { tools: { job } },
    { leaseMs: 1_000, onError() {} },
  );
  const first = process({ onFinish() {} });
  const { events } = await first.send("do job");
  await poll(() => JSON.stringify(events)).toContain("Look");
  first.link.isDown = true;
  process();
  await poll(() => finished).toMatchObject([{ result: { status: "complete" } }]);
  const call = (await stored()).messages[1].parts.find(({ type }) => type === "tool-job");
  expect(call.toolMetadata.millrace.subagent.status).toBe("complete");
  expect(call.output).toBe("Found owls");
});

test("a process that closes hands its task over at once", async () => {
  let isHeld = true;
  const model = mockModel(() => (isHeld ? turn.hold() : turn.text("Found owls")));
  const job = subagent({ agent: agentOn(model), description: "", background: true });
  const { process, stored } = cluster(
    { fetch: leadModel() },
    { tools: { job } },
    { leaseMs: 600_000 },
  );
  const first = process();
  await first.say("do job");
  await poll(() => model.requests).toHaveLength(1);
  await first.handler.close();
  isHeld = false;
  await process().handler.sweep();
  await poll(async () => textOf((await stored()).messages.at(-1))).toMatch(/Found owls$/);
});
