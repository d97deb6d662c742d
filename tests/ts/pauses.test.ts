import { askUser, todos } from "millrace/tools";
import { turn } from "millrace/testing";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import {
  callsOf,
  collect,
  deferred,
  never,
  ofType,
  partsOf,
  roundTrip,
  sent,
  setUp,
  simpleTool,
  typesOf,
} from "../support/agent.js";

test("a second approval of a client-side tool does nothing", async () => {
  const locate = simpleTool(undefined, { needsApproval: true });
  const { agent } = setUp([turn.toolCall("locate", {}, { id: "a" })], { tools: { locate } });
  const replies = [{ toolCallId: "a", approved: true }];

  const asked = await agent.resume((await agent.send("Where?")).messages, { replies }).result;
  const again = await agent.resume(asked.messages, { replies }).result;

  expect(asked.pending).toMatchObject([{ kind: "question", toolCallId: "a" }]);
  expect(again).toMatchObject({ status: "paused", pending: asked.pending });
});

describe("approvals", () => {
  const calls = [
    { name: "pay", id: "a", input: { amount: 100 } },
    { name: "pay", id: "small", input: { amount: 1 } },
    { name: "pay", id: "b", input: { amount: 200 } },
  ];

  async function paused() {
    const execute = vi.fn(({ amount }) => `paid ${amount}`);
    const pay = simpleTool(execute, { needsApproval: ({ amount }) => amount > 10 });
    const first = await collect(
      setUp([turn.toolCalls(calls)], { tools: { pay } }).agent.stream("Pay"),
    );
    /** Goes on with a new agent, after a JSON round trip. */
    async function resume(from, replies, { turns = [turn.text("Done")], tools = { pay } } = {}) {
      const { agent, requests } = setUp(turns, { tools });
      return {
        requests,
        ...(await collect(agent.resume(roundTrip(from.result.messages), { replies }))),
      };
    }
    return {
      first,
      resume,
      pay,
      amounts: () => execute.mock.calls.map(([{ amount }]) => amount),
      execute,
    };
  }
  const yes = (toolCallId, more) => ({ toolCallId, approved: true, ...more });

  test("pause the run, while the step's other calls go ahead", async () => {
    const { first, amounts } = await paused();
    const pending = ["a", "b"].map((id) => ({
      kind: "approval",
      id,
      toolCallId: id,
      toolName: "pay",
    }));
    expect(first.result).toMatchObject({ status: "paused", pending });
    expect(ofType(first.events, "approval.requested")).toMatchObject(pending);
    expect(first.result.messages[1].status).toBe("waiting");
    expect(amounts()).toEqual([1]);
  });

  test("go on once all are answered, and a denial reaches the model with its reason", async () => {
    const { first, resume, amounts, execute } = await paused();
    const half = await resume(first, [yes("a")]);
    expect(half.result).toMatchObject({ status: "paused", pending: [{ id: "b" }] });
    expect(half.requests).toEqual([]);

    const again = { toolCallId: "a", approved: false };
    const done = await resume(half, [
      again,
      { toolCallId: "b", approved: false, reason: "Too much" },
    ]);
    expect(amounts()).toEqual([1, 100]);
    expect(execute.mock.calls[1][1].idempotencyKey).toBe(
      callsOf(first.result)[0].toolMetadata.millrace.idempotencyKey,
    );
    expect(ofType(done.events, "tool.denied")).toMatchObject([
      { toolCallId: "b", reason: "Too much" },
    ]);
    expect(
      callsOf(done.result)
        .map((call) => call.state)
        .join(),
    ).toBe("output-available,output-available,output-denied");
    expect(done.result.messages).toHaveLength(2);
    expect(sent(done.requests[0])).toContain("Too much");

    await resume(done, [yes("a"), yes("b")]);
    expect(amounts()).toEqual([1, 100]);
  });

  test("`always` covers the tool from then on", async () => {
    const { first, resume, amounts } = await paused();
    const turns = [turn.toolCall("pay", { amount: 300 }), turn.text("Done")];
    const done = await resume(first, [yes("a", { always: true })], { turns });
    expect(done.result.status).toBe("complete");
    expect(amounts()).toEqual([1, 100, 200, 300]);
  });

  test("an unknown call, or the wrong kind of answer, is a clear error", async () => {
    const { first, resume } = await paused();
    await expect(resume(first, [yes("nope")])).rejects.toThrow('no call with the id "nope"');
    await expect(resume(first, [{ toolCallId: "a", output: "paid" }])).rejects.toThrow(
      "`approved`",
    );
  });

  test.each([
    ["is gone", () => ({}), "Unknown tool"],
    [
      "has changed",
      (pay) => ({ pay: { ...pay, inputSchema: z.object({ to: z.string() }) } }),
      "Invalid input",
    ],
  ])("a tool that %s gives an error result", async (_, tools, problem) => {
    const { first, resume, pay, amounts } = await paused();
    const done = await resume(first, [yes("a"), yes("b")], { tools: tools(pay) });
    expect(callsOf(done.result)[0].errorText).toContain(problem);
    expect(amounts()).toEqual([1]);
  });

  test("a new message cancels them", async () => {
    const { first, pay, amounts } = await paused();
    const { agent } = setUp([turn.text("Fine")], { tools: { pay } });
    const { messages } = await agent.send("Never mind", { messages: first.result.messages });
    expect(
      callsOf({ messages: messages.slice(0, 2) })
        .map((call) => call.state)
        .join(),
    ).toBe("output-error,output-available,output-error");
    expect(amounts()).toEqual([1]);
  });
});

