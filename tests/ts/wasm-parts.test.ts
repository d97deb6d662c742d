// The inlined builds are split into parts. Calling into one that is not loaded would trap.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { configureWasm, createChat } from "millrace";
import { connect } from "millrace/remote";
import { createHandler, memoryStore } from "millrace/server";
import { turn } from "millrace/testing";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { unpack } from "../../pkg/src/shim/wasm/unpack.js";
import { pack } from "../../scripts/lib/wasm/pack.mjs";
import { failure, record, setUp, simpleTool } from "../support/agent.js";

const whole = readFileSync(createRequire(import.meta.url).resolve("millrace/agent.wasm"));
const DIALECTS = ["openai-chat", "openai-responses", "anthropic", "gemini", "bedrock"];
let linkedParts;

beforeEach(async () => {
  // A change of source replaces the instance, so each test starts with no part.
  configureWasm({ agent: new Uint8Array(whole) });
  await setUp([turn.text("Hello")]).agent.send("Hi");
  configureWasm({ agent: undefined });
  const link = vi.spyOn(WebAssembly, "instantiate");
  // Node instantiates modules of its own, too.
  linkedParts = () => link.mock.calls.filter(([, imports]) => imports?.[""]).length;
});

afterEach(() => {
  configureWasm({ agent: undefined });
  vi.restoreAllMocks();
});

/** A refusal that is repaired, a call with reasoning, structured output, and an error. */
async function converse(dialect) {
  const { agent, requests } = setUp(
    [
      turn.error(400, { message: "Unsupported parameter: temperature" }),
      turn.toolCall("look", {}, { reasoning: "Hmm." }),
      turn.text('{"seen":true}'),
      turn.error(400, { message: "The prompt is too long" }),
    ],
    { dialect, temperature: 0.5, tools: { look: simpleTool(() => "A cat") } },
  );
  const schema = { type: "object", properties: { seen: { type: "boolean" } } };
  const { output } = await agent.send("Look", { output: { schema } });
  const { code } = await failure(agent.send("Again"));
  return { output, code, bodies: requests.map(({ url, body }) => [url, Object.keys(body)]) };
}

test.each(DIALECTS)("%s needs no other dialect, and acts as in the whole build", async (name) => {
  const fromParts = await converse(name);
  expect(fromParts).toMatchObject({ output: { seen: true }, code: "context_overflow" });
  expect(linkedParts()).toBe(3);

  configureWasm({ agent: new Uint8Array(whole) });
  expect(await converse(name)).toEqual(fromParts);
  expect(linkedParts()).toBe(3);
});

test.each(DIALECTS)("a plain reply from %s needs only that part", async (dialect) => {
  const { agent } = setUp([turn.text("Hello", { reasoning: "Hmm." }), turn.error(500)], {
    dialect,
  });
  const { messages } = await agent.send("Hi");
  expect((await failure(agent.send("Again", { messages }))).code).toBe("server_error");
  expect(linkedParts()).toBe(1);
});

test.each(DIALECTS)("%s can decline its tools while their part is on its way", async (dialect) => {
  const link = vi.mocked(WebAssembly.instantiate);
  const linkAtOnce = async (module, imports) => new WebAssembly.Instance(module, imports);
  // The dialect and the declarations arrive, and the next part never does.
  link.mockImplementationOnce(linkAtOnce).mockImplementationOnce(linkAtOnce);
  link.mockImplementation(() => new Promise(() => {}));
  await setUp([turn.text("Hello")], { dialect }).agent.send("Hi");
  const { agent, requests } = setUp([turn.text('{"name":"other"}')], {
    dialect,
    tools: { look: simpleTool(() => "A cat") },
  });

  expect((await agent.send("Hi")).text).toBe('{"name":"other"}');
  expect(JSON.stringify(requests[0].body)).toContain("look");
  await vi.waitFor(() => expect(linkedParts()).toBe(3));
});

