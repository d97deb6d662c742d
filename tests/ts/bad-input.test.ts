import { createAgent, createChat, tool } from "millrace";
import { turn } from "millrace/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import {
  agentOn,
  callsOf,
  collect,
  deferred,
  delta,
  DIALECTS,
  failure,
  finish,
  ofType,
  record,
  sent,
  setUp,
  simpleTool,
  streaming,
  typesOf,
  weather,
} from "../support/agent.js";
import { expectValidRequests } from "../support/requests.js";
import { vacantUrl } from "../support/server.js";

describe("a call that cannot succeed is an error result, and the run goes on", () => {
  const circular = {};
  circular.self = circular;
  const ran = vi.fn();
  const schema = {
    type: "object",
    properties: { n: { type: "integer" } },
    required: ["n", "constructor"],
  };
  const tools = {
    weather: { ...weather, execute: ran },
    plain: tool({ inputSchema: Object.freeze(schema), execute: ran }),
    throws: simpleTool(() => Promise.reject(new Error("Disk full"))),
    throwsOddly: simpleTool(() => Promise.reject(Object.create(null))),
    circular: simpleTool(() => circular),
    bigint: simpleTool(() => 1n),
    callback: simpleTool(() => () => {}),
    map: simpleTool(() => ({ found: new Map([[1, 2]]) })),
    deep: simpleTool(() => JSON.parse("[".repeat(200) + "]".repeat(200))),
  };

  test.each([
    ["missing", {}, "Unknown tool"],
    ["constructor", {}, "Unknown tool"],
    ["__proto__", {}, "Unknown tool"],
    ["weather", '{"city": "Os', "not valid JSON"],
    ["weather", { city: 1 }, "city"],
    ["plain", { n: 1.5, constructor: 1 }, "integer"],
    ["plain", { n: 1 }, "constructor"],
    ["throws", {}, "Disk full"],
    ["throwsOddly", {}, "{}"],
    ["circular", {}, "not JSON"],
    ["bigint", {}, "not JSON"],
    ["callback", {}, "not JSON"],
    ["map", {}, "not JSON"],
    ["deep", {}, "128 levels"],
  ])("%s with %j", async (name, input, problem) => {
    const { agent, requests } = setUp([turn.toolCall(name, input), turn.text("Sorry")], { tools });
    const result = await agent.send("Go");
    expect(result).toMatchObject({ status: "complete", text: "Sorry" });
    expect(callsOf(result)).toMatchObject([{ state: "output-error" }]);
    expect(requests[1].body.messages.at(-1).content).toContain(problem);
    expect(ran).not.toHaveBeenCalled();
  });

  test("but input cut by the token limit ends the run, unrepaired", async () => {
    const turns = [turn.toolCall("weather", '{"city": "Oslo"', { finishReason: "length" })];
    const result = await setUp(turns, { tools }).agent.send("Go");
    expect(result).toMatchObject({ finishReason: "length", steps: [{ toolCalls: [] }] });
    expect(callsOf(result)).toMatchObject([{ state: "output-error", rawInput: '{"city": "Oslo"' }]);
    expect(ran).not.toHaveBeenCalled();
  });
});

