// What a task does, which must be the same in a page and on a server.

import { createChat, ToolError } from "millrace";
import { memoryStore } from "millrace/server";
import { mockModel, turn } from "millrace/testing";
import { subagent } from "millrace/tools";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { agentOn, deferred, DIALECTS, failure, never, sent, simpleTool } from "../support/agent.js";
import { inPage, onServer, opened, setUp } from "./homes.js";
import { lastText, leadModel, poll, resultsIn, statusesOf, textOf, worker } from "./support.js";

const SUPERVISOR = { id: "s1", role: "supervisor" };

const background = (execute, options) => simpleTool(execute, { background: true, ...options });
const deferring = (options) => simpleTool((_, { defer }) => defer(), options);

describe.each([
  ["in a page", inPage],
  ["on a server", onServer],
])("%s", (_, home) => {
  test("the user chats while a sub-agent works, and its result begins one turn", async () => {
    const gate = deferred();
    const research = worker(2, () => gate.promise, { background: true });
    const { chat, task, results } = await setUp(home, { research });
    await chat.sendMessage("do research:owls");
    await poll(() => task()?.subagent?.tools.length).toBe(1);
    await chat.sendMessage("Hello");
    await chat.stop();
    expect([lastText(chat), task().status, task().toolName]).toEqual([
      "Echo: Hello",
      "running",
      "research",
    ]);

    gate.resolve();
    await poll(() => lastText(chat)).toMatch(/^Read: .*\nFound owls$/);
    await chat.sendMessage("Thanks");
    expect(results()).toHaveLength(1);
    expect(task()).toMatchObject({
      status: "done",
      output: "Found owls",
      usage: { outputTokens: 15 },
    });
    expect(chat.getState().subagents[task().id].status).toBe("complete");
    expect(chat.getState().messages).toHaveLength(7);
  });

  test("a result joins a live run at its next step", async () => {
    const [job, step] = [deferred(), deferred()];
    const tools = { job: background(() => job.promise), slow: simpleTool(() => step.promise) };
    const { chat, results } = await setUp(home, tools);
    const sending = chat.sendMessage("do job slow");
    await poll(() => statusesOf(chat)).toEqual(["running"]);
    job.resolve("42");
    await poll(() => statusesOf(chat)).toEqual(["done"]);
    step.resolve();
    await sending;
    await chat.settled();
    expect(results()).toEqual([expect.stringContaining("42")]);
    expect(chat.getState().messages).toHaveLength(2);
  });

  test("the model lists, awaits and cancels, and reads each result once", async () => {
    const job = deferred();
    const aborted = vi.fn();
    const stuck = background((_, { signal }) => (signal.addEventListener("abort", aborted), never));
    const { chat, task, requests, results } = await setUp(home, {
      job: background(() => job.promise),
      stuck,
    });
    await chat.sendMessage("do job stuck");
    expect(requests[0].body.tools).toHaveLength(2);
    await poll(() => statusesOf(chat)).toEqual(["running", "running"]);
    await chat.sendMessage("do list_tasks");
    expect(JSON.parse(requests.at(-1).body.messages.at(-1).content)).toMatchObject([
      { toolName: "job" },
      { toolName: "stuck" },
    ]);
    const awaiting = chat.sendMessage(`do await_task:${task().id}`);
    await poll(() => chat.getState().messages.at(-1).parts.at(-1).state).toBe("input-available");
    job.resolve("42");
    await awaiting;
    await chat.sendMessage(`do cancel_task:${task(1).id}`);
    await poll(() => aborted).toHaveBeenCalled();
    expect(results()).toEqual([
      expect.stringContaining("42"),
      expect.stringContaining("was cancelled"),
    ]);
    expect(chat.getState().messages).toHaveLength(8);
  });

  test("the user's cancellation begins no turn, and the model hears of it with the next", async () => {
    const { chat, task, requests, results } = await setUp(home, { job: deferring() });
    await chat.sendMessage("do job");
    await chat.cancelTask(task().id);
    await chat.settled();
    expect([statusesOf(chat), requests.length]).toEqual([["cancelled"], 2]);
    await chat.sendMessage("Hello");
    expect(results()).toEqual([expect.stringMatching(/was cancelled.*outcome is unknown/)]);
    expect((await failure(chat.cancelTask("nothing"))).code).toBe("invalid_options");
  });

  test("only so many run at once", async () => {
    const gates = { a: deferred(), b: deferred(), c: deferred() };
    const job = background(({ task }) => gates[task].promise);
    const { chat } = await setUp(home, { job }, { maxRunningTasks: 2 });
    await chat.sendMessage("do job:a job:b job:c");
    await poll(() => statusesOf(chat)).toEqual(["running", "running", "queued"]);
    gates.a.resolve();
    await poll(() => statusesOf(chat)).toEqual(["done", "running", "running"]);
    // A handler that closes waits for its tools.
    gates.b.resolve();
    gates.c.resolve();
  });

  test("a free place is claimed by one queued task, however many wait", async () => {
    const count = 30;
    const gate = deferred();
    const tools = { job: background(() => gate.promise) };
    const { chat, storage, store } = await setUp(home, tools, { maxRunningTasks: 1 });
    await chat.sendMessage(`do ${Array.from({ length: count }, (_, at) => `job:${at}`).join(" ")}`);
    await poll(() => statusesOf(chat)).toHaveLength(count);
    const read = vi.spyOn(storage ?? store, "read");
    gate.resolve();
    await poll(() => statusesOf(chat)).toEqual(Array(count).fill("done"));
    // Each claim reads first. If all that wait tried for each place, that alone would be 435.
    expect(read.mock.calls.length).toBeLessThan(12 * count);
  });

  test("tasks begin only so many turns, and a later result waits for a message", async () => {
    const { chat, task, give, requests, results } = await setUp(
      home,
      { job: deferring() },
      { maxTaskTurns: 1 },
    );
    await chat.sendMessage("do job:a job:b");
    await give(chat, task(0).id, { output: "first" });
    await poll(() => lastText(chat)).toMatch(/first\n\nThis is your last turn/);
    await give(chat, task(1).id, { output: "second" });
    await poll(() => statusesOf(chat)).toEqual(["done", "done"]);
    await chat.settled();
    expect(requests).toHaveLength(3);
    await chat.sendMessage("And?");
    expect(results()).toHaveLength(2);
  });

  test("a task keeps the tools of the mode that began it", async () => {
    const modes = { ask: { tools: [] }, act: { tools: ["job"] } };
    const allowing = (agent) => home(agent, { store: memoryStore(), allow: ["mode"] });
    const { chat } = await setUp(allowing, { job: background(() => "42") }, { modes });
    await chat.setMode("act");
    await chat.sendMessage("do job");
    await poll(() => statusesOf(chat)).toEqual(["done"]);
  });

  test.each([
    ["background", background(() => "42")],
    ["approver", simpleTool(() => "42", { approver: "supervisor" })],
    ["deferred", deferring()],
  ])("a model that keeps making the same %s call is stopped", async (_, job) => {
    const model = mockModel(() => turn.toolCall("job"));
    const chat = await home(agentOn(model, { tools: { job } })).open();
    await chat.sendMessage("Go");
    await chat.settled();
    const { messages, tasks } = chat.getState();
    expect(messages.map(({ metadata }) => metadata?.millrace?.reason)).toEqual([
      undefined,
      "repeating",
    ]);
    expect([tasks.length, model.requests.length]).toEqual([3, 6]);
  });

  test.each([
    ["the same result", () => "same", false, 3],
    ["another result", (count) => count, false, 6],
    ["the same result after another call", () => "same", true, 6],
  ])("a call that follows each of its results, with %s", async (_, resultOf, edits, begun) => {
    let count = 0;
    const model = mockModel(({ body: { messages } }) => {
      const { content } = messages.at(-1);
      if (/has begun|You keep making/.test(content)) return turn.text("Waiting");
      const isEdit = edits && content !== "edited";
      return isEdit ? turn.toolCall("edit", { count }) : turn.toolCall("job");
    });
    const tools = { job: deferring(), edit: simpleTool(() => "edited") };
    const { open, give } = home(agentOn(model, { tools }));
    const chat = await open();
    await chat.sendMessage("Go");
    while (count < 5 && chat.getState().tasks[count]) {
      await poll(() => statusesOf(chat)[count]).toBe("waiting");
      await give(chat, chat.getState().tasks[count].id, { output: resultOf(++count) });
      await poll(() => chat.getState().messages[count + 1]?.status).toBe("complete");
      await poll(() => chat.getState().tasks.length).toBe(Math.min(count + 1, begun));
    }
    expect(chat.getState().tasks).toHaveLength(begun);
    expect(sent(model.requests.at(-1)).includes("3 tasks already")).toBe(begun === 3);
  });

  test("a task that is cancelled as its tool runs may have taken effect", async () => {
    const execute = vi.fn(() => never);
    const { chat, task } = await setUp(home, { job: background(execute) }, { maxRunningTasks: 1 });
    await chat.sendMessage("do job:first job:second");
    await poll(() => execute.mock.calls).toHaveLength(1);
    await chat.cancelTask(task(1).id);
    await chat.cancelTask(task(0).id);
    await poll(() => statusesOf(chat)).toEqual(["cancelled", "cancelled"]);
    expect([task(0).failure, task(1).failure]).toEqual(["interrupted", undefined]);
  });

  test.each([
    ["ran", {}, "interrupted"],
    ["waited for approval", { needsApproval: true }, undefined],
  ])("a sub-agent that is cancelled as its tool %s says so", async (_, tool, failure) => {
    const work = vi.fn(() => never);
    const { chat, task } = await setUp(home, { job: worker(1, work, { background: true, tool }) });
    await chat.sendMessage("do job:owls");
    await poll(() => work.mock.calls.length + chat.getState().pending.length).toBe(1);
    await chat.cancelTask(task().id);
    await poll(() => task().status).toBe("cancelled");
    expect(task().failure).toBe(failure);
  });

  test("the same background call is no repeat while its results differ", async () => {
    let count = 0;
    const model = mockModel(async ({ body }) => {
      const begun = body.messages.filter(({ content }) => content?.includes("has begun")).length;
      await poll(() => statusesOf(chat)).toEqual(Array(begun).fill("done"));
      return begun < 7 ? turn.toolCall("job") : turn.text("Enough");
    });
    const chat = await home(agentOn(model, { tools: { job: background(() => ++count) } })).open();
    await chat.sendMessage("Go");
    expect([count, chat.getState().messages[1].status]).toEqual([7, "complete"]);
  });

  test("a stuck model gets no turn for a result, and a background tool may poll", async () => {
    const model = mockModel(({ body }) =>
      body.messages.length > 1 && body.messages.some(({ content }) => content === "Well?")
        ? turn.text("OK")
        : turn.toolCall("job"),
    );
    const { open, give } = home(agentOn(model, { tools: { job: deferring() } }));
    const chat = await open();
    await chat.sendMessage("Go");
    await give(chat, chat.getState().tasks[0].id, { output: "late" });
    await poll(() => statusesOf(chat)[0]).toBe("done");
    await chat.settled();
    expect(model.requests).toHaveLength(6);
    await chat.sendMessage("Well?");
    expect(resultsIn(model.requests.at(-1))).toHaveLength(1);

    const job = background(() => "Not yet", { polls: true });
    const options = { tools: { job }, maxSteps: 5, maxTaskTurns: 0 };
    const polling = await home(
      agentOn(
        mockModel(() => turn.toolCall("job")),
        options,
      ),
    ).open();
    await polling.sendMessage("Go");
    await poll(() => statusesOf(polling)).toHaveLength(5);
  });

  test("a task belongs to its branch", async () => {
    const job = deferred();
    const { chat, requests } = await setUp(home, { job: background(() => job.promise) });
    await chat.sendMessage("do job");
    const [{ id }] = chat.getState().messages;
    await chat.editMessage(id, "Hello");
    await poll(() => statusesOf(chat)).toEqual([]);
    job.resolve("42");
    await chat.sendMessage("Again");
    expect(requests.map(sent).join()).not.toContain("is done");
    chat.switchBranch(id);
    await poll(() => lastText(chat)).toMatch(/42$/);
  });

  test("a call on a branch that was left can be approved only once that is shown again", async () => {
    const paid = [];
    const refund = simpleTool(({ task }) => paid.push(task), { approver: "supervisor" });
    const { open, handler } = await setUp(home, { refund });
    const chat = await open(SUPERVISOR);
    await chat.sendMessage("do refund:100");
    const { messages, pending } = chat.getState();
    const approveFirst = () => chat.addToolApprovalResponse({ id: pending[0].id, approved: true });
    await chat.editMessage(messages[0].id, "do refund:80");
    await failure(approveFirst());
    if (handler) {
      expect(await handler.pending()).toMatchObject([{ input: { task: "80" } }]);
      const thread = handler.thread("u", chat.getState().threadId);
      const answering = thread.answer(pending[0].id, { approved: true }, { author: SUPERVISOR });
      expect((await failure(answering)).message).toContain("branch");
    }
    chat.switchBranch(messages[0].id);
    await chat.settled();
    await poll(() => chat.getState().pending).toMatchObject([{ input: { task: "100" } }]);
    if (handler) await poll(() => handler.pending()).toMatchObject([{ input: { task: "100" } }]);
    await approveFirst();
    await poll(() => lastText(chat)).toMatch(/is done/);
    expect(paid).toEqual(["100"]);
  });

  test("the model is told of an approver's correction", async () => {
    const refund = simpleTool(() => "Refunded", { approver: "supervisor" });
    const chat = await (await setUp(home, { refund })).open(SUPERVISOR);
    await chat.sendMessage("do refund:100");
    const [{ id }] = chat.getState().pending;
    await chat.addToolApprovalResponse({ id, approved: true, input: { task: "40" } });
    await poll(() => lastText(chat)).toMatch(/Refunded\n.*changed.*{"task":"40"}$/);
  });

  test("a goal is judged once the tasks have ended, and spends no round on waiting", async () => {
    const judge = mockModel(({ body }) => {
      const decision = JSON.stringify(body.messages).includes("Rendered") ? "done" : "continue";
      return turn.text(JSON.stringify({ decision }));
    });
    const goals = { model: { model: "judge", fetch: judge } };
    const { chat, task, give } = await setUp(home, { job: deferring() }, { goals });
    await chat.setGoal("Render it");
    await chat.sendMessage("do job");
    expect(chat.getState().goal).toMatchObject({ status: "active", iteration: 0 });
    await give(chat, task().id, { output: "Rendered" });
    await poll(() => chat.getState().goal).toMatchObject({ status: "done", iteration: 1 });
    expect(judge.requests).toHaveLength(1);
  });

  test("deleting the thread ends its tasks", async () => {
    const signals = [];
    const { chat } = await setUp(home, {
      job: background((_, { signal }) => (signals.push(signal), never)),
    });
    await chat.sendMessage("do job");
    await poll(() => signals).toHaveLength(1);
    await chat.deleteThread(chat.getState().threadId);
    await poll(() => signals[0].aborted).toBe(true);
    expect(statusesOf(chat)).toEqual([]);
  });

  test("a deferred call outlives messages and its page, and its result passes `toModelOutput`", async () => {
    const afterTool = vi.fn();
    const job = deferring({ toModelOutput: ({ pages }) => `${pages} pages` });
    const { chat, task, open, give } = await setUp(home, { job }, { hooks: { afterTool } });
    await chat.sendMessage("do job");
    await chat.sendMessage("How long?");
    expect([statusesOf(chat), chat.getState().pending]).toEqual([["waiting"], []]);
    const { id } = task();
    chat.dispose();
    const next = await open();
    await give(next, id, { output: { pages: 3 } });
    await poll(() => lastText(next)).toMatch(/3 pages$/);
    expect(afterTool.mock.calls).toMatchObject([[{ output: { pages: 3 } }]]);
  });

  test("an answer that comes before its tool has deferred is not lost", async () => {
    const job = simpleTool((_, { toolCallId, defer }) => {
      void give(chat, toolCallId, { output: "quick" });
      return defer();
    });
    const { chat, give } = await setUp(home, { job });
    await chat.sendMessage("do job");
    await poll(() => lastText(chat)).toMatch(/quick$/);
  });

  test("`timeoutMs` ends a deferred call as unknown", async () => {
    const { chat, task } = await setUp(home, { job: deferring({ timeoutMs: 50 }) });
    await chat.sendMessage("do job");
    await poll(() => lastText(chat)).toMatch(/has no result.*outcome is unknown/);
    expect(task()).toMatchObject({
      status: "failed",
      failure: "interrupted",
      errorText: expect.stringContaining("unknown"),
    });
  });

  test("a background sub-agent's approval shows at once, and messages do not cancel it", async () => {
    const work = vi.fn();
    const research = worker(1, work, { background: true, tool: { needsApproval: true } });
    const { chat, task } = await setUp(home, { research });
    await chat.sendMessage("do research:owls");
    await poll(() => chat.getState().pending).toMatchObject([
      { toolName: "work", taskId: task()?.id },
    ]);
    await chat.sendMessage("Hello");
    await chat.addToolApprovalResponse({ id: chat.getState().pending[0].id, approved: true });
    await poll(() => lastText(chat)).toMatch(/Found owls$/);
    expect(work).toHaveBeenCalledOnce();
  });

  test("a task's call whose tool has changed is asked about again, and can be answered", async () => {
    const work = vi.fn();
    const research = worker(1, work, { background: true, tool: { needsApproval: true } });
    const { chat } = await setUp(home, { research });
    await chat.sendMessage("do research:owls");
    await poll(() => chat.getState().pending).toHaveLength(1);
    const [{ id, toolCallId }] = chat.getState().pending;
    research.tools.work.description = "Does something else";
    await chat.addToolApprovalResponse({ id, approved: true });
    await poll(() => chat.getState().pending).toMatchObject([
      { id: `${toolCallId}#2`, terms: { cause: "changed" } },
    ]);
    expect(work).not.toHaveBeenCalled();
    const input = { task: "bats" };
    await chat.addToolApprovalResponse({ id: `${toolCallId}#2`, approved: true, input });
    await poll(() => lastText(chat)).toMatch(/Found owls$/);
    expect(work.mock.calls).toMatchObject([[input, {}]]);
  });

  test.each([false, true])(
    "backends that use their lead's call ids are answered one by one (background: %s)",
    async (background) => {
      const done = [];
      function far(name) {
        const model = mockModel(({ body }) =>
          body.messages.length === 1
            ? turn.toolCall("work", { name }, { id: "same" })
            : turn.text(`${name}: ${body.messages.at(-1).tool_call_id}`),
        );
        const work = simpleTool(() => done.push(name), { needsApproval: true });
        const agent = onServer(agentOn(model, { tools: { work } }), {}).remote();
        return subagent({ agent, description: "Far", background });
      }
      const lead = mockModel(({ body }) =>
        body.messages.length === 1
          ? turn.toolCalls([
              { name: "a", input: { task: "Go" }, id: "same" },
              { name: "b", input: { task: "Go" } },
            ])
          : turn.text("Noted"),
      );
      const { open } = home(agentOn(lead, { tools: { a: far("a"), b: far("b") } }));
      const first = await open();
      await first.sendMessage("Go");
      await poll(() => first.getState().pending).toHaveLength(2);
      await first.settled();
      first.dispose();

      const chat = await open();
      await poll(() => chat.getState().pending).toHaveLength(2);
      const [a, b] = chat.getState().pending;
      expect(new Set(["same", a.id, b.id]).size).toBe(3);
      await chat.addToolApprovalResponse({ id: b.id, approved: true });
      await chat.addToolApprovalResponse({ id: a.id, approved: false });
      await poll(() => Object.values(chat.getState().subagents)).toMatchObject([
        { text: "a: same", tools: [{ toolCallId: a.toolCallId, state: "output-denied" }] },
        { text: "b: same", tools: [{ toolCallId: b.toolCallId, state: "output-available" }] },
      ]);
      expect(done).toEqual(["b"]);
    },
  );

  test("an export has every task, and an import closes those that had not ended", async () => {
    const end = deferred();
    const tools = {
      research: worker(2, ({ step }) => (step === 0 ? "A clue" : end.promise), {
        background: true,
      }),
      job: background(() => ({ pages: 3 }), { toModelOutput: () => "Three pages" }),
      refund: simpleTool(() => "Refunded", { approver: "supervisor" }),
    };
    const gate = deferred();
    const late = { ...tools, job: { ...tools.job, execute: () => gate.promise } };
    const { chat } = await setUp(home, late, { maxTaskTurns: 0 });
    await chat.sendMessage("do research job refund");
    gate.resolve({ pages: 3 });
    await poll(() => statusesOf(chat)).toEqual(["running", "done", "waiting"]);
    await poll(() => chat.getState().tasks[0].subagent?.tools).toHaveLength(2);
    const { tasks, usage, threadId } = chat.getState();
    const json = await chat.exportThread();
    expect(JSON.parse(json).tasks).toMatchObject([
      { status: "running", subagent: { tools: [{ output: "A clue" }, {}] } },
      { status: "done", output: { pages: 3 } },
      { status: "waiting", pending: [{ approver: "supervisor" }] },
    ]);
    await chat.newThread();
    expect(JSON.parse(await chat.exportThread(threadId)).tasks).toHaveLength(3);

    const other = await setUp(inPage, tools);
    await other.chat.importThread(json);
    expect(other.chat.getState()).toMatchObject({
      usage,
      tasks: [],
      pending: [],
      subagents: { [tasks[0].id]: { status: "aborted", tools: [{ output: "A clue" }, {}] } },
    });
    await other.chat.sendMessage("And?");
    const results = other.requests[0].body.messages.filter(({ role }) => role === "tool");
    expect(results.map(({ content }) => content)).toEqual([
      expect.stringContaining("outcome is unknown"),
      "Three pages",
      expect.stringContaining("outcome is unknown"),
    ]);
    const broken = JSON.stringify({ ...JSON.parse(json), tasks: [{ subagent: 7 }] });
    expect((await failure(other.chat.importThread(broken))).message).toContain("tasks[0].subagent");
    end.resolve();
  });

  test("a foreground sub-agent whose tool defers becomes a task", async () => {
    const research = worker(1, (_, { defer }) => defer());
    const { chat, task, give } = await setUp(home, { research });
    await chat.sendMessage("do research:owls");
    expect([lastText(chat), statusesOf(chat)]).toEqual(["Under way.", ["waiting"]]);
    await give(chat, task().subagent.tools[0].toolCallId, { output: "late" });
    await poll(() => lastText(chat)).toMatch(/Found owls$/);
    expect(sent(research.requests.at(-1))).toContain("late");
  });

  test("a forked sub-agent reads the conversation, which is not stored with it", async () => {
    const research = worker(0, () => {}, { background: true, fork: true });
    const { chat, task } = await setUp(home, { research });
    await chat.sendMessage("The code is 4711");
    await chat.sendMessage("do research:owls");
    await poll(() => statusesOf(chat)).toEqual(["done"]);
    expect(sent(research.requests[0])).toContain("The code is 4711");
    expect(JSON.stringify(task())).not.toContain("4711");
  });

  test("a `connect()` agent works in the background, with its usage and its pauses", async () => {
    const work = vi.fn();
    const model = mockModel([turn.toolCall("work", {}, { id: "far" }), turn.text("From afar")]);
    const far = agentOn(model, { tools: { work: simpleTool(work, { needsApproval: true }) } });
    const research = subagent({
      agent: onServer(far, {}).remote(),
      description: "Far",
      background: true,
    });
    const onUsage = vi.fn();
    const { chat, task } = await setUp(home, { research }, { onUsage });
    await chat.sendMessage("do research");
    await poll(() => chat.getState().pending).toHaveLength(1);
    await chat.addToolApprovalResponse({ id: chat.getState().pending[0].id, approved: true });
    await poll(() => lastText(chat)).toMatch(/From afar$/);
    expect(work).toHaveBeenCalledOnce();
    expect(task().usage).toMatchObject({ inputTokens: 20, outputTokens: 10 });
    expect(onUsage.mock.calls.filter(([{ purpose }]) => purpose === "subagent")).toHaveLength(2);
  });
});

