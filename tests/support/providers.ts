// The AI SDK's real provider packages, each on a `fetch` that the test gives it.

import { createAmazonBedrock } from "@ai-sdk/amazon-bedrock";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createAnthropic as createAnthropicV3 } from "@ai-sdk/anthropic-v3";
import { createAzure } from "@ai-sdk/azure";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createVertexAnthropic } from "@ai-sdk/google-vertex/anthropic";
import { createOpenAI } from "@ai-sdk/openai";

export const apiKey = "a-made-up-key-0123456789";

export const providers = {
  "openai chat": (fetch, id = "gpt-5.1") => createOpenAI({ apiKey, fetch }).chat(id),
  "openai responses": (fetch, id = "gpt-5.5") => createOpenAI({ apiKey, fetch })(id),
  azure: (fetch, id = "gpt-5.5") => createAzure({ resourceName: "test", apiKey, fetch })(id),
  anthropic: (fetch, id = "claude-sonnet-5") => createAnthropic({ apiKey, fetch })(id),
  "anthropic v3": (fetch, id = "claude-sonnet-4-5") => createAnthropicV3({ apiKey, fetch })(id),
  google: (fetch, id = "gemini-3-flash-preview") => createGoogleGenerativeAI({ apiKey, fetch })(id),
  bedrock: (fetch, id = "us.anthropic.claude-sonnet-4-5-20250929-v1:0") =>
    createAmazonBedrock({
      region: "us-east-1",
      accessKeyId: "AKIDEXAMPLE",
      secretAccessKey: apiKey,
      fetch,
    })(id),
  "claude on vertex": (fetch, id = "claude-sonnet-5") =>
    createVertexAnthropic({
      project: "test",
      location: "global",
      generateAuthToken: async () => apiKey,
      fetch,
    })(id),
};

/** The provider that speaks each of our own dialects. */
export const providerOf = {
  "openai-chat": providers["openai chat"],
  "openai-responses": providers["openai responses"],
  anthropic: providers.anthropic,
  gemini: providers.google,
  bedrock: providers.bedrock,
};