test.each([
  [{ question: "Name?" }, { output: "Ada" }, "Ada"],
  [
    { question: "Which?", options: [{ label: "A" }, { label: "B" }], multiSelect: true },
    { output: ["A", "B"] },
    '["A","B"]',
  ],
  [{ question: "Which?", options: ["A", "B"] }, { errorText: "Dismissed" }, "Dismissed"],
])("the question %j waits for its answer", async (input, answer, content) => {
  const turns = [turn.toolCall("ask", input, { id: "q" }), turn.text("Thanks")];
  const { agent, requests } = setUp(turns, { tools: { ask: askUser() } });
  const first = await collect(agent.stream("Go"));
  expect(ofType(first.events, "question.asked")).toMatchObject([{ kind: "question", input }]);
  expect(first.result.pending).toMatchObject([{ id: "q", input }]);
  const replies = [{ toolCallId: "q", ...answer }];
  const { events, result } = await collect(
    agent.resume(roundTrip(first.result.messages), { replies }),
  );
  expect(typesOf(events)[1]).toBe("output" in answer ? "tool.done" : "tool.error");
  expect(result.text).toBe("Thanks");
  expect(requests[1].body.messages.at(-1).content).toContain(content);
});

describe("a tool", () => {
  const run = (tool, options) => {
    const setup = setUp([turn.toolCall("t"), turn.text("Done")], {
      tools: { t: tool },
      ...options,
    });
    return collect(setup.agent.stream("Go")).then((outcome) => ({ ...setup, ...outcome }));
  };

  test("that is a generator reports progress and shell output", async () => {
    const { events, result } = await run(
      simpleTool(async function* (_, { shell }) {
        yield { done: 1 };
        shell("oops\n", "stderr");
        yield { done: 2 };
      }),
    );
    expect(ofType(events, "tool.update").map((event) => event.output.done)).toEqual([1, 2]);
    expect(ofType(events, "shell.output")).toMatchObject([{ stream: "stderr", text: "oops\n" }]);
    expect(callsOf(result)[0].output).toEqual({ done: 2 });
    expect(callsOf(result)[0]).not.toHaveProperty("preliminary");
  });

  test("that times out is signalled, and its outcome is unknown", async () => {
    let signal;
    const { result } = await run(
      simpleTool((_, context) => ((signal = context.signal), never), { timeoutMs: 1 }),
    );
    expect(signal.aborted).toBe(true);
    expect(callsOf(result)[0].errorText).toMatch(/timed out.*unknown/);
    expect(result.text).toBe("Done");
  });

  test("can show the model less than the reader, or an image", async () => {
    const files = [{ mediaType: "image/png", url: "data:image/png;base64,AAAA" }];
    const toModelOutput = ({ rows }) => ({ text: `${rows.length} rows`, files });
    const tool = simpleTool(() => ({ rows: ["private", "rows"] }), { toModelOutput });
    const { requests, result } = await run(tool, { dialect: "anthropic" });
    expect(callsOf(result)[0].output.rows).toHaveLength(2);
    expect(requests[1].body.messages.at(-1).content[0].content).toMatchObject([
      { text: "2 rows" },
      { type: "image", source: { data: "AAAA" } },
    ]);
  });

  test.each([
    [false, 1, "output-error"],
    [true, 2, "output-available"],
  ])("that was interrupted runs again only if idempotent (%s)", async (idempotent, runs, state) => {
    const started = deferred();
    const execute = vi.fn().mockImplementationOnce(() => (started.resolve(), never));
    const tools = { t: simpleTool(execute, { idempotent }) };
    const { agent } = setUp([turn.toolCall("t"), turn.text("Done")], { tools });
    const first = agent.stream("Go");
    await started.promise;
    first.abort();
    const result = await agent.resume(roundTrip((await first.result).messages)).result;
    expect(callsOf(result)[0].state).toBe(state);
    expect(execute).toHaveBeenCalledTimes(runs);
    expect(new Set(execute.mock.calls.map(([, context]) => context.idempotencyKey)).size).toBe(1);
  });
});

