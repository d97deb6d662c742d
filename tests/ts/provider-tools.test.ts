import { mockModel, turn } from "millrace/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import {
  agentOn,
  collect,
  DIALECTS,
  ofType,
  record,
  setUp,
  simpleTool,
  weather,
} from "../support/agent.js";

const providerTools = {
  "openai-chat": [{ type: "browser_search" }],
  "openai-responses": [{ type: "web_search" }],
  anthropic: [{ type: "web_search_20250305", name: "web_search" }],
  gemini: [{ googleSearch: {} }],
  bedrock: [{ systemTool: { name: "nova_grounding" } }],
};
const done = turn.text("Done");
const declared = ({ body }) => body.tools ?? body.toolConfig?.tools;

async function requestWith(options) {
  const { agent, requests } = setUp([done], { providerTools, ...options });
  const { events } = await collect(agent.stream("Hi"));
  return { ...requests[0], notices: ofType(events, "notice").map(({ text }) => text) };
}

describe.each(DIALECTS)("%s", (dialect) => {
  test("its own tools follow the app's, and no other dialect's are sent", async () => {
    const plain = await requestWith({ dialect, tools: { weather }, providerTools: undefined });
    const request = await requestWith({ dialect, tools: { weather } });
    expect(declared(request)).toEqual([...declared(plain), ...providerTools[dialect]]);
    expect(request.notices).toEqual([]);
    expect(declared(await requestWith({ dialect }))).toEqual(providerTools[dialect]);
  });

  test("the choice `none` turns them off", async () => {
    const request = await requestWith({ dialect, toolChoice: "none" });
    if (/gemini|bedrock/.test(dialect)) expect(declared(request)).toBeUndefined();
    else expect(JSON.stringify(request.body.tool_choice)).toContain("none");
  });
});

test("each fallback gets its dialect's tools, its own, or none with a notice", async () => {
  const { anthropic, gemini } = providerTools;
  const own = { anthropic: [{ type: "web_fetch_20250910", name: "web_fetch" }] };
  const { agent, requests } = setUp([...Array(4).fill(turn.error(500)), done], {
    model: "claude-sonnet-4-5",
    providerTools: { anthropic, gemini, bedrock: [] },
    fallbackModels: [
      { model: "gemini-3-flash", dialect: "gemini", baseURL: "http://other.test" },
      { model: "claude-haiku-4-5", providerTools: own },
      { model: "nova", dialect: "bedrock" },
      "qwen3",
    ],
  });
  const { events, result } = await collect(agent.stream("Hi"));
  expect(result.text).toBe("Done");
  expect(requests.map(declared)).toEqual([anthropic, gemini, own.anthropic, undefined, undefined]);
  expect(ofType(events, "notice").map(({ text }) => text)).toEqual([
    "For qwen3, `providerTools` is left out: it has no list for this dialect.",
  ]);
});

test("a provider's tool is declared in place of the app's of that name, which still runs", async () => {
  const bash = { type: "bash_20250124", name: "bash" };
  const { agent, requests } = setUp([turn.toolCall("bash"), done], {
    dialect: "anthropic",
    tools: { bash: simpleTool(() => "a.txt") },
    providerTools: { anthropic: [bash] },
  });
  await agent.send("List");
  expect(declared(requests[0])).toEqual([bash]);
  expect(requests[1].body.messages.at(-1).content[0].content).toBe("a.txt");
});

test("Gemini 3 is told when it has both kinds of tool, except on Vertex", async () => {
  const settings = { dialect: "gemini", model: "gemini-3-flash", tools: { weather } };
  const configWith = async (more) => (await requestWith({ ...settings, ...more })).body.toolConfig;
  const told = { includeServerSideToolInvocations: true };
  expect(await configWith({})).toEqual(told);
  expect(await configWith({ toolChoice: "auto" })).toEqual(told);
  expect(await configWith({ toolChoice: "required" })).toEqual({
    ...told,
    functionCallingConfig: { mode: "ANY" },
  });
  expect(await configWith({ tools: {}, toolChoice: "auto" })).toBeUndefined();
  expect(await configWith({ model: "gemini-2.5-flash" })).toBeUndefined();
  expect(await configWith({ baseURL: "http://vertex.test/v1/publishers/google" })).toBeUndefined();
});

test("at OpenAI, a model moves to Responses for tools that only it has", async () => {
  const at = { model: "gpt-4.1", baseURL: "https://api.openai.com/v1" };
  const only = { providerTools: { "openai-responses": providerTools["openai-responses"] } };
  expect((await requestWith({ ...at, ...only })).dialect).toBe("openai-responses");
  expect((await requestWith(at)).dialect).toBe("openai-chat");
  expect((await requestWith({ ...at, ...only, dialect: "openai-chat" })).dialect).toBe(
    "openai-chat",
  );
  expect((await requestWith({ model: "gpt-4.1", ...only })).notices).toHaveLength(1);
});

test("a synthesis turn has none", async () => {
  const { agent, requests } = setUp([done, turn.text('{"ok":true}')], {
    providerTools,
    output: { schema: z.object({ ok: z.boolean() }) },
  });
  await agent.send("Hi");
  expect(requests.map(declared)).toEqual([providerTools["openai-chat"], undefined]);
});

test("a search goes back to the model that ran it, and another reads only the text", async () => {
  const content = [
    { type: "server_tool_use", id: "srvtoolu_1", name: "web_search", input: { query: "mills" } },
    { type: "web_search_tool_result", tool_use_id: "srvtoolu_1", content: [] },
    { type: "text", text: "Nothing found." },
  ];
  const frames = [
    { type: "message_start", message: { content, stop_reason: "end_turn" } },
    { type: "message_stop" },
  ];
  const settings = { model: "claude-sonnet-4-5", providerTools };
  const { messages } = await agentOn(
    async () => new Response(frames.map(record).join("")),
    settings,
  ).send("Look");

  const model = mockModel([turn.error(500), done], { strict: true });
  const fallbackModels = [{ model: "gpt-5.5", dialect: "openai-responses" }];
  await agentOn(model, { ...settings, fallbackModels }).send("Again", { messages });
  expect(model.requests[0].body.messages[1].content).toEqual(content);
  expect(model.requests[1].body.input.slice(1, -1)).toEqual([
    { type: "message", role: "assistant", content: "Nothing found." },
  ]);
});

test.each([
  [[{ type: "web_search" }]],
  [{ openai: [] }],
  [{ gemini: {} }],
  [{ gemini: ["search"] }],
  ["search"],
])("%j is refused by name", (providerTools) => {
  expect(() => agentOn(fetch, { providerTools })).toThrow(/providerTools.*openai-responses/);
});
