// An AI SDK client links its code for calls when the first one comes. Calling it earlier would trap.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { configureWasm, createChat } from "millrace";
import { connect } from "millrace/remote";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { collect, partsOf, typesOf } from "../support/agent.js";
import { sse } from "./support.js";

const whole = readFileSync(createRequire(import.meta.url).resolve("millrace/remote.wasm"));
const words = [
  { type: "text-start", id: "0" },
  { type: "text-delta", id: "0", delta: "Hello" },
  { type: "text-end", id: "0" },
];
const call = [
  { type: "tool-input-start", toolCallId: "call", toolName: "look" },
  { type: "tool-input-delta", toolCallId: "call", inputTextDelta: '{"at":1}' },
  { type: "tool-input-available", toolCallId: "call", toolName: "look", input: { at: 1 } },
  { type: "tool-output-available", toolCallId: "call", output: "A cat" },
];
const finish = { type: "finish" };
const agentFor = (...chunks) =>
  connect({ protocol: "ai-sdk", url: "/chat", fetch: async () => new Response(sse(...chunks)) });
let link;
/** Node instantiates modules of its own, too. */
const linkedParts = () => link.mock.calls.filter(([, imports]) => imports?.[""]).length;

beforeEach(async () => {
  // A change of source replaces the instance, so each test starts with no part.
  configureWasm({ remote: new Uint8Array(whole) });
  await agentFor(finish).send("Hi");
  configureWasm({ remote: undefined });
  link = vi.spyOn(WebAssembly, "instantiate");
});

afterEach(() => void vi.restoreAllMocks());

test("a reply with every other kind of chunk needs no part", async () => {
  const others = [
    { type: "start-step" },
    { type: "reasoning-delta", id: "0", delta: "Hmm" },
    { type: "reset-step" },
    { type: "source-url", sourceId: "a", url: "https://a.test/" },
    { type: "file", mediaType: "image/png", url: "https://a.test/a.png" },
    { type: "data-output", data: { state: "streaming" } },
    { type: "custom", kind: "a.b" },
    { type: "steering-message", id: "s", parts: [] },
    { type: "message-metadata", messageMetadata: { a: 1 } },
  ];
  const run = agentFor(...others, ...words, finish).stream("Hi", { includeRaw: true });
  expect((await collect(run)).result).toMatchObject({ status: "complete", text: "Hello" });
  expect(linkedParts()).toBe(0);
});

test.each([
  ["an error", [{ type: "error", errorText: "No" }], "provider_error"],
  ["a cut", [], "truncated"],
])("nor does one that ends in %s", async (_, last, code) => {
  const { error } = await collect(agentFor(...words, ...last).stream("Hi"));
  expect(error.code).toBe(code);
});

test.each([
  ["first", [...call, ...words, finish]],
  ["after some text", [...words, ...call, finish]],
  ["before a cut", [...words, ...call.slice(0, 2)]],
])("a call that comes %s gives the events of the whole build", async (_, chunks) => {
  const fromParts = await collect(agentFor(...chunks).stream("Hi"));
  expect(linkedParts()).toBe(1);
  configureWasm({ remote: new Uint8Array(whole) });
  const { events, result } = await collect(agentFor(...chunks).stream("Hi"));
  expect(typesOf(events)).toContain("tool.input.delta");
  expect(typesOf(fromParts.events)).toEqual(typesOf(events));
  expect(partsOf(fromParts.result)).toEqual(partsOf(result));
});

test("a part that fails to load fails the run, which keeps its text, and is loaded by the next", async () => {
  link.mockRejectedValueOnce(new Error("Out of memory"));
  const chat = createChat({ agent: agentFor(...words, ...call, finish) });
  await chat.sendMessage("Hi");
  expect(chat.getState().error.message).toContain("Out of memory");
  expect(partsOf(chat.getState())).toMatchObject([{ text: "Hello" }]);
  await chat.sendMessage("Again");
  expect(partsOf(chat.getState())).toMatchObject([{ text: "Hello" }, { output: "A cat" }]);
});
