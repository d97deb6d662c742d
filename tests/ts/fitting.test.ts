// What a request is fitted to before it is sent: the model, and the endpoint.

import { createChat } from "millrace";
import { connect } from "millrace/remote";
import { createHandler } from "millrace/server";
import { mockModel, turn } from "millrace/testing";
import { describe, expect, test } from "vitest";
import { agentOn, collect, failure, ofType, setUp, simpleTool } from "../support/agent.js";
import { fetchOf } from "../support/handler.js";
import { EFFORTS, TABLE_MODELS } from "../support/models.js";

const OPENAI = "https://api.openai.com/v1";
const tools = { look: simpleTool(() => "blue") };
const pathsOf = (requests) => requests.map(({ url }) => url.split("/").at(-1));

async function firstRequest(options) {
  const { agent, requests } = setUp([turn.text("Hi")], options);
  const { events, error } = await collect(agent.stream("Hi"));
  expect(error).toBeUndefined();
  return { ...requests[0], notices: ofType(events, "notice").map(({ text }) => text) };
}

test("a strict mock takes every row of the table, at every effort", async () => {
  for (const settings of TABLE_MODELS) {
    for (const reasoning of EFFORTS) {
      const baseURL = settings.baseURL === "/v1" ? OPENAI : settings.baseURL;
      const options = {
        ...settings,
        baseURL,
        reasoning,
        tools,
        temperature: 0.2,
        promptCache: true,
      };
      const { agent, requests } = setUp([turn.text("Hi")], options);
      await agent.send("Hi");
      expect(requests.length, JSON.stringify(options)).toBe(1);
    }
  }
});

test.each([
  ["gpt-5", "none", "minimal"],
  ["gpt-5.5", "minimal", "low"],
  ["gpt-5.6", "max", "xhigh"],
  ["gpt-5-2025-08-07", "xhigh", "high"],
  ["openai/gpt-7-nova", "none", "low"],
  ["gpt-4o", "high", undefined],
  ["deepseek-v4-pro", "medium", "high"],
  ["magistral-small-latest", "low", "high"],
])("%s is asked for %s as %s, with a notice", async (model, reasoning, sent) => {
  const { body, notices } = await firstRequest({ model, reasoning });
  expect(body.reasoning_effort).toBe(sent);
  expect(notices).toEqual([expect.stringContaining(`For ${model}, \`reasoning\``)]);
});

test("an unknown Claude is taken for the newest, and a date for no version", async () => {
  const options = { reasoning: "none", temperature: 0.2, tools, toolChoice: "required" };
  for (const model of ["claude-opus-7", "claude-lyric-preview", "claude-haiku-6-20280101"]) {
    const { body, notices } = await firstRequest({ model, ...options });
    expect(body).toMatchObject({
      thinking: { type: "adaptive" },
      output_config: { effort: "low" },
    });
    expect([body.temperature, body.tool_choice]).toEqual([undefined, undefined]);
    expect(notices).toHaveLength(3);
  }
  const { body, notices } = await firstRequest({ model: "claude-opus-4-20250514", ...options });
  expect(body).toMatchObject({ temperature: 0.2, tool_choice: { type: "any" } });
  expect(notices).toEqual([]);
});

test("a model of no known family is sent what was asked for", async () => {
  const { body, notices } = await firstRequest({
    model: "olmo3",
    reasoning: "max",
    temperature: 0,
  });
  expect(body).toMatchObject({ reasoning_effort: "max", temperature: 0 });
  expect(notices).toEqual([]);
});

test("a model that does not reason by default keeps its temperature", async () => {
  const { body, notices } = await firstRequest({ model: "gpt-5.2", temperature: 0 });
  expect(body).toMatchObject({ reasoning_effort: "none", temperature: 0 });
  expect(notices).toEqual([]);
});

test("extraBody and compat overrule the table", async () => {
  // The app knows that its host takes more than the provider does.
  const fetch = mockModel(() => turn.text("Hi"), { strict: false });
  const extraBody = { temperature: 1, reasoning_effort: "none" };
  const o3 = agentOn(fetch, { model: "o3", temperature: 0, reasoning: "max", extraBody });
  expect(ofType((await collect(o3.stream("Hi"))).events, "notice")).toEqual([]);
  const compat = { reasoningFormat: "reasoning_effort" };
  await agentOn(fetch, { model: "gpt-4o", reasoning: "low", compat }).send("Hi");
  expect(fetch.requests.map(({ body }) => body)).toMatchObject([
    extraBody,
    { reasoning_effort: "low" },
  ]);
});

test("Bedrock gets a cap for Claude, and no cache point for a model without caching", async () => {
  const dialect = "bedrock";
  const claude = await firstRequest({ dialect, model: "us.anthropic.claude-opus-4-8" });
  expect(claude.body.inferenceConfig).toEqual({ maxTokens: 32_000 });
  const llama = await firstRequest({
    dialect,
    model: "us.meta.llama4-scout-v1:0",
    promptCache: true,
  });
  expect(llama.notices).toEqual([expect.stringContaining("`promptCache` is left out")]);
});

test("Claude behind a Chat gateway gets cache marks, and other models do not", async () => {
  const options = { system: "Be brief.", promptCache: { ttl: "1h" } };
  const { body } = await firstRequest({ model: "anthropic/claude-sonnet-4.5", ...options });
  const marked = [{ cache_control: { type: "ephemeral", ttl: "1h" } }];
  expect(body.messages).toMatchObject([{ content: marked }, { content: marked }]);
  const other = await firstRequest({ model: "openai/gpt-4o", ...options });
  expect(other.body.messages).toMatchObject([{ content: "Be brief." }, { content: "Hi" }]);
});