describe("a failed request", () => {
  describe.each(DIALECTS)("in %s", (dialect) => {
    test.each([
      [400, "bad_request", false],
      [401, "unauthorized", false],
      [403, "forbidden", false],
      [404, "not_found", false],
      [429, "rate_limited", true],
      [500, "server_error", true],
    ])("with %i is %s", async (status, code, retryable) => {
      const { agent } = setUp([turn.error(status, { message: "The server's words" })], { dialect });
      const error = await failure(agent.send("Hi"));
      expect(error).toMatchObject({ name: "MillraceError", code, status, retryable });
      expect(error.message).toContain("The server's words");
    });

    test.each([
      [502, "server_error"],
      [200, "invalid_response"],
    ])("with an HTML page and %i is %s", async (status, code) => {
      const page = "\n<!doctype html><style>p{}</style><h1>Bad Gateway</h1>";
      const agent = agentOn(async () => new Response(page, { status }), { dialect });
      const error = await failure(agent.send("Hi"));
      expect(error).toMatchObject({
        code,
        status,
        message: expect.stringMatching(/: Bad Gateway$/),
      });
    });

    test.each(["", "{}", '{"status": "ok"}', "OK", "data: [DONE]\n\n"])(
      "with the body %j is never an answer",
      async (body) => {
        const error = await failure(
          agentOn(async () => new Response(body), { dialect }).send("Hi"),
        );
        expect(["invalid_response", "truncated"]).toContain(error.code);
      },
    );
  });

  test("to a closed port mentions CORS", async () => {
    const agent = createAgent({ model: "m", baseURL: await vacantUrl(), retry: false });
    expect(await failure(agent.send("Hi"))).toMatchObject({
      code: "network",
      message: expect.stringContaining("CORS"),
    });
  });

  test.each([
    ["ends early", [], "truncated"],
    ["ends inside a frame", ['data: {"choices":[{"del'], "truncated"],
    ["breaks", [new Error("whatever")], "network"],
    ["has a damaged frame", ['data: {"choices": [}\n\n', finish()], "invalid_response"],
    [
      "carries an error",
      [record({ error: { message: "Overloaded" } }), finish()],
      "provider_error",
    ],
  ])("whose stream %s keeps the text so far", async (_, rest, code) => {
    const fetch = streaming(() => [delta({ content: "So far" }), ...rest]);
    const error = await failure(agentOn(fetch).send("Hi"));
    expect(error).toMatchObject({ code, result: { status: "error", text: "So far" } });
    expect(error.result.messages[1]).toMatchObject({
      status: "incomplete",
      parts: [{ type: "step-start" }, { text: "So far", state: "done" }],
    });
  });
});

describe("credentials", () => {
  const options = { token: "sk/live-token-123", headers: { "x-api-key": "typed-key-456" } };
  const echo = { error: { message: "Bad key sk/live-token-123 or typed-key-456" } };

  test.each([
    [401, JSON.stringify(echo)],
    [200, record(JSON.stringify(echo).replace("/", "\\/"))],
    [500, `${"x".repeat(1_940)} sk/live-token-123 typed-key-456 ${"y".repeat(99)}`],
  ])("echoed in a %i reach no event or error", async (status, body) => {
    const retry = { maxRetries: 1, initialDelayMs: 0 };
    const agent = agentOn(async () => new Response(body, { status }), { ...options, retry });
    const { events, error } = await collect(agent.stream("Hi", { includeRaw: true }));
    expect(error.message).toContain("[redacted]");
    expect(JSON.stringify([events, error.message])).not.toMatch(/live-tok|typed-key/);
  });

  test("that HTTP cannot carry are not quoted", async () => {
    const error = await failure(setUp([], { token: "line\nbreak-secret" }).agent.send("Hi"));
    expect(error.code).toBe("invalid_options");
    expect(error.message).not.toContain("break-secret");
  });

  test("are asked for once more after a 401", async () => {
    const token = vi.fn(({ refresh }) => (refresh ? "fresh" : "stale"));
    const turns = [turn.error(401), turn.text("Hi"), turn.error(401), turn.error(401)];
    const { agent, requests } = setUp(turns, { token });
    await agent.send("Hi");
    expect((await failure(agent.send("Hi"))).code).toBe("unauthorized");
    expect(requests.map(({ headers }) => headers.authorization.slice(7)).join()).toBe(
      "stale,fresh,stale,fresh",
    );
  });
});

test("__proto__ is plain data, as a key and as a call id, in patches too", async () => {
  const input = '{"__proto__": {"polluted": "yes"}, "constructor": {"prototype": {"polluted": 1}}}';
  const call = (fields) => delta({ tool_calls: [{ index: 0, ...fields }] });
  const fetch = streaming((request) =>
    request > 0
      ? [delta({ content: "Ok" }), finish()]
      : [
          call({ id: "__proto__", function: { name: "echo" } }),
          ...[...input].map((piece) => call({ function: { arguments: piece } })),
          finish("tool_calls"),
        ],
  );
  const echo = simpleTool((value, { shell }) => (shell("hello"), value));
  const chat = createChat({ agent: agentOn(fetch, { tools: { echo } }) });
  let partial;
  chat.listen((event) => {
    if (event.type === "tool.input.delta") partial = callsOf(chat.getState())[0].input;
  });
  await chat.sendMessage("Go");
  const [part] = callsOf(chat.getState());
  for (const value of [partial, part.input, part.output]) {
    expect(JSON.stringify(value)).toBe(input.replaceAll(" ", ""));
  }
  expect(part.toolCallId).toBe("__proto__");
  expect(Object.keys(chat.getState().shell)).toEqual(["__proto__"]);
  expect({}.polluted ?? {}.chunks).toBeUndefined();
});