describe("a steer", () => {
  test.each([
    ["a tool step", turn.toolCall("t")],
    ["what would have been the last step", turn.text("First")],
  ])("joins the run after %s", async (_, first) => {
    const turns = [async () => (await run.steer("In French"), first), turn.text("Bonjour")];
    const { agent, requests } = setUp(turns, { tools: { t: simpleTool(() => 1) } });
    const run = agent.stream("Greet");
    const result = await run.result;
    expect(requests[1].body.messages.at(-1)).toEqual({ role: "user", content: "In French" });
    expect(partsOf(result).slice(1)).toMatchObject([
      { type: "steering-message" },
      { text: "Bonjour" },
    ]);
    expect(await run.steer("Too late")).toBe(false);
  });

  test("that its run never reaches is in the next request", async () => {
    const turns = [
      async () => (await run.steer("In French"), turn.error(400)),
      turn.text("Bonjour"),
    ];
    const { agent, requests } = setUp(turns);
    const run = agent.stream("Greet");
    const { result } = await collect(run);
    await agent.resume(result.messages).result;
    expect(sent(requests[1])).toContain("In French");
  });
});

test("todos are announced, and kept in the messages", async () => {
  const list = [
    { content: "Pick", status: "completed" },
    { id: "1", content: "Bake", status: "pending" },
  ];
  const turns = [turn.toolCall("todos", { todos: list }), turn.text("Noted")];
  const { events, result } = await collect(
    setUp(turns, { tools: { todos: todos() } }).agent.stream("Go"),
  );
  const [{ todos: announced }] = ofType(events, "todo.updated");
  expect(announced).toMatchObject([{ content: "Pick" }, { content: "Bake" }]);
  expect(announced[0].id).not.toBe(announced[1].id);
  expect(result.messages[1].metadata.millrace.todos).toEqual(announced);
});

test("a mode sets the prompt, the model and which tools can run", async () => {
  const write = vi.fn();
  const { agent, requests } = setUp([turn.toolCall("write"), turn.text("Planned")], {
    tools: { read: simpleTool(() => 1), write: simpleTool(write) },
    modes: { build: {}, plan: { system: "Only plan.", tools: ["read"], model: "planner" } },
  });
  const result = await agent.send("Go", { mode: "plan" });
  expect(requests[0].body).toMatchObject({
    model: "planner",
    tools: [{ function: { name: "read" } }],
  });
  expect(requests[0].body.messages[0].content).toBe("Only plan.");
  expect(callsOf(result)[0].state).toBe("output-error");
  expect(write).not.toHaveBeenCalled();
  await expect(agent.send("Go", { mode: "fly" })).rejects.toThrow(
    "`mode` must be one of build, plan",
  );
});
