import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { LLMock } from "@copilotkit/aimock";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { useAgentInBrowser } from "../browser/ask.js";
import { ensurePythonPackages } from "../support/python.js";
import { startProgram } from "../support/server.js";

const version = "1.108.22";
const key = "sk-millrace-gateway-test-0123456789abcdef";
const capital = "The capital of France is Paris, which lies on the Seine.";

const ask = useAgentInBrowser();
const upstream = new LLMock({ host: "127.0.0.1", port: 0 });
const folder = mkdtempSync(join(tmpdir(), "millrace-gateway-"));
let gateway;

beforeAll(async () => {
  // LiteLLM imports prisma to report a missing key, and answers 500 if it cannot.
  const bin = ensurePythonPackages(`litellm-${version}`, [`litellm[proxy]==${version}`, "prisma"]);
  upstream.addFixtures([
    { match: { toolResultContains: "sunny" }, response: { content: "It is sunny in Paris." } },
    {
      match: { userMessage: "weather" },
      response: { toolCalls: [{ name: "get_weather", arguments: '{"city":"Paris"}' }] },
    },
    { match: { userMessage: "capital" }, response: { content: capital } },
  ]);
  await upstream.start();

  const route = (model_name, model, api_base) => ({
    model_name,
    litellm_params: { model, api_base, api_key: "upstream-key" },
  });
  const config = join(folder, "config.yaml");
  const model_list = [
    route("gpt-4o", "openai/gpt-4o", `${upstream.url}/v1`),
    route("support-bot", "openai/gpt-4o", `${upstream.url}/v1`),
    route("claude-sonnet-4-5", "anthropic/claude-sonnet-4-5", upstream.url),
  ];
  // JSON is also YAML.
  writeFileSync(config, JSON.stringify({ model_list, general_settings: { master_key: key } }));
  gateway = await startProgram(
    (port) => [join(bin, "litellm"), "--config", config, "--host", "127.0.0.1", "--port", port],
    {
      healthPath: "/health/liveliness",
      // Otherwise it downloads both tables as it starts.
      env: { LITELLM_LOCAL_MODEL_COST_MAP: "True", LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS: "True" },
    },
  );
});

afterAll(async () => {
  await gateway?.close();
  await upstream.stop();
  rmSync(folder, { recursive: true });
});

test("LiteLLM's own refusal of a setting is repaired", async () => {
  upstream.clearRequests();
  // The alias hides the model from the table, and LiteLLM knows that GPT-4o takes no effort.
  const settings = { model: "support-bot", baseURL: `${gateway.url}/v1`, token: key };

  const run = await ask("What is the capital of France?", { ...settings, reasoning: "low" });

  expect(run).toMatchObject({
    status: "complete",
    text: capital,
    notices: ["For support-bot, `reasoning` is left out: the server refused it."],
  });
  expect(upstream.getRequests()).toHaveLength(1);
});

// In the last two, the gateway translates between the dialect and the model's own.
describe.each([
  ["openai-chat", "gpt-4o"],
  ["anthropic", "claude-sonnet-4-5"],
  ["openai-chat", "claude-sonnet-4-5"],
  ["anthropic", "gpt-4o"],
])("LiteLLM in %s, for %s", (dialect, model) => {
  const settings = () => ({ dialect, model, baseURL: `${gateway.url}/v1`, token: key });

  test("streams text", async () => {
    const run = await ask("What is the capital of France?", settings());

    expect(run).toMatchObject({ status: "complete", text: capital });
    expect(run.deltas.length).toBeGreaterThan(1);
  });

  test("completes a tool round trip", async () => {
    const run = await ask("What is the weather in Paris?", { ...settings(), withTool: true });

    expect(run).toMatchObject({
      status: "complete",
      calls: [{ toolName: "get_weather", input: { city: "Paris" } }],
      toolOutputs: ["sunny"],
      text: "It is sunny in Paris.",
    });
  });

  test.each([
    // With no database to look other keys up in, LiteLLM answers 400 to all but its master key.
    ["a wrong key", "sk-not-the-key", { code: "bad_request", status: 400 }, "No connected db"],
    ["no key", undefined, { code: "unauthorized", status: 401 }, "No api key"],
  ])("refuses %s, in its own words", async (_, token, failure, words) => {
    upstream.clearRequests();

    const { error } = await ask("What is the capital of France?", { ...settings(), token });

    expect(error).toMatchObject({ ...failure, message: expect.stringContaining(words) });
    expect(upstream.getRequests()).toEqual([]);
  });
});