describe("a stop", () => {
  test.each(DIALECTS)("at any event leaves a valid next request (%s)", async (dialect) => {
    const calls = [{ name: "weather", input: { city: "Oslo" } }, { name: "missing" }];
    const turns = [turn.toolCalls(calls, { text: "Hm.", reasoning: "Think." }), turn.text("Cold.")];
    const start = (options) =>
      setUp(turns, { dialect, tools: { weather } }).agent.stream("Go", options);
    const { events: whole } = await collect(start());
    for (const { seq } of whole.slice(0, -1)) {
      const run = start({ onEvent: (event) => event.seq === seq && run.abort() });
      const { events, result } = await collect(run);
      expect(result.status).toBe("aborted");
      expect(ofType(events, "step.done")).toHaveLength(ofType(events, "step.start").length);
      for (const call of callsOf(result)) expect(call.state).toMatch(/^output-/);
      await expectValidRequests(result.messages);
    }
  });

  test("signals a running tool, whose outcome is then unknown", async () => {
    const started = deferred();
    const tools = {
      hang: simpleTool((_, { signal }) => new Promise(() => started.resolve(signal))),
    };
    const { agent, requests } = setUp([turn.toolCall("hang"), turn.text("Ok")], { tools });
    const run = agent.stream("Go");
    const signal = await started.promise;
    run.abort();
    expect(signal.aborted).toBe(true);
    await agent.send("Well?", { messages: (await run.result).messages });
    expect(sent(requests[1])).toContain("outcome is unknown");
  });
});

test("a listener that throws, rejects or calls back in disturbs nothing", async () => {
  const reported = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => reported.mockRestore());
  let inner;
  const { agent } = setUp(() => turn.text("Hello"), {
    onEvent: () => {
      throw new Error("Thrown");
    },
  });
  const onEvent = async (event) => {
    if (event.type === "text.delta") inner ??= agent.send("Inner");
    throw new Error("Rejected");
  };
  const { events, result } = await collect(agent.stream("Outer", { onEvent }));
  expect([result.text, (await inner).text, typesOf(events).at(-1)]).toEqual([
    "Hello",
    "Hello",
    "run.done",
  ]);
  expect(new Set(reported.mock.calls.map((call) => call[1].message))).toEqual(
    new Set(["Thrown", "Rejected"]),
  );
});

describe("a wrong argument is named", () => {
  test.each([
    [{ baseURL: undefined }, /`baseURL` must be the URL/],
    [{ model: "" }, /`model`/],
    [{ dialect: "antropic" }, /`dialect` must be one of .*anthropic.*"antropic"/],
    [{ maxSteps: 0 }, /`maxSteps`/],
    [{ retry: { maxRetries: -1 } }, /`retry.maxRetries`/],
    [{ fallbackModels: [{ model: "m", dialect: "x" }] }, /`fallbackModels\[0\].dialect`/],
    [{ guardrails: { input: [() => true] } }, /`guardrails.input`/],
    [{ output: { schema: {}, mode: "final" } }, /`output.mode`/],
  ])("in %j", (options, message) => {
    expect(() => setUp([], options)).toThrow(message);
  });

  test.each([
    ["text", /`messages` must be an array/],
    [[null], /`messages\[0\]` must be a message/],
    [[{ role: "user", content: "Hi" }], /`messages\[0\].parts` must be an array/],
    [[{ id: "a", role: "robot", parts: [] }], /`messages\[0\].role`/],
    [[{ id: "a", role: "user", parts: [{ type: "text" }] }], /`messages\[0\].parts\[0\].text`/],
  ])("in the messages %j", async (messages, message) => {
    const error = await failure(setUp([]).agent.send("Hi", { messages }));
    expect(error).toMatchObject({
      code: "invalid_options",
      message: expect.stringMatching(message),
    });
  });

  test.each([
    [{ "has space": weather }, /`tools.has space`/],
    [{ t: {} }, /`tools.t.inputSchema`/],
    [
      { t: { inputSchema: { "~standard": { vendor: "old", validate() {} } } } },
      /Give `jsonSchema`/,
    ],
  ])("in the tools %#", async (tools, message) => {
    expect((await failure(setUp([], { tools }).agent.send("Hi"))).message).toMatch(message);
  });
});
