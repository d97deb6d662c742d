// Holds what we send against the AI SDK's catalogs of models, which are not ours. The packages
// export only parts of them, so they are read from the sources that the packages ship.

import { createAgent } from "millrace";
import { mockModel, turn } from "millrace/testing";
import { expect, test } from "vitest";
import * as bedrock from "../../node_modules/@ai-sdk/amazon-bedrock/src/amazon-bedrock-model-catalog.js";
import * as anthropic from "../../node_modules/@ai-sdk/anthropic/src/anthropic-model-catalog.js";
import { deepseekModelCatalog } from "../../node_modules/@ai-sdk/deepseek/src/deepseek-model-catalog.js";
import { googleModelCatalog } from "../../node_modules/@ai-sdk/google/src/google-model-catalog.js";
import { groqModelCatalog } from "../../node_modules/@ai-sdk/groq/src/groq-model-catalog.js";
import { mistralModelCatalog } from "../../node_modules/@ai-sdk/mistral/src/mistral-model-catalog.js";
import * as openai from "../../node_modules/@ai-sdk/openai/src/openai-model-catalog.js";
import { simpleTool } from "../support/agent.js";
import { EFFORTS } from "../support/models.js";

const tools = { look: simpleTool(() => "") };
const schema = { type: "object", properties: { a: { type: "string" } } };
const VARIATIONS = [
  { tools, temperature: 0.2 },
  { tools, toolChoice: "required", maxOutputTokens: 1_000_000 },
  { tools, output: { schema, mode: "every-turn" } },
  { temperature: 0.2, output: { schema, mode: "every-turn" } },
];

const languageModels = (catalog) =>
  Object.keys(catalog).filter((id) => catalog[id].capabilities?.language);

/** Each check returns, by the name of a setting, whether the catalog refuses what was sent for it. */
function checkOpenAi(model, { dialect, body }) {
  const endpoint = dialect === "openai-chat" ? "chat" : "responses";
  const takes = openai.openaiModelCapabilities(model).endpoints[endpoint]?.capabilities;
  if (!takes) return { endpoint: true };
  const effort = body.reasoning_effort ?? body.reasoning?.effort;
  // The catalog has no defaults. Models reason unasked from GPT-5.6.
  const reasons = effort ? effort !== "none" : parseFloat(model.slice(4)) >= 5.6;
  const { temperature } = takes.sampling;
  return {
    effort: effort && !takes.reasoning.efforts?.includes(effort),
    temperature:
      "temperature" in body && temperature !== true && !(temperature && effort === "none"),
    tools: body.tools && reasons && !takes.tools.withReasoning,
    json: (body.response_format || body.text) && !takes.objectGeneration,
  };
}

function checkClaude(model, { thinking, output_config, temperature, isForced, cap }) {
  const { capabilities, requestConfig } = anthropic.getAnthropicLanguageModelEntry(model);
  const { reasoning, sampling, tools, structuredOutput } = capabilities.language;
  const allowed = {
    adaptive: reasoning.adaptive,
    enabled: reasoning.budget,
    disabled: reasoning.canDisable,
  };
  const thinks = thinking && thinking.type !== "disabled";
  const effort = output_config?.effort;
  return {
    thinking: thinking && !allowed[thinking.type],
    effort: effort && !reasoning.efforts?.includes(effort),
    temperature: temperature !== undefined && (!sampling.temperature || thinks),
    toolChoice: isForced && (!tools.forcedChoice || thinks),
    json: output_config?.format && !structuredOutput.native,
    // For a model that it does not know, the catalog gives a default and not a limit.
    cap: requestConfig.language.knownModel && cap > requestConfig.language.maxOutputTokens,
  };
}

const checkAnthropic = (model, { body }) =>
  checkClaude(model, { ...body, isForced: body.tool_choice?.type === "any", cap: body.max_tokens });

function checkGemini(model, { body }) {
  const { capabilities, requestConfig } = googleModelCatalog[model];
  const { efforts, minBudget = 1, maxBudget } = capabilities.language.reasoning;
  const { thinkingConfig, responseJsonSchema } = body.generationConfig;
  const { thinkingLevel: level, thinkingBudget: budget } = thinkingConfig ?? {};
  const hasLevels = requestConfig.language.thinkingFormat === "level";
  return {
    level: level && !(hasLevels && efforts.includes(level.toLowerCase())),
    budget: budget < minBudget || budget > maxBudget,
    json:
      responseJsonSchema && body.tools && !capabilities.language.structuredOutput.withFunctionTools,
  };
}