describe("the extended part is loaded in time for", () => {
  const question = { id: "question", role: "user", parts: [{ type: "text", text: "Hi" }] };
  const check = { name: "check", check: () => undefined };
  const called = [turn.toolCall("look"), turn.text("Hello")];

  test.each([
    ["a tool", called, { tools: { look: simpleTool(() => "A cat") } }],
    ["a call of a tool that was never offered", called, {}],
    ["an input guardrail", [turn.text("Hello")], { guardrails: { input: [check] } }],
    ["an output guardrail", [turn.text("Hello")], { guardrails: { output: [check] } }],
  ])("%s", async (_, turns, options) => {
    expect((await setUp(turns, options).agent.send("Hi")).text).toBe("Hello");
    expect(linkedParts()).toBe("tools" in options ? 3 : 2);
  });

  test("structured output", async () => {
    const { agent } = setUp([turn.text("[1]")]);
    const { output } = await agent.send("Hi", { output: { schema: { type: "array" } } });
    expect(output).toEqual([1]);
  });

  test("a history with a call, though no tool is offered", async () => {
    const call = { type: "tool-look", toolCallId: "call", input: {} };
    const parts = [{ ...call, state: "output-available", output: "A cat" }];
    const { agent, requests } = setUp([turn.text("Hello")]);
    await agent.send("Again", { messages: [question, { id: "reply", role: "assistant", parts }] });
    expect(JSON.stringify(requests[0].body)).toContain("A cat");
  });

  test("a mode's tool, whose call comes as text", async () => {
    const { agent } = setUp([turn.text('{"name":"look","arguments":{}}'), turn.text("Hello")], {
      modes: { own: { tools: { look: simpleTool(() => "A cat") } } },
      compat: { textToolCalls: true },
    });
    expect((await agent.send("Hi")).text).toBe("Hello");
  });

  test("a resumed message", async () => {
    const metadata = { millrace: { midStep: true } };
    const cut = { id: "cut", role: "assistant", status: "incomplete", parts: [], metadata };
    const { text } = await setUp([turn.text("Hello")]).agent.resume([question, cut]).result;
    expect(text).toBe("Hello");
  });

  test("the failure of a turn that server code began", async () => {
    const { agent } = setUp([turn.error(503)], { retry: { maxRetries: 0 } });
    const onFinish = vi.fn();
    const options = { store: memoryStore(), authorize: () => "u", onError() {}, onFinish };
    const handler = createHandler(() => agent, { ...options, secret: "s".repeat(32) });
    await handler.thread("u", "order").send("Shipped");
    await vi.waitFor(() => expect(onFinish).toHaveBeenCalled());
    await handler.close();
    expect(onFinish.mock.calls[0][0].error).toMatchObject({ status: 503, restMs: 1_000 });
  });

  test("a message that an AI SDK route goes on with", async () => {
    const call = { type: "tool-look", toolCallId: "call", input: {} };
    const parts = [{ ...call, state: "approval-requested", approval: { id: "approval" } }];
    const records = [
      { type: "tool-output-available", toolCallId: "call", output: "A cat" },
      { type: "finish" },
    ];
    const fetch = async () => new Response(records.map(record).join(""));
    const history = [question, { id: "reply", role: "assistant", parts }];
    const { messages } = await connect({ protocol: "ai-sdk", url: "/api/chat", fetch }).resume(
      history,
      { replies: [{ toolCallId: "call", approved: true }] },
    ).result;
    expect(messages[1].parts).toMatchObject([{ state: "output-available", output: "A cat" }]);
  });
});

test.each([
  ["an ordinary tool does not load", simpleTool(() => "A cat"), 3],
  ["a background tool loads", simpleTool(() => "A cat", { background: true }), 4],
  ["a deferred call loads", simpleTool((_, { defer }) => defer()), 4],
])("in a chat, %s the part for tasks", async (_, look, count) => {
  const turns = [turn.toolCall("look"), turn.text("Hello"), turn.text("Hello")];
  const chat = createChat({ agent: setUp(turns, { tools: { look } }).agent });
  await chat.sendMessage("Hi");
  expect([chat.getState().error, linkedParts()]).toEqual([undefined, count]);
  chat.dispose();
});

