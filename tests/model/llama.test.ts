import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { useAgentInBrowser } from "../browser/ask.js";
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
