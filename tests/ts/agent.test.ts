import { createAgent, MillraceError, tool } from "millrace";
import { mockModel, turn } from "millrace/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import {
  agentOn,
  callsOf,
  collect,
  deferred,
  delta,
  DIALECTS,
  failure,
  finish,
  joined,
  never,
  ofType,
  partsOf,
  roundTrip,
  sent,
  setUp,
  simpleTool,
  streaming,
  typesOf,
  weather,
} from "../support/agent.js";
import { serve } from "../support/server.js";

describe.each(DIALECTS)("in %s", (dialect) => {
  test("a tool round trip gives its events in order, and a result", async () => {
    const turns = [
      turn.toolCall("weather", { city: "Oslo" }, { reasoning: "Look it up." }),
      turn.text("It is cold."),
    ];
    const { agent, requests } = setUp(turns, { dialect, tools: { weather } });
    const { events, result } = await collect(agent.stream("Weather?"));

    expect(
      typesOf(events)
        .filter((type) => !type.endsWith(".delta"))
        .join(" "),
    ).toBe(
      "run.start step.start reasoning.done tool.input.start tool.input.done step.done " +
        "tool.start tool.done step.start text.done step.done run.done",
    );
    expect(events.map((event) => event.seq)).toEqual([...events.keys()]);
    expect(new Set(events.map((event) => event.runId)).size).toBe(1);
    expect(roundTrip(events)).toStrictEqual(events);
    expect(result).toMatchObject({
      status: "complete",
      text: "It is cold.",
      finishReason: "stop",
      usage: { inputTokens: 20, outputTokens: 10 },
      pending: [],
      steps: [{ reasoning: "Look it up.", finishReason: "tool-calls" }, { toolCalls: [] }],
    });
    expect(callsOf(result)).toMatchObject([
      { type: "tool-weather", state: "output-available", output: { city: "Oslo", celsius: 4 } },
    ]);
    expect(sent(requests[1])).toContain("celsius");
  });
});