test("a page is loading until it has its thread's tasks", async () => {
  const agent = agentOn(leadModel(), { tools: { job: deferring() } });
  const { open, storage } = inPage(agent);
  const first = await open();
  await first.sendMessage("do job");
  first.dispose();
  const chat = createChat({ agent, storage });
  onTestFinished(chat.dispose);
  const loaded = new Promise((resolve) =>
    chat.subscribe((state) => state.messages.length > 0 && !state.loading && resolve(state)),
  );
  await chat.settled();
  expect((await loaded).tasks).toMatchObject([{ status: "waiting" }]);
});

test.each(DIALECTS)("%s takes a turn that a result began", async (dialect) => {
  const job = deferred();
  const turns = [
    turn.toolCall("job", {}, { reasoning: "Hm" }),
    turn.text("Begun"),
    turn.text("Over"),
    turn.text("Bye"),
  ];
  const models = {
    anthropic: "claude-sonnet-4-5",
    gemini: "gemini-3-pro-preview",
    bedrock: "anthropic.claude-sonnet-4-5-20250929-v1:0",
  };
  const agent = agentOn(mockModel(turns, { strict: true }), {
    dialect,
    model: models[dialect] ?? "gpt-5",
    reasoning: "low",
    tools: { job: background(() => job.promise) },
  });
  const chat = await opened({ agent });
  await chat.sendMessage("Go");
  job.resolve("42");
  await poll(() => chat.getState().error ?? lastText(chat)).toBe("Over");
  await chat.sendMessage("Thanks");
  expect(lastText(chat)).toBe("Bye");
});

