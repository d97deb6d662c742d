// Runs the manual's recipes as they are written. `fetch` is the strict mock, so nothing is sent.

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { GoogleAuth } from "google-auth-library";
import { mockModel, turn } from "millrace/testing";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { root } from "../../scripts/lib/paths.mjs";
import { blocksOf, pages } from "../support/manual.js";

const key = "sk-ant-api03-made-up";
const bearer = `Bearer ${key}`;
const model = mockModel(() => turn.text("Hello"), { strict: true });
let agents;

beforeAll(async () => {
  const environment = {
    API_KEY: key,
    AWS_REGION: "us-east-1",
    AWS_ACCESS_KEY_ID: "AKIDEXAMPLE",
    AWS_SECRET_ACCESS_KEY: key,
    AWS_BEARER_TOKEN_BEDROCK: undefined,
    GOOGLE_VERTEX_PROJECT: "test",
    GOOGLE_VERTEX_LOCATION: "global",
  };
  for (const [name, value] of Object.entries(environment)) vi.stubEnv(name, value);
  vi.stubGlobal("fetch", model);
  // Google's library would look for an account over the network, and not through `fetch`.
  const client = { getAccessToken: async () => ({ token: key }) };
  vi.spyOn(GoogleAuth.prototype, "getClient").mockResolvedValue(client);

  const { text } = pages.find(({ path }) => path === "docs/providers.md");
  const path = join(root, "target/recipes/recipes.ts");
  mkdirSync(join(path, ".."), { recursive: true });
  writeFileSync(path, blocksOf(text).find(({ file }) => file === "recipes.ts").code);
  ({ agents } = await import(path));
});
afterAll(() => vi.unstubAllGlobals().unstubAllEnvs().restoreAllMocks());

test.each([
  ["openai", "api.openai.com/v1/chat/completions", { authorization: bearer }],
  ["anthropic", "api.anthropic.com/v1/messages", { "x-api-key": key }],
  ["gemini", "/v1beta/models/gemini-3-flash-preview:stream", { "x-goog-api-key": key }],
  ["azure", ".openai.azure.com/openai/v1/chat/completions", { "api-key": key }],
  ["bedrock", "/converse-stream", { authorization: expect.stringMatching(/^AWS4-HMAC-SHA256/) }],
  ["vertex", "/claude-sonnet-5:streamRawPredict", { authorization: bearer }],
  ["openrouter", "openrouter.ai/api/v1/chat/completions", { authorization: bearer }],
  ["ollama", "localhost:11434/v1/chat/completions", {}],
])("the recipe for %s", async (name, url, headers) => {
  expect((await agents[name].stream("Hi").result).text).toBe("Hello");
  expect(model.requests.at(-1)).toMatchObject({ url: expect.stringContaining(url), headers });
});