describe("the request", () => {
  test.each([
    ["claude-sonnet-4-5", "http://gateway.test/v1/messages", "2023-06-01"],
    ["gpt-4o", "http://gateway.test/v1/chat/completions", undefined],
  ])("follows the model id %s", async (model, url, version) => {
    const { agent, requests } = setUp([turn.text("Hi")], { model, token: "secret-token" });
    await agent.send("Hello");
    expect(requests[0].url).toBe(url);
    expect(requests[0].headers.authorization).toBe("Bearer secret-token");
    expect(requests[0].headers["anthropic-version"]).toBe(version);
    expect(requests[0].headers).not.toHaveProperty("anthropic-dangerous-direct-browser-access");
  });

  test("to Anthropic's own host has the browser-access header", async () => {
    const options = { model: "claude-x", baseURL: "https://api.anthropic.com/v1" };
    const { agent, requests } = setUp([turn.text("Hi")], options);
    await agent.send("Hello");
    expect(requests[0].headers["anthropic-dangerous-direct-browser-access"]).toBe("true");
  });

  test("reads token, headers, system and tools anew each time", async () => {
    let count = 0;
    const { agent, requests } = setUp([turn.toolCall("t1"), turn.text("Done")], {
      token: async () => `token-${++count}`,
      headers: () => ({ "x-count": `${count}` }),
      system: () => `System ${count}`,
      tools: () => ({ [`t${count}`]: simpleTool(() => "ok") }),
    });
    await agent.send("Go");
    const seen = requests.map(({ headers, body }) => [
      headers.authorization,
      headers["x-count"],
      body.messages[0].content,
      body.tools[0].function.name,
    ]);
    expect(seen).toEqual([
      ["Bearer token-1", "1", "System 1", "t1"],
      ["Bearer token-2", "2", "System 2", "t2"],
    ]);
  });

  test("carries its settings, and forces a call only until one is made", async () => {
    const model = mockModel([turn.toolCall("weather", { city: "Oslo" }), turn.text("Cold")], {
      strict: true,
    });
    const fetch = vi.fn(model);
    await agentOn(fetch, {
      tools: { weather },
      toolChoice: "required",
      temperature: 0.30000000000000004,
      maxOutputTokens: 50,
      reasoning: "low",
      credentials: "include",
      extraBody: { user: "u1", stream_options: null },
    }).send("Go", { model: "other" });
    const [first, second] = model.requests.map((request) => request.body);
    expect(first).toMatchObject({
      model: "other",
      tool_choice: "required",
      temperature: 0.30000000000000004,
      max_completion_tokens: 50,
      reasoning_effort: "low",
      user: "u1",
    });
    expect(first.tools[0].function.parameters.required).toEqual(["city"]);
    expect(first).not.toHaveProperty("stream_options");
    expect(second).not.toHaveProperty("tool_choice");
    expect(fetch).toHaveBeenCalledWith(
      expect.any(String),
      expect.objectContaining({ credentials: "include", body: expect.any(String) }),
    );
  });

  test("holds attachments whole, and a text file as text", async () => {
    const bytes = Uint8Array.from({ length: 300_000 }, (_, index) => index % 251);
    const files = [
      new File([bytes], "photo.png", { type: "image/png" }),
      new File(["\uFEFFnäme,age\r\n"], "people.csv", { type: "text/csv" }),
      {
        mediaType: "application/pdf",
        filename: "a.pdf",
        url: "data:application/pdf;base64,JVBERg==",
      },
    ];
    const { agent, requests } = setUp([turn.text("Seen")], { model: "claude-x" });
    const result = await agent.send({ text: "Look", files });
    expect(requests[0].body.messages[0].content).toMatchObject([
      { type: "image", source: { data: Buffer.from(bytes).toString("base64") } },
      { type: "text", text: "Attached file people.csv:\nnäme,age\r\n" },
      { type: "document", source: { data: "JVBERg==" } },
      { type: "text", text: "Look" },
    ]);
    expect(result.messages[0].parts.map((part) => part.type)).toEqual([
      "file",
      "file",
      "file",
      "text",
    ]);
  });

  test("never holds half an emoji", async () => {
    const tools = { half: simpleTool(() => "\udc4b") };
    const { agent, requests } = setUp([turn.toolCall("half"), turn.text("Hm")], { tools });
    await agent.send("Wave \ud83d");
    expect(sent(requests[1])).not.toMatch(/\\ud[89a-f]/i);
  });

  test("goes through the platform's fetch, query and all, and a stop closes the socket", async () => {
    const model = mockModel([turn.hold("Partial")], { strict: true });
    const hungUp = deferred();
    const server = await serve((request) => {
      request.signal.addEventListener("abort", hungUp.resolve);
      return model(request);
    });
    onTestFinished(server.close);
    const agent = createAgent({ model: "test", baseURL: `${server.url}/v1?api-version=1` });
    for await (const event of agent.stream("Hi")) if (event.type === "text.delta") break;
    await hungUp.promise;
    expect(model.requests[0].url).toBe(`${server.url}/v1/chat/completions?api-version=1`);
  });
});