test("a fallback on another dialect loads that one in the middle of the run", async () => {
  const { agent, requests } = setUp([turn.error(500), turn.text("Hello")], {
    fallbackModels: [{ model: "gemini-3-pro", dialect: "gemini" }],
  });
  expect((await agent.send("Hi")).text).toBe("Hello");
  expect(requests.map(({ dialect }) => dialect)).toEqual(["openai-chat", "gemini"]);
  expect(linkedParts()).toBe(2);
});

test("a model that the core sends to Responses loads that part, and not Chat's", async () => {
  const { agent, requests } = setUp([turn.text("Hello")], {
    model: "gpt-5.6",
    baseURL: "https://api.openai.com/v1",
    tools: { look: simpleTool(() => "A cat") },
  });
  expect((await agent.send("Hi")).text).toBe("Hello");
  // The other two are for the tool.
  await vi.waitFor(() => expect(linkedParts()).toBe(3));
  expect(requests[0].dialect).toBe("openai-responses");
});

test("a run that is stopped while its part loads sends nothing", async () => {
  const { agent, requests } = setUp([turn.text("Hello")]);
  const run = agent.stream("Hi");
  vi.mocked(WebAssembly.instantiate).mockImplementationOnce((module, imports) => {
    run.abort();
    return Promise.resolve(new WebAssembly.Instance(module, imports));
  });
  expect((await run.result).status).toBe("aborted");
  expect((await agent.send("Hi")).text).toBe("Hello");
  expect(requests).toHaveLength(1);
});

test("`reasoning` has a part of its own, which a fallback loads too", async () => {
  const fallbackModels = [{ model: "gpt-5.5", reasoning: "low" }];
  const { agent, requests } = setUp([turn.error(500), turn.text("Hello")], { fallbackModels });
  await agent.send("Hi");
  expect([requests[1].body.reasoning_effort, linkedParts()]).toEqual(["low", 2]);
});

test("compaction has a part of its own", async () => {
  await setUp([turn.text("Hello")], { compaction: { contextWindow: 1000 } }).agent.send("Hi");
  expect(linkedParts()).toBe(2);
});

describe("the part that keeps what was written", () => {
  const messages = Array.from({ length: 40 }, (_, at) => ({
    id: `m${at}`,
    role: at % 2 ? "assistant" : "user",
    parts: [{ type: "text", text: `Text ${at}. `.repeat(100) }],
  }));
  const answering = () => setUp(() => turn.text("Hello"));

  test("is loaded only for a long history that will be sent again", async () => {
    const { agent } = answering();
    await agent.send("Hi", { messages });
    await createChat({ agent }).sendMessage("Hi");
    expect(linkedParts()).toBe(1);
    await createChat({ agent, messages }).sendMessage("Hi");
    await vi.waitUntil(() => linkedParts() === 2);
  });

  test.each([
    ["never arrives", () => new Promise(() => {})],
    ["fails to load", () => Promise.reject(new Error("Offline"))],
  ])("holds up no request if it %s", async (_, load) => {
    const { agent, requests } = answering();
    await agent.send("Hi");
    vi.mocked(WebAssembly.instantiate).mockImplementation(load);
    const chat = createChat({ agent, messages });
    await chat.sendMessage("One");
    await vi.waitUntil(() => linkedParts() > 1);
    await chat.sendMessage("Two");
    expect(chat.getState().error).toBeUndefined();
    expect(requests[2].body.messages).toHaveLength(43);
  });
});

test("unpacking gives back any bytes, also those that are no instructions", async () => {
  const noise = Uint8Array.from({ length: 100 }, (_, at) => (at * 167 + 13) % 256);
  const binary = Buffer.from([...whole.subarray(0, 8), 10, noise.length, ...noise, 11, 2, 65, 32]);
  expect(Buffer.from(await unpack(await pack(binary)))).toEqual(binary);
});
