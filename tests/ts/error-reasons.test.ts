// The reason behind a refusal or a cut. The wordings are those of real servers.

import { turn } from "millrace/testing";
import { expect, test } from "vitest";
import { agentOn, collect, failure, ofType, record, setUp, streaming } from "../support/agent.js";

const refusedWith = (status, error) =>
  failure(agentOn(async () => Response.json({ error }, { status })).send("Hi"));
const wrapped = (inner) => ({ message: "Provider returned error", metadata: { raw: inner } });
const json = (error) => JSON.stringify({ error });

test.each([
  "The input (9 tokens) is longer than the model's context length (8 tokens).",
  "Range of input length should be [1, 8]",
  "invalid params, context window exceeds limit",
  "prompt token count of 9 exceeds the limit of 8",
  "Input length 9 exceeds the maximum allowed input length of 8 tokens.",
  "Input length 9 exceeds context length 8",
  "Prompt exceeds max length",
  "tokens in request more than max tokens allowed",
  "Prompt 超长",
  "Requested tokens (9) exceed context window of 8",
  "The estimated number of tokens (9) exceeded this model context window limit (8).",
  "requested input length 9 exceeds maximum input length 8",
  "The model's context length is only 8 tokens",
  "Prompt has 9 tokens, but the configured context size is 8 tokens",
  "Input tokens exceed the configured limit of 8 tokens.",
  "too many tokens: total number of tokens in the prompt cannot exceed 8",
])("%s is an overflow", async (message) => {
  expect((await refusedWith(400, { message })).code).toBe("context_overflow");
});

test.each([
  [400, "You have reached your specified API usage limits.", "quota_exceeded"],
  [400, "You have reached your specified workspace API usage limits.", "quota_exceeded"],
  [
    429,
    "Your team has either used all available credits or reached its monthly spending limit.",
    "quota_exceeded",
  ],
  [403, "Key limit exceeded", "quota_exceeded"],
  [400, "Budget has been exceeded! Current cost: 2, Max budget: 1", "quota_exceeded"],
  [429, "You exceeded your current quota. Please retry in 10s.", "rate_limited"],
  [429, "Too many tokens, please wait before trying again.", "rate_limited"],
  [503, "Throttling error: Too many tokens", "server_error"],
])("a %i with %s is %s", async (status, message, code) => {
  expect((await refusedWith(status, { message })).code).toBe(code);
});

test.each([
  [400, wrapped(json({ message: "prompt is too long" })), "context_overflow", "prompt is too long"],
  [400, wrapped("upstream said no"), "bad_request", "upstream said no"],
  [400, wrapped(json({ type: "overloaded_error", message: "Busy" })), "server_error", "Busy"],
  [
    502,
    wrapped({ error: { code: "insufficient_quota", message: "Pay" } }),
    "quota_exceeded",
    "Pay",
  ],
  [429, wrapped(json({ type: "invalid_request_error", message: "Slow" })), "rate_limited", "Slow"],
  [
    500,
    { message: json({ code: 400, message: json({ code: 429, message: "Slow" }) }) },
    "rate_limited",
    "Slow",
  ],
  [
    400,
    { message: `AnthropicException - ${json({ message: "No such block" })}` },
    "bad_request",
    "No such block",
  ],
])("a gateway's %i around %j is %s", async (status, error, code, words) => {
  const { message, ...rest } = await refusedWith(status, error);
  expect(rest).toMatchObject({ code, status });
  expect(message.endsWith(` ${words}`), message).toBe(true);
});

test("an error inside a stream is unwrapped too", async () => {
  const error = { code: 400, ...wrapped(json({ message: "prompt is too long" })) };
  const failed = await failure(agentOn(streaming(() => [record({ error })])).send("Hi"));
  expect(failed.code).toBe("context_overflow");
});

test("a spend cap starts the fallback", async () => {
  const capped = turn.error(400, { message: "You have reached your specified API usage limits." });
  const { agent } = setUp([capped, turn.text("Hi")], { fallbackModels: ["other"] });
  expect((await agent.send("Hi")).text).toBe("Hi");
});

test.each([
  ["retry-after", "0.002"],
  ["retry-after-ms", "2"],
  ["x-ms-retry-after-ms", "2"],
  ["x-amz-retry-after", "2"],
])("%s: %s is two milliseconds", async (name, value) => {
  const turns = [turn.error(429, { headers: { [name]: value } }), turn.text("Hi")];
  const { events } = await collect(setUp(turns, { retry: {} }).agent.stream("Hi"));
  expect(ofType(events, "provider.retry")).toMatchObject([{ delayMs: 2 }]);
});

test.each([
  ["CONTINUATION", "length"],
  ["LANGUAGE", "content-filter"],
  ["TOO_MANY_TOOL_CALLS", "error"],
  ["UNEXPECTED_TOOL_CALL", "error"],
  ["IMAGE_OTHER", "interrupted"],
  ["abort", "interrupted"],
])("a reply that ends with %s is incomplete", async (finishReason, reason) => {
  const frame = { candidates: [{ content: { parts: [{ text: "Half a" }] }, finishReason }] };
  const agent = agentOn(
    streaming(() => [record(frame)]),
    { dialect: "gemini" },
  );
  const { result } = await collect(agent.stream("Hi"));
  expect(result.text).toBe("Half a");
  expect(result.messages.at(-1)).toMatchObject({
    status: "incomplete",
    metadata: { millrace: { reason } },
  });
});
