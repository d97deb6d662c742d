import { context, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from "@opentelemetry/sdk-trace-base";
import * as conventions from "@opentelemetry/semantic-conventions/incubating";
import { createAgent, createChat } from "millrace";
import { traceRuns } from "millrace/otel";
import { createHandler, memoryStore } from "millrace/server";
import { mockModel, turn } from "millrace/testing";
import { subagent } from "millrace/tools";
import { beforeEach, expect, test } from "vitest";
import { clientOf } from "../support/surfaces.js";

const exporter = new InMemorySpanExporter();
trace.setGlobalTracerProvider(
  new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }),
);
context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
beforeEach(() => exporter.reset());

const inputSchema = { type: "object" };
const tools = {
  weather: { inputSchema, execute: () => "private output" },
  broken: { inputSchema, execute: () => Promise.reject(new Error("private failure")) },
};
const usage = { inputTokens: 9, outputTokens: 4, cacheReadTokens: 2, reasoningTokens: 1 };
const roundTrip = [
  turn.toolCall("weather", { city: "private input" }, { id: "c1" }),
  turn.text("private answer", { usage }),
];

const agentOn = (turns, options?) =>
  createAgent({
    model: "m",
    baseURL: "/v1",
    fetch: mockModel(turns, { strict: true }),
    retry: false,
    tools,
    ...options,
  });
const spans = () => exporter.getFinishedSpans();
const parentOf = (span) =>
  spans().find((other) => other.spanContext().spanId === span.parentSpanContext?.spanId);
const family = () => spans().map((span) => [span.name, parentOf(span)?.name]);
const exported = () =>
  JSON.stringify(spans().map(({ attributes, events, status }) => [attributes, events, status]));

test("a run, its model calls and its tools are spans under the caller's", async () => {
  const onEvent = traceRuns({ agentName: "guide", provider: "openai" });
  await trace.getTracer("app").startActiveSpan("request", async (span) => {
    await agentOn(roundTrip, { onEvent }).send("Hi");
    span.end();
  });

  expect(family()).toEqual([
    ["chat m", "invoke_agent guide"],
    ["execute_tool weather", "invoke_agent guide"],
    ["chat m", "invoke_agent guide"],
    ["invoke_agent guide", "request"],
    ["request", undefined],
  ]);
  const [, tool, answer, run] = spans();
  expect(answer.kind).toBe(SpanKind.CLIENT);
  expect(answer.attributes).toEqual({
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": "openai",
    "gen_ai.request.model": "m",
    "gen_ai.response.finish_reasons": ["stop"],
    "gen_ai.response.time_to_first_chunk": expect.any(Number),
    "gen_ai.usage.input_tokens": 9,
    "gen_ai.usage.output_tokens": 4,
    "gen_ai.usage.cache_read.input_tokens": 2,
    "gen_ai.usage.reasoning.output_tokens": 1,
  });
  expect(tool.attributes).toMatchObject({
    "gen_ai.tool.name": "weather",
    "gen_ai.tool.call.id": "c1",
  });
  expect(run.attributes["gen_ai.usage.input_tokens"]).toBe(19);
});

test.each([false, true])("with captureContent %s", async (captureContent) => {
  const turns = [
    turn.toolCall("broken"),
    ...roundTrip,
    turn.error(400, { message: "private refusal" }),
  ];
  const agent = agentOn(turns, { onEvent: traceRuns({ captureContent }) });
  await agent.send("private question");
  await expect(agent.send("Again")).rejects.toThrow();

  const found = new Set(exported().match(/(?<=private )\w+/g));
  expect([...found].sort()).toEqual(
    captureContent ? ["answer", "failure", "input", "output", "question", "refusal"] : [],
  );
  const names = spans().flatMap((span) => Object.keys(span.attributes));
  const unknown = names.filter((name) => !Object.values(conventions).includes(name));
  expect(new Set(unknown)).toEqual(new Set(["millrace.run.status"]));
});