test("a fallback is fitted by itself", async () => {
  const options = { model: "gpt-4o", temperature: 0.2, reasoning: "minimal" };
  const { agent, requests } = setUp([turn.error(503), turn.text("Hi")], {
    ...options,
    fallbackModels: ["claude-sonnet-5"],
  });
  await agent.send("Hi");
  expect(requests.map(({ body }) => [body.temperature, body.output_config?.effort])).toEqual([
    [0.2, undefined],
    [undefined, "low"],
  ]);
});

test.each(["directly", "through a handler"])(
  "a notice comes once a run, and not into the state, %s",
  async (way) => {
    const script = [turn.toolCall("look"), turn.text("Blue."), turn.text("Again.")];
    let { agent } = setUp(script, { model: "o3", temperature: 0.2, tools });
    if (way !== "directly") {
      const handler = createHandler(agent, { secret: "s".repeat(40), authorize: () => "user" });
      const fetch = fetchOf(handler);
      agent = connect({ protocol: "millrace", url: "http://localhost/chat", fetch });
    }
    const events = [];
    const chat = createChat({ agent, onEvent: (event) => events.push(event) });
    await chat.sendMessage("Look");
    expect(ofType(events, "notice")).toMatchObject([
      { text: "For o3, `temperature` is left out: the model does not take it." },
    ]);
    await chat.sendMessage("Again");
    expect(ofType(events, "notice")).toHaveLength(2);
    expect(chat.getState().notices).toEqual([]);
  },
);

test("a setting that is left out for two reasons has one notice", async () => {
  const options = { model: "claude-sonnet-4-5", reasoning: "low", tools, toolChoice: "required" };
  const { agent, requests } = setUp([turn.toolCall("look"), turn.text("Blue.")], options);
  const { events } = await collect(agent.stream("Look"));
  expect(requests.map(({ body }) => body.thinking)).toEqual([undefined, undefined]);
  expect(ofType(events, "notice")).toHaveLength(1);
});

describe("the endpoint", () => {
  test.each([
    [{ model: "gpt-5.6", tools }, "responses"],
    [{ model: "gpt-5.6", tools, baseURL: "https://eu.api.openai.com/v1" }, "responses"],
    [{ model: "gpt-5.6", tools, reasoning: "none" }, "completions"],
    [{ model: "gpt-5.6", tools, extraBody: { reasoning_effort: "none" } }, "completions"],
    [{ model: "gpt-5.6", tools, dialect: "openai-chat" }, "completions"],
    [{ model: "gpt-5.6" }, "completions"],
    [{ model: "gpt-5.6", reasoning: "max" }, "responses"],
    [{ model: "gpt-5.4", tools }, "completions"],
    [{ model: "gpt-5.4", tools, reasoning: "low" }, "responses"],
    [{ model: "gpt-6.1-sol", tools, reasoning: "none" }, "responses"],
    [{ model: "gpt-5.3-codex" }, "responses"],
    [{ model: "gpt-4o", tools }, "completions"],
  ])("at OpenAI, %j goes to %s at once", async (options, path) => {
    const { agent, requests } = setUp([turn.text("Hi")], { baseURL: OPENAI, ...options });
    await agent.send("Hi");
    expect(pathsOf(requests)).toEqual([path]);
  });

  test("a gateway that translates is asked as before", async () => {
    // Such a gateway takes what the provider would refuse.
    const fetch = mockModel(() => turn.text("Hi"), { strict: false });
    for (const model of ["gpt-5.6", "gpt-5-pro"]) {
      await agentOn(fetch, { model, tools, reasoning: "high" }).send("Hi");
    }
    expect(pathsOf(fetch.requests)).toEqual(["completions", "completions"]);
    expect(fetch.requests[0].body.reasoning_effort).toBe("high");
  });

  test("a gateway that passes the refusal on costs one request", async () => {
    const script = [turn.toolCall("look"), turn.text("Blue."), turn.text("Hi"), turn.text("Hi")];
    const modes = { tooled: {}, bare: { tools: [] } };
    const { agent, requests } = setUp(script, { model: "gpt-5.6", tools, modes });
    const { events } = await collect(agent.stream("Look"));
    expect(ofType(events, "notice")).toMatchObject([
      { text: expect.stringContaining("/responses") },
    ]);
    await agent.send("Hi");
    await agent.send("Hi", { mode: "bare" });
    expect(pathsOf(requests).join()).toBe("completions,responses,responses,responses,completions");
  });

  test("a model that only Responses has moves after the 404", async () => {
    const { agent, requests } = setUp([turn.text("Hi")], { model: "gpt-5-pro" });
    await agent.send("Hi");
    expect(pathsOf(requests)).toEqual(["completions", "responses"]);
  });

  test("a dialect that was given is kept", async () => {
    const dialect = "openai-chat";
    const kept = setUp([turn.text("Hi")], { model: "gpt-5.6", dialect, tools });
    await kept.agent.send("Hi");
    expect(kept.requests[1].body).toMatchObject({ reasoning_effort: "none", tools: [{}] });
    const stuck = setUp([], { model: "gpt-6.1-sol", dialect, tools, reasoning: "low" });
    expect((await failure(stuck.agent.send("Hi"))).message).toContain("use /v1/responses");
    expect(stuck.requests).toHaveLength(1);
  });

  test("a gateway without Responses gets the tools without reasoning", async () => {
    const model = mockModel(() => turn.text("Hi"), { strict: true });
    const fetch = async (url, init) =>
      url.endsWith("/responses") ? new Response("Not Found", { status: 404 }) : model(url, init);
    const agent = agentOn(fetch, { model: "gpt-5.6", tools });
    await agent.send("Hi");
    await agent.send("Hi");
    expect(model.requests.map(({ body }) => body.reasoning_effort)).toEqual([
      undefined,
      "none",
      "none",
    ]);
  });
});