describe("tools", () => {
  test("run side by side, and their results go back in call order", async () => {
    const second = deferred();
    const tools = {
      slow: simpleTool(() => second.promise.then(() => "first")),
      fast: simpleTool(() => "second"),
    };
    const turns = [turn.toolCalls([{ name: "slow" }, { name: "fast" }]), turn.text("Done")];
    const { agent, requests } = setUp(turns, { tools });
    const finished = [];
    await agent.send("Go", {
      onEvent: (event) => event.type === "tool.done" && second.resolve(finished.push(event.output)),
    });
    expect(finished).toEqual(["second", "first"]);
    const results = requests[1].body.messages.filter(({ role }) => role === "tool");
    expect(results.map(({ content }) => content)).toEqual(["first", "second"]);
  });

  test.each([
    ["at most 16 at once", Array(40).fill("free"), 16],
    ["alone, if sequential", ["free", "lone", "free", "lone"], 1],
  ])("run %s", async (_, names, most) => {
    let [running, peak] = [0, 0];
    const execute = async () => {
      peak = Math.max(peak, ++running);
      await new Promise(setImmediate);
      running--;
    };
    const tools = { free: simpleTool(execute), lone: simpleTool(execute, { sequential: true }) };
    const turns = [turn.toolCalls(names.map((name) => ({ name }))), turn.text("Done")];
    const result = await setUp(turns, { tools }).agent.send("Go");
    expect(peak).toBe(most);
    expect(callsOf(result).map((call) => call.output)).toEqual(names.map(() => null));
  });

  test("get the schema's value and a key, and their output is copied", async () => {
    const output = { when: new Date(0), list: [1] };
    const execute = vi.fn(() => output);
    const tools = { t: tool({ inputSchema: z.object({ n: z.number().default(3) }), execute }) };
    const result = await setUp([turn.toolCall("t"), turn.text("Ok")], { tools }).agent.send("Go");
    output.list.push(2);
    const [call] = callsOf(result);
    const { idempotencyKey } = call.toolMetadata.millrace;
    expect(idempotencyKey).toMatch(/[0-9a-f]{24}/);
    expect(execute.mock.calls).toMatchObject([
      [{ n: 3 }, { idempotencyKey, toolCallId: call.toolCallId }],
    ]);
    expect(call.output).toEqual({ when: "1970-01-01T00:00:00.000Z", list: [1] });
  });

  test("keep the provider's id unless the conversation has used it", async () => {
    const call = turn.toolCall("t", {}, { id: "call_0" });
    const turns = [call, call, turn.text("One"), call, turn.text("Two")];
    const { agent } = setUp(turns, { tools: { t: simpleTool(() => 1) } });
    const first = await agent.send("Go");
    const second = await agent.send("Again", { messages: first.messages });
    const ids = [...callsOf(first), ...callsOf(second)].map((part) => part.toolCallId);
    expect(ids[0]).toBe("call_0");
    expect(new Set(ids).size).toBe(3);
  });

  test.each([
    [{ maxSteps: 2 }, 2],
    [{}, 24],
  ])("stop at %j", async (options, steps) => {
    let count = 0;
    const tools = { t: simpleTool(() => count++) };
    const result = await setUp(() => turn.toolCall("t"), { tools, ...options }).agent.send("Go");
    expect(result.status).toBe("max-steps");
    expect(callsOf(result).map((call) => call.state)).toEqual(
      Array(steps).fill("output-available"),
    );
  });
});