test("failures mark their spans with a type", async () => {
  const agent = agentOn([turn.toolCall("broken"), turn.error(429)], { onEvent: traceRuns() });
  await expect(agent.send("Hi")).rejects.toThrow();

  expect(spans().map(({ status, attributes }) => [status.code, attributes["error.type"]])).toEqual([
    [SpanStatusCode.UNSET, undefined],
    [SpanStatusCode.ERROR, "tool_error"],
    [SpanStatusCode.ERROR, "rate_limited"],
    [SpanStatusCode.ERROR, "rate_limited"],
  ]);
});

test("a retry is an event on its model call", async () => {
  const options = { onEvent: traceRuns(), retry: { initialDelayMs: 0 } };
  await agentOn([turn.error(503), turn.text("Ok")], options).send("Hi");

  expect(spans()[0].events).toMatchObject([
    { name: "provider.retry", attributes: { "error.type": "server_error" } },
  ]);
});

test("a sub-agent's run is under its tool", async () => {
  const helper = subagent({
    agent: agentOn([turn.text("Found")], { model: "small" }),
    description: "Finds",
  });
  const turns = [turn.toolCall("helper", { task: "Find" }), turn.text("Ok")];
  await agentOn(turns, { tools: { helper }, onEvent: traceRuns() }).send("Hi");

  expect(family().slice(1, 4)).toEqual([
    ["chat small", "invoke_agent helper"],
    ["invoke_agent helper", "execute_tool helper"],
    ["execute_tool helper", "invoke_agent"],
  ]);
});

test("runs at the same time have traces of their own", async () => {
  const agent = agentOn(() => turn.text("Ok"), { onEvent: traceRuns() });
  await Promise.all([agent.send("One"), agent.send("Two")]);

  const calls = spans().filter(({ name }) => name === "chat m");
  expect(new Set(calls.map(parentOf)).size).toBe(2);
});

test("stopping a chat ends every span, and is no error", async () => {
  const chat = createChat({ agent: agentOn([turn.hold("So")]) });
  chat.listen(traceRuns());
  chat.listen(({ type }) => type === "text.delta" && chat.stop());
  await chat.sendMessage("Hi");

  expect(spans().map(({ status }) => status.code)).toEqual([
    SpanStatusCode.UNSET,
    SpanStatusCode.UNSET,
  ]);
  expect(spans()[1].attributes["millrace.run.status"]).toBe("aborted");
});

test("finish reasons are spelled as in the conventions", async () => {
  const turns = [roundTrip[0], turn.text("No", { finishReason: "content-filter" })];
  await agentOn(turns, { onEvent: traceRuns({ captureContent: true }) }).send("Hi");

  const reasons = spans().flatMap(
    ({ attributes }) => attributes["gen_ai.response.finish_reasons"] ?? [],
  );
  expect(reasons).toEqual(["tool_call", "content_filter", "content_filter"]);
  const [output] = JSON.parse(spans().at(-1).attributes["gen_ai.output.messages"]);
  expect(output.finish_reason).toBe("content_filter");
});

test.each(["a chat", "a handler", "a store", "the option"])(
  "every span has the conversation's id from %s",
  async (from) => {
    const helper = subagent({ description: "Helps", agent: agentOn(roundTrip) });
    const conversationId = from === "the option" ? "mine" : undefined;
    const turns = [turn.toolCall("helper", { task: "Look" }), turn.text("Done")];
    const agent = agentOn(turns, { tools: { helper }, onEvent: traceRuns({ conversationId }) });
    const store = from === "a store" ? memoryStore() : undefined;
    const handler = createHandler(agent, {
      secret: "a secret that is long enough to sign with",
      store,
      authorize: () => "ann",
    });
    const isRemote = from === "a handler" || store;
    const chat = createChat({
      agent: isRemote ? clientOf(handler, store && { threads: "server" }) : agent,
    });
    await chat.sendMessage("Hi");
    await handler.close();

    const ids = spans().map(
      ({ attributes }) => attributes[conventions.ATTR_GEN_AI_CONVERSATION_ID],
    );
    expect(ids).toEqual(Array(8).fill(conversationId ?? chat.getState().threadId));
    expect(ids[0]).toEqual(expect.any(String));
    chat.dispose();
  },
);