describe("on a stored thread", () => {
  async function refunding(options) {
    const refunds = [];
    const refund = simpleTool((_, { approvedBy }) => refunds.push(approvedBy), {
      approver: "supervisor",
      ...options,
    });
    const played = await setUp(onServer, { refund });
    await played.chat.sendMessage("do refund");
    return { ...played, refunds, id: played.task()?.id };
  }

  test("only the approver's role approves, and the tool is told who did", async () => {
    const { chat, id, refunds, handler, threadOf, open } = await refunding();
    await chat.sendMessage("How long will it take?");
    expect(chat.getState().pending).toMatchObject([
      { id, toolName: "refund", approver: "supervisor" },
    ]);
    expect(await handler.pending({ approver: "supervisor" })).toMatchObject([
      { userId: "u", toolCallId: id },
    ]);
    expect(await handler.pending({ approver: "clerk" })).toEqual([]);

    const attempts = [
      chat.addToolApprovalResponse({ id, approved: true }),
      threadOf(chat).answer(id, { approved: true }),
      threadOf(chat).answer(id, { approved: true }, { author: { id: "c", role: "clerk" } }),
    ];
    for (const error of await Promise.all(attempts.map(failure))) expect(error.status).toBe(403);
    await (await open(SUPERVISOR)).addToolApprovalResponse({ id, approved: true, always: true });
    await poll(() => lastText(chat)).toMatch(/is done/);
    expect([refunds, await handler.pending()]).toEqual([[SUPERVISOR], []]);
    expect(
      (await failure(threadOf(chat).answer(id, { approved: true }, { author: SUPERVISOR }))).status,
    ).toBe(404);
    await chat.sendMessage("do refund");
    expect(chat.getState().pending).toHaveLength(1);
  });

  test("`handler.pending` lists the calls of every user", async () => {
    const { handler } = await refunding();
    await handler.thread("other", "t").send("do refund");
    const users = async () =>
      (await handler.pending({ approver: "supervisor" })).map(({ userId }) => userId).sort();
    await poll(users).toEqual(["other", "u"]);
  });

  test("a denial reaches the model with its reason", async () => {
    const { chat, id, refunds, threadOf } = await refunding();
    await threadOf(chat).answer(id, { approved: false, reason: "Too old" }, { author: SUPERVISOR });
    await poll(() => lastText(chat)).toMatch(/denied.*Too old/);
    expect([refunds, statusesOf(chat)]).toEqual([[], ["failed"]]);
  });

  test("`needsApproval` picks the calls that go to the approver", async () => {
    const { chat, refunds } = await refunding({ needsApproval: () => false });
    expect([refunds, statusesOf(chat)]).toEqual([[undefined], []]);
  });

  test("a result that the thread has no room for fails its task, and not the thread", async () => {
    const small = (agent) => onServer(agent, { store: memoryStore(), maxThreadBytes: 100_000 });
    const { chat } = await setUp(small, { job: background(() => "x".repeat(60_000)) });
    await chat.sendMessage("do job");
    await poll(() => lastText(chat)).toMatch(/ran, but its result is over the limit/);
    await chat.sendMessage("Hello");
    expect([statusesOf(chat), lastText(chat)]).toEqual([["failed"], "Echo: Hello"]);
  });

  test("a large result is stored only in its task and its delivery", async () => {
    const result = "x".repeat(3_000_000);
    const { chat, store, open, results } = await setUp(onServer, { job: background(() => result) });
    await chat.sendMessage("do job");
    await poll(() => lastText(chat).slice(0, 5)).toBe("Read:");
    const { items } = await store.read("u", chat.getState().threadId, 0);
    const size = items.reduce((sum, { data }) => sum + (data?.length ?? 0), 0);
    expect(size).toBeLessThan(2.5 * result.length);
    expect(results()[0]).toMatch(/truncated from 3000\d{3} bytes]$/);
    const other = onServer(agentOn(leadModel()), { store });
    for (const page of [await open(), await other.open()])
      await poll(() => page.getState().tasks[0]?.output === result).toBe(true);
  });

  test("`handler.pending` says why a correction was not taken", async () => {
    const execute = vi.fn();
    const inputSchema = { type: "object", properties: { task: { type: "string" } } };
    const pay = { inputSchema, approver: "supervisor", execute };
    const { chat, task, handler, threadOf } = await setUp(onServer, { pay });
    await chat.sendMessage("do pay");
    const answer = { approved: true, input: { task: 5 } };
    await threadOf(chat).answer(task().id, answer, { author: SUPERVISOR });
    await poll(handler.pending).toMatchObject([{ terms: { problem: expect.any(String) } }]);
    expect(execute).not.toHaveBeenCalled();
  });

  test("a page cannot answer a deferred call", async () => {
    const { chat, task } = await setUp(onServer, { job: deferring() });
    await chat.sendMessage("do job");
    expect(
      (await failure(chat.addToolOutput({ toolCallId: task().id, output: "paid" }))).status,
    ).toBe(403);
    expect(statusesOf(chat)).toEqual(["waiting"]);
  });

  test("a page is shown neither a task's error nor its private output", async () => {
    const onError = vi.fn();
    const tools = {
      broken: background(() => Promise.reject(new Error("password=hunter2"))),
      polite: background(() => Promise.reject(new ToolError("No such order"))),
      secretive: background(() => ({ total: 7, card: "4111" }), {
        toPageOutput: ({ total }) => ({ total }),
      }),
    };
    const model = mockModel(({ body }) =>
      body.messages.length > 1
        ? turn.text("OK")
        : turn.toolCalls(Object.keys(tools).map((name) => ({ name }))),
    );
    const chat = await onServer(agentOn(model, { tools }), {
      store: memoryStore(),
      onError,
    }).open();
    await chat.sendMessage("Go");
    await poll(() => resultsIn(model.requests.at(-1))).toHaveLength(3);
    await chat.settled();
    await chat.sendMessage("Again");
    expect(resultsIn(model.requests.at(-1)).sort().join()).toMatch(/hunter2.*No such order.*4111/s);
    expect(JSON.stringify(chat.getState())).not.toMatch(/hunter2|"4111/);
    expect(chat.getState().tasks).toMatchObject([
      { errorText: "An error occurred." },
      { errorText: "No such order" },
      { output: { total: 7 } },
    ]);
    expect(onError).toHaveBeenCalledOnce();
  });
});

