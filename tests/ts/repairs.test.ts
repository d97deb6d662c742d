// A refusal that blames an optional setting. The wordings are those of real servers.

import { mockModel, turn } from "millrace/testing";
import { describe, expect, test } from "vitest";
import { agentOn, collect, failure, ofType, sent, setUp, simpleTool } from "../support/agent.js";

const tools = { look: simpleTool(() => "x".repeat(4_000)) };
const schema = { type: "object", properties: { a: { type: "number" } } };
const output = { schema, mode: "every-turn" };
const saying = (message, more) => ({ error: { message, ...more } });

/** A server that answers with `refusal` to every body that matches. */
function refusing(pattern, refusal, status = 400) {
  const model = mockModel(() => turn.text("{}", { reasoning: "Hm." }), { strict: true });
  const bodies = [];
  const fetch = async (url, init) => {
    bodies.push(init.body);
    return pattern.test(init.body) ? Response.json(refusal, { status }) : model(url, init);
  };
  return Object.assign(fetch, { bodies });
}

const pydantic = (field) => [
  { loc: ["body", field], msg: "Extra inputs are not permitted", input: { temperature: 1 } },
];

test.each([
  [{ temperature: 0.2 }, /temperature/, saying("`temperature` is deprecated for this model.")],
  [{ temperature: 0.2 }, /temperature/, saying("Unsupported value", { param: "temperature" })],
  [
    { temperature: 0.2, reasoning: "low" },
    /temperature/,
    saying("Reasoning models do not support temperature"),
    /reasoning_effort/,
  ],
  [
    { temperature: 0.2 },
    /temperature/,
    saying("Provider returned error", {
      metadata: { raw: JSON.stringify(saying("invalid temperature: only 1 is allowed")) },
    }),
  ],
  [
    { reasoning: "low" },
    /reasoning_effort/,
    saying("openai does not support parameters: ['reasoning_effort'], for model=x. Fallbacks=None"),
  ],
  [
    { reasoning: "max" },
    /"max"/,
    saying("'reasoning_effort' does not support 'max'. Supported values are: 'low' and 'high'."),
    /"reasoning_effort":"high"/,
  ],
  [
    { dialect: "gemini", reasoning: "low" },
    /thinkingConfig/,
    saying("Thinking level is not supported"),
  ],
  [
    { dialect: "anthropic", reasoning: "low" },
    /thinking/,
    saying("adaptive thinking is not supported"),
  ],
  [
    { dialect: "openai-responses", reasoning: "low" },
    /summary/,
    saying("Your organization must be verified to generate reasoning summaries."),
    /"effort":"low"/,
  ],
  [
    { dialect: "openai-responses" },
    /include/,
    saying("Encrypted content is not supported with this model.", { param: "include" }),
  ],
  [
    { temperature: 1 },
    /stream_options/,
    { detail: pydantic("stream_options") },
    /temperature/,
    422,
  ],
  [
    { maxOutputTokens: 9 },
    /max_completion_tokens/,
    { object: "error", message: { detail: pydantic("max_completion_tokens") } },
    /"max_tokens":9/,
    422,
  ],
  [
    { model: "ours:latest", maxOutputTokens: 9 },
    /max_tokens/,
    saying("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
    /"max_completion_tokens":9/,
  ],
  [
    { output },
    /response_format/,
    saying("This response_format type is unavailable now"),
    /JSON Schema/,
  ],
  [{ dialect: "anthropic", output }, /output_config/, saying("The compiled grammar is too large")],
  [
    { dialect: "anthropic", promptCache: true },
    /cache_control/,
    saying("messages.0.content.0.cache_control: Extra inputs are not permitted"),
  ],
  [{ promptCache: { key: "k" } }, /prompt_cache_key/, saying("Unknown field: prompt_cache_key")],
  [
    { tools, toolChoice: "required" },
    /tool_choice/,
    saying("deepseek-reasoner does not support this tool_choice"),
    /"tools"/,
  ],
])(
  "%j is repaired once when %s is refused",
  async (options, pattern, refusal, kept = /Hi/, status = 400) => {
    const fetch = refusing(pattern, refusal, status);
    const agent = agentOn(fetch, options);
    const { events, result } = await collect(agent.stream("Hi"));
    expect(result).toMatchObject({ status: "complete", steps: [{}] });
    expect(ofType(events, "notice")).toHaveLength(1);
    expect(ofType(events, "provider.retry")).toEqual([]);
    expect(fetch.bodies[1]).toMatch(kept);
    await agent.send("Hi");
    expect(fetch.bodies).toHaveLength(3);
  },
);

test.each(["anthropic", "bedrock", "gemini", "openai-responses", "openai-chat"])(
  "thinking that %s refuses is no longer sent back",
  async (dialect) => {
    const replayed = /"signature"|thoughtSignature|"type":"reasoning"|reasoning_content/;
    const message = {
      gemini: "Corrupted thought signature.",
      "openai-responses": "The encrypted content for item rs_1 could not be verified.",
      "openai-chat": "'messages.1' : property 'reasoning_content' is unsupported",
    }[dialect];
    const fetch = refusing(
      replayed,
      saying(message ?? "messages.1: Invalid `signature` in `thinking` block"),
    );
    const agent = agentOn(fetch, { dialect, reasoning: "low" });
    let { messages } = await agent.send("First");
    ({ messages } = await agent.send("Second", { messages }));
    await agent.send("Third", { messages });
    expect(fetch.bodies).toHaveLength(4);
    expect(fetch.bodies[3]).toMatch(/First.*Second.*Third/);
    expect(fetch.bodies[3]).toMatch(/low/i);
  },
);

test.each([
  ["nothing", {}, "Something else is wrong"],
  ["a setting that was not sent", { temperature: undefined }, "temperature is not supported"],
  ["extraBody", { extraBody: { temperature: 2 } }, "temperature is not supported with reasoning"],
  ["compat", { compat: { streamUsage: true } }, "stream_options is not supported"],
  ["a chosen JSON mode", { output, compat: { jsonMode: "schema" } }, "response_format is unknown"],
  ["the cap's value", { maxOutputTokens: 9 }, "max_completion_tokens is too large: 9"],
  [
    "a tool",
    { tools },
    "Invalid schema for function 'look': 'temperature' is not of type 'object'",
  ],
  ["the history", {}, "messages[2].temperature: unknown field"],
  [
    "reasoning that is missing",
    {},
    "The `reasoning_content` in the thinking mode must be passed back",
  ],
  ["a setting, with a 403", {}, "temperature is not allowed", 403],
])("a refusal that blames %s is not repeated", async (_, options, message, status = 400) => {
  const fetch = refusing(/./, saying(message), status);
  const agent = agentOn(fetch, { temperature: 0.2, reasoning: "low", ...options });
  expect((await failure(agent.send("Hi"))).message).toContain(message);
  expect(fetch.bodies).toHaveLength(1);
});

test("each setting is repaired at most once", async () => {
  const fetch = refusing(
    /./,
    saying("temperature, stream_options and reasoning_effort are unknown"),
  );
  const error = await failure(agentOn(fetch, { temperature: 0.2, reasoning: "low" }).send("Hi"));
  expect(error.code).toBe("bad_request");
  expect(fetch.bodies).toHaveLength(4);
});

test("a repair uses up no retry", async () => {
  const refusal = turn.error(400, { message: "temperature is not supported" });
  const retry = { maxRetries: 1, initialDelayMs: 0 };
  const { agent } = setUp([refusal, turn.error(500), turn.text("Hi")], { temperature: 0, retry });
  expect((await agent.send("Hi")).text).toBe("Hi");
});

test("a repair holds for one agent, host and model", async () => {
  const fetch = refusing(/temperature/, saying("temperature is not supported"));
  const agent = agentOn(fetch, { temperature: 0 });
  for (const model of ["a", "a", "b", { model: "a", baseURL: "/other" }, "b"]) {
    await agent.send("Hi", { model });
  }
  await agentOn(fetch, { temperature: 0, model: "a" }).send("Hi");
  expect(fetch.bodies.filter((body) => body.includes("temperature"))).toHaveLength(4);
});

test("a summary's repair is remembered and told too", async () => {
  const fetch = refusing(/"small".*stream_options/, saying("stream_options is not supported"));
  const agent = agentOn(fetch, {
    compaction: { contextWindow: 100, keepRecent: 1, model: "small" },
  });
  const { messages } = await agent.send("word ".repeat(200));
  const { events } = await collect(agent.stream("More", { messages }));
  expect(ofType(events, "notice")).toMatchObject([{ text: expect.stringContaining("For small") }]);
  await agent.send("More", { messages });
  expect(fetch.bodies.filter((body) => body.includes('"small"'))).toHaveLength(3);
});

describe.each([
  { model: "claude-opus-5-5" },
  { model: "us.anthropic.claude-fable-5-1", dialect: "bedrock" },
])("thinking that $model binds to its conversation", (settings) => {
  const reasoning = "Hm.";
  const call = turn.toolCall("look", {}, { reasoning });
  const say = (text = "Done.") => turn.text(text, { reasoning });
  const blocksIn = (request) => sent(request).match(/"signature"/g)?.length ?? 0;
  const play = (turns, options) =>
    setUp(turns, { ...settings, tools, promptCache: true, ...options });

  test("goes back while nothing changes", async () => {
    const system = { id: "s", role: "system", parts: [{ type: "text", text: "Rule.".repeat(40) }] };
    const { agent, requests } = play([call, say(), say()], { system: () => "Same" });
    const { messages } = await agent.send("Hi", { messages: [system] });
    await agent.send("More", { messages });
    expect(requests.map(blocksIn)).toEqual([0, 1, 2]);
  });

  test.each(["final-turn", "single-pass", "every-turn"])(
    "survives %s output with tools",
    async (mode) => {
      const { agent, requests } = play([call, say("Four."), say('{"a":4}'), say('{"a":5}')], {
        output: { schema, mode },
      });
      const { messages, output } = await agent.send("Hi");
      expect(output).toEqual({ a: 4 });
      await agent.send("More", { messages });
      expect(requests).toHaveLength(4);
    },
  );

  test("survives a change of mode, and a change back", async () => {
    const modes = { a: { system: "A" }, b: { system: "B" } };
    const { agent, requests } = play(() => say(), { modes });
    let messages = [];
    for (const mode of ["a", "b", "b", "a"])
      ({ messages } = await agent.send("Hi", { messages, mode }));
    expect(requests.map(blocksIn)).toEqual([0, 0, 1, 1]);
  });

  test("survives a system function", async () => {
    let clock = 0;
    const { agent, requests } = play([call, call, say()], { system: () => `Time: ${clock++}` });
    const { events } = await collect(agent.stream("Hi"));
    expect(requests.map(blocksIn)).toEqual([0, 0, 0]);
    expect(ofType(events, "notice")).toHaveLength(1);
  });

  test("survives compaction", async () => {
    let steps = 0;
    // Equal calls with equal results would end the run as a repeat.
    const look = () => turn.toolCall("look", { step: steps }, { reasoning });
    const next = (request) =>
      sent(request).includes("Summarise") ? say("A summary.") : steps++ < 8 ? look() : say();
    const { agent, requests } = play(next, { compaction: { contextWindow: 6_000, keepRecent: 2 } });
    const { events } = await collect(agent.stream("Hi"));
    expect(ofType(events, "compaction.done").length).toBeGreaterThan(0);
    expect(requests).toHaveLength(9);
  });

  test("survives a hook that rewrites the history, at the cost of one request", async () => {
    let count = 0;
    const transformMessages = ([first]) => void (first.parts[0].text += count++);
    const { agent, requests } = play([call, call, say()], { hooks: { transformMessages } });
    expect((await agent.send("Hi")).text).toBe("Done.");
    expect(requests.map(blocksIn)).toEqual([0, 1, 0, 0]);
  });
});
