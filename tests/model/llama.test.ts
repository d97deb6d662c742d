import { createOpenAI } from "@ai-sdk/openai";
import { createAgent } from "millrace";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { useAgentInBrowser } from "../browser/ask.js";
import { callsOf, weather } from "../support/agent.js";
import { startLlamaServer } from "./llama-server.js";

const ask = useAgentInBrowser();
let server;
beforeAll(async () => {
  server = await startLlamaServer();
});
afterAll(() => server?.close());

describe.each(["openai-chat", "anthropic", "openai-responses"])("SmolLM2 in %s", (dialect) => {
  const settings = () => ({
    dialect,
    model: "smollm2",
    baseURL: `${server.url}/v1`,
    temperature: 0,
    maxOutputTokens: 48,
  });

  test("streams text", async () => {
    const run = await ask("What is the capital of France?", settings());

    expect(run).toMatchObject({ status: "complete", text: expect.stringContaining("Paris") });
    expect(run.deltas.length).toBeGreaterThan(1);
    expect(run.deltas.join("")).toBe(run.text);
    expect(run.usage.outputTokens).toBeGreaterThan(1);
  });

  test("completes a tool round trip", async () => {
    const run = await ask("What is the weather in Paris?", { ...settings(), withTool: true });

    expect(run).toMatchObject({
      status: "complete",
      calls: [{ toolName: "get_weather", input: { city: "Paris" } }],
      toolOutputs: ["sunny"],
      text: expect.stringContaining("sunny"),
    });
  });
});

test("the AI SDK's package for OpenAI makes a tool round trip with it", async () => {
  const model = createOpenAI({ baseURL: `${server.url}/v1`, apiKey: "none" }).chat("smollm2");
  const tools = { get_weather: { ...weather, execute: () => "sunny" } };
  const agent = createAgent({ model, tools, temperature: 0, maxOutputTokens: 48, maxSteps: 2 });
  const result = await agent.stream("What is the weather in Paris?").result;

  expect(callsOf(result)).toMatchObject([{ input: { city: "Paris" }, output: "sunny" }]);
  expect(result).toMatchObject({ status: "complete", text: expect.stringContaining("sunny") });
});