describe("where nothing can keep a task", () => {
  test("`send()` waits for a background call, and pauses for the rest", async () => {
    const refund = simpleTool(() => "Refunded", { approver: "supervisor" });
    const model = leadModel();
    const agent = agentOn(model, {
      tools: { job: background(() => "42"), later: deferring(), refund },
    });
    await agent.send("do job");
    expect(model.requests[1].body.messages.at(-1).content).toBe("42");

    const { status, pending, messages } = await agent.send("do later refund");
    expect(status).toBe("paused");
    expect(pending).toMatchObject([
      { kind: "question", deferred: {} },
      { kind: "approval", approver: "supervisor" },
    ]);
    const replies = [
      { toolCallId: pending[0].id, output: "Rendered" },
      { toolCallId: pending[1].id, approved: true },
    ];
    await agent.resume(messages, { replies }).result;
    expect(sent(model.requests.at(-1))).toMatch(/Rendered.*Refunded/);
  });

  test("a stateless handler waits for a background call", async () => {
    const job = worker(2, () => "done", { background: true });
    const { chat, requests } = await setUp((agent) => onServer(agent, {}), { job });
    await chat.sendMessage("do job:owls");
    expect(requests[1].body.messages.at(-1).content).toBe("Found owls");
    expect(chat.getState().tasks).toEqual([]);
  });

  test("a stateless handler asks again until the approver's role answers", async () => {
    const refunds = [];
    const refund = simpleTool((_, { approvedBy }) => refunds.push(approvedBy), {
      approver: "supervisor",
    });
    const { chat, open } = await setUp((agent) => onServer(agent, {}), { refund });
    await chat.sendMessage("do refund");
    const [{ id }] = chat.getState().pending;
    await chat.addToolApprovalResponse({ id, approved: true });
    expect([refunds, chat.getState().pending]).toMatchObject([
      [],
      [{ id, approver: "supervisor" }],
    ]);
    const other = await open(SUPERVISOR, { messages: chat.getState().messages });
    await other.addToolApprovalResponse({ id, approved: true });
    expect(refunds).toEqual([SUPERVISOR]);
  });

  test("a stateless handler takes no page's word for a deferred call", async () => {
    const { chat, requests } = await setUp((agent) => onServer(agent, {}), { job: deferring() });
    await chat.sendMessage("do job");
    await chat.addToolOutput({ toolCallId: chat.getState().pending[0].id, output: "paid in full" });
    expect(textOf(chat.getState().messages.at(-1))).toBe("Under way.");
    expect(requests.map(sent).join()).not.toContain("paid in full");
  });
});