describe("a run", () => {
  test("finishes without being read, and its events wait", async () => {
    const run = setUp([turn.text("Hello there")]).agent.stream("Hi");
    expect((await run.result).text).toBe("Hello there");
    expect(joined((await collect(run)).events)).toBe("Hello there");
  });

  test("is aborted by leaving the loop, keeping its text", async () => {
    const fetch = streaming(() => [delta({ content: "So far" }), never]);
    const run = agentOn(fetch).stream("Hi");
    for await (const event of run) if (event.type === "text.delta") break;
    const result = await run.result;
    expect(result).toMatchObject({
      status: "aborted",
      text: "So far",
      steps: [{ text: "So far" }],
    });
    expect(result.messages[1]).toMatchObject({
      status: "incomplete",
      metadata: { millrace: { reason: "aborted" } },
    });
    expect(fetch.seen.cancelled).toBe(true);
  });

  test("whose signal is already aborted sends nothing", async () => {
    const { agent, requests } = setUp([]);
    const { events } = await collect(agent.stream("Hi", { signal: AbortSignal.abort() }));
    expect(events).toMatchObject([{ type: "run.start" }, { result: { status: "aborted" } }]);
    expect(requests).toEqual([]);
  });

  test("that fails emits error and run.done, then throws; an unread result stays quiet", async () => {
    const { events, error } = await collect(setUp([turn.error(500)]).agent.stream("Hi"));
    expect(typesOf(events).slice(-3)).toEqual(["step.done", "error", "run.done"]);
    expect(error).toBeInstanceOf(MillraceError);
    expect(error.result).toMatchObject({ status: "error", steps: [{ finishReason: "error" }] });
    expect(error.result.messages).toHaveLength(1);
  });

  test.each(["length", "content-filter"])(
    "that ends by %s is complete but marked",
    async (reason) => {
      const result = await setUp([turn.text("Cut", { finishReason: reason })]).agent.send("Hi");
      expect(result).toMatchObject({ status: "complete", finishReason: reason });
      expect(result.messages[1]).toMatchObject({
        status: "incomplete",
        metadata: { millrace: { reason } },
      });
    },
  );

  test("continues after a pause finish, as a new step", async () => {
    const turns = [turn.text("Searching.", { finishReason: "pause" }), turn.text("Found.")];
    const { agent, requests } = setUp(turns, { dialect: "anthropic" });
    const result = await agent.send("Hi");
    expect(result.steps.map((step) => step.finishReason)).toEqual(["pause", "stop"]);
    expect(requests[1].body.messages.at(-1).role).toBe("assistant");
  });

  test("never changes the history that it is given", async () => {
    const messages = [
      { id: "a", role: "user", parts: [{ type: "text", text: "Earlier", extra: 1 }] },
    ];
    const before = roundTrip(messages);
    const result = await setUp([turn.text("Hi")]).agent.send("Now", { messages });
    expect(messages).toEqual(before);
    expect(result.messages[0]).toBe(messages[0]);
  });

  test("takes a history whose ids are empty, as the AI SDK may leave them", async () => {
    const say = (role, text) => ({ id: "", role, parts: [{ type: "text", text }] });
    const { agent, requests } = setUp([turn.text("Four")]);
    await agent.send("Three", { messages: [say("user", "One"), say("assistant", "Two")] });
    expect(requests[0].body.messages.map(({ content }) => content)).toEqual([
      "One",
      "Two",
      "Three",
    ]);
  });

  test("goes on after a failure without doubling text or running a tool twice", async () => {
    const execute = vi.fn(() => "ok");
    const turns = [
      turn.toolCall("t"),
      turn.text("Half an ans", { cut: true }),
      turn.text("An answer"),
    ];
    const { agent, requests } = setUp(turns, { tools: { t: simpleTool(execute) } });
    const { result: failed } = await failure(agent.send("Go"));
    const { result, events } = await collect(agent.resume(roundTrip(failed.messages)));
    expect(partsOf(result)).toMatchObject([{ output: "ok" }, { text: "An answer" }]);
    expect(result.messages[1]).toMatchObject({ id: failed.messages[1].id, status: "complete" });
    expect(ofType(events, "step.reset")).toHaveLength(1);
    expect(requests[2].body).toEqual(requests[1].body);
    expect(execute).toHaveBeenCalledOnce();
  });

  test("splits think tags when asked, however they are cut", async () => {
    const text = "<think>Plan <b></think>Use a < b <thin";
    for (const size of [1, 2, 5, 100]) {
      const pieces = text.match(new RegExp(`.{1,${size}}`, "g"));
      const fetch = streaming(() => [...pieces.map((content) => delta({ content })), finish()]);
      const split = await agentOn(fetch, { compat: { thinkTags: true } }).send("Hi");
      expect(split.steps).toMatchObject([{ reasoning: "Plan <b>", text: "Use a < b <thin" }]);
      expect((await agentOn(fetch, { compat: { thinkTags: false } }).send("Hi")).text).toBe(text);
    }
  });
});