function checkBedrock(model, { body }) {
  const { capabilities, requestConfig } = bedrock.getAmazonBedrockLanguageModelEntry(model);
  const takes = requestConfig.language;
  const { additionalModelRequestFields: fields = {}, inferenceConfig } = body;
  const [field] = Object.keys(fields);
  const own = takes.claude
    ? checkClaude(takes.anthropicModelId, {
        ...fields,
        ...inferenceConfig,
        isForced: body.toolConfig?.toolChoice?.any,
        cap: inferenceConfig.maxTokens,
      })
    : {
        temperature: inferenceConfig.temperature && takes.rejectedSettings.includes("temperature"),
      };
  const expected = takes.claude ? takes.thinkingField && "thinking" : takes.reasoningEffort;
  return {
    ...own,
    field: field && field !== String(expected).split(".")[0],
    json: body.outputConfig && !capabilities.language.structuredOutput.native,
  };
}

const checkChat =
  (catalog) =>
  (model, { body }) => {
    const { reasoning, structuredOutput } = catalog[model].capabilities.language;
    const format = body.response_format?.type;
    return {
      effort: body.reasoning_effort && !reasoning.efforts?.includes(body.reasoning_effort),
      thinking: body.thinking && catalog !== deepseekModelCatalog,
      json: format === "json_schema" && structuredOutput?.jsonSchema === false,
      jsonWithTools: format && body.tools && structuredOutput?.withFunctionTools === false,
    };
  };

const BEDROCK_EXTRAS = ["us.openai.gpt-5.6-sol", "global.anthropic.claude-opus-4-8"];

test.each([
  ["OpenAI", 30, openai.openaiModelCatalog, checkOpenAi, "https://api.openai.com/v1"],
  ["Anthropic", 15, anthropic.anthropicModelCatalog, checkAnthropic],
  ["Gemini", 19, googleModelCatalog, checkGemini, "/v1", "gemini"],
  [
    "Bedrock",
    80,
    bedrock.amazonBedrockModelCatalog,
    checkBedrock,
    "/v1",
    "bedrock",
    BEDROCK_EXTRAS,
  ],
  ["DeepSeek", 4, deepseekModelCatalog, checkChat(deepseekModelCatalog)],
  ["Groq", 20, groqModelCatalog, checkChat(groqModelCatalog), "https://api.groq.com/openai/v1"],
  ["Mistral", 10, mistralModelCatalog, checkChat(mistralModelCatalog), "https://api.mistral.ai/v1"],
])(
  "no model in %s's catalog is sent a value that it refuses",
  async (_, least, catalog, check, baseURL = "/v1", dialect = undefined, extras = []) => {
    const models = [...languageModels(catalog), ...extras];
    expect(models.length).toBeGreaterThanOrEqual(least);
    const refused = [];
    for (const model of models) {
      for (const reasoning of [...EFFORTS, { budgetTokens: 50 }, { budgetTokens: 200_000 }]) {
        for (const variation of VARIATIONS) {
          // The mock is strict too, so that its rules are known to pass what the catalogs do.
          const fetch = mockModel([turn.text("{}")], { strict: true });
          await createAgent({ model, baseURL, dialect, fetch, reasoning, ...variation }).send("Hi");
          const [request, ...repeats] = fetch.requests;
          const verdicts = { ...check(model, request), repeated: repeats.length > 0 };
          const names = Object.keys(verdicts).filter((name) => verdicts[name]);
          if (names.length > 0) refused.push(`${model}, ${JSON.stringify(reasoning)}: ${names}`);
        }
      }
    }
    expect([...new Set(refused)]).toEqual([]);
  },
);

test("an effort that the catalog lists is sent as it is", async () => {
  for (const [catalog, read, options] of [
    [openai.openaiModelCatalog, (body) => body.reasoning.effort, { dialect: "openai-responses" }],
    [anthropic.anthropicModelCatalog, (body) => body.output_config?.effort],
    [
      googleModelCatalog,
      (body) => body.generationConfig.thinkingConfig.thinkingLevel,
      { dialect: "gemini" },
    ],
    [deepseekModelCatalog, (body) => body.reasoning_effort],
    [
      mistralModelCatalog,
      (body) => body.reasoning_effort,
      { baseURL: "https://api.mistral.ai/v1" },
    ],
  ]) {
    for (const model of languageModels(catalog)) {
      for (const reasoning of catalog[model].capabilities.language.reasoning.efforts ?? []) {
        const fetch = mockModel([turn.text("Hi")], { strict: true });
        await createAgent({ model, baseURL: "/v1", fetch, reasoning, ...options }).send("Hi");
        const { body } = fetch.requests[0];
        if (/budget_tokens|thinkingBudget/.test(JSON.stringify(body))) continue;
        expect(read(body)?.toLowerCase(), model).toBe(reasoning);
      }
    }
  }
});
