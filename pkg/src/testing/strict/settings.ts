// The settings that a model refuses.

import type { MockRequest } from "../request.js";
import { idOf, isAt, type ModelRules } from "./models.js";
import { refuseIf } from "./refusal.js";

/** A request's settings, whatever its dialect calls them. */
interface Asked {
  /** `none` if thinking is turned off. */
  effort?: string;
  budget?: number;
  /** Claude's `thinking.type`. */
  thinking?: string;
  temperature?: number;
  cap?: number;
  hasTools: boolean;
  isForced: boolean;
  hasSchema: boolean;
}

export function checkSettings(request: MockRequest, model: ModelRules | undefined): void {
  const { dialect, body } = request;
  const asked = settingsIn(request);
  refuseIf(dialect === "anthropic" && !asked.cap, "max_tokens: Field required");
  refuseIf(
    isAt(request, "mistral.ai") && body.stream_options,
    "stream_options: Extra inputs are not permitted",
    422,
  );
  refuseIf(
    isAt(request, "groq.com") && asked.hasTools && body.response_format,
    "response_format cannot be combined with tool calling",
  );
  if (!model) return;
  checkEndpoint(request, model, asked);
  checkReasoning(request, model, asked);
  refuseIf(
    asked.temperature !== undefined && !takesTemperature(request, model, asked),
    "Unsupported parameter: 'temperature' is not supported with this model.",
  );
  refuseIf(
    asked.isForced && !model.forcedTools,
    "tool_choice: forcing a tool is not supported with this model.",
  );
  refuseIf(
    model.maxOutput && Number(asked.cap) > model.maxOutput,
    `The output cap is too large: ${asked.cap}. This model supports at most ${model.maxOutput}.`,
  );
  refuseIf(
    model.maker === "OpenAi" && model.efforts.length > 0 && body.max_tokens && isOwn(request),
    "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
  );
  refuseIf(
    model.maker === "OpenAi" && body.additionalModelRequestFields?.reasoning_effort,
    "Unknown parameter: 'reasoning_effort'.",
  );
  const hasJsonMode = model.json === "schema" && (dialect !== "bedrock" || model.jsonOnBedrock);
  refuseIf(
    asked.hasSchema && !(hasJsonMode && (model.jsonWithTools || !asked.hasTools)),
    "Structured output is not supported by this model in this request.",
  );
  refuseIf(
    dialect === "bedrock" && !model.cachePoints && JSON.stringify(body).includes('"cachePoint":'),
    "You invoked an unsupported model or your request did not allow prompt caching.",
  );
}

/** A gateway, whose ids have a `vendor/` or `:tag`, translates what OpenAI would refuse. */
function isOwn(request: MockRequest): boolean {
  return request.dialect === "openai-chat" && !/[/:]/.test(idOf(request));
}

function checkEndpoint(request: MockRequest, { endpoint }: ModelRules, asked: Asked): void {
  if (!isOwn(request)) return;
  refuseIf(
    endpoint === "Responses",
    "This model is only supported in v1/responses and not in v1/chat/completions.",
    404,
  );
  const reasons = asked.effort ? asked.effort !== "none" : endpoint === "ToolsUnlessOff";
  refuseIf(
    endpoint !== "Either" && asked.hasTools && reasons,
    `Function tools with reasoning_effort are not supported for ${idOf(request)} in /v1/chat/completions. ` +
      "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
  );
}

function checkReasoning({ dialect }: MockRequest, model: ModelRules, asked: Asked): void {
  const { effort, budget, thinking, cap = Infinity } = asked;
  const lacksMax = dialect === "openai-chat" && model.maker === "OpenAi";
  const efforts = model.efforts.filter((name) => name !== "max" || !lacksMax);
  refuseIf(
    efforts.length === 0 && (effort ?? budget ?? thinking) !== undefined,
    "Unsupported parameter: this model takes no reasoning effort or thinking budget.",
  );
  refuseIf(
    effort && !efforts.includes(effort),
    `Unsupported value: the reasoning effort '${effort}' is not supported with this model. ` +
      `Supported values are: ${efforts.map((name) => `'${name}'`).join(", ")}.`,
  );
  if (dialect === "gemini") {
    const [least, most] = model.budget;
    refuseIf(
      effort && model.thinking === "Budget",
      "Thinking level is not supported by this model.",
    );
    refuseIf(
      budget !== undefined && budget !== -1 && (budget < least || budget > most),
      `The thinking budget ${budget} is not between ${least} and ${most}.`,
    );
  }
  if (model.maker !== "Anthropic" || (thinking !== "enabled" && thinking !== "adaptive")) return;
  refuseIf(
    model.thinking === (thinking === "enabled" ? "Effort" : "Budget"),
    `"thinking.type.${thinking}" is not supported for this model.`,
  );
  refuseIf(
    budget !== undefined && (budget < 1024 || budget >= cap),
    "thinking.budget_tokens must be at least 1024, and less than the output cap.",
  );
  refuseIf(asked.isForced, "Thinking may not be enabled when tool_choice forces tool use.");
}

function takesTemperature({ dialect }: MockRequest, model: ModelRules, asked: Asked): boolean {
  const { effort, budget } = asked;
  const isOffered = dialect !== "bedrock";
  return {
    Always: true,
    WithoutEffort: (effort ?? "none") === "none" && !budget && asked.thinking !== "adaptive",
    WhenOff: isOffered && effort === "none",
    WhenOffAsByDefault: isOffered && (effort ?? "none") === "none",
    BelowHighEffort: effort !== "high",
    Never: false,
  }[model.temperature];
}

function settingsIn({ dialect, body }: MockRequest): Asked {
  if (dialect === "gemini") {
    const config = body.generationConfig ?? {};
    return {
      effort: config.thinkingConfig?.thinkingLevel?.toLowerCase(),
      budget: config.thinkingConfig?.thinkingBudget,
      temperature: config.temperature,
      cap: config.maxOutputTokens,
      hasTools: !!body.tools,
      isForced: body.toolConfig?.functionCallingConfig?.mode === "ANY",
      hasSchema: !!config.responseJsonSchema,
    };
  }
  const own = body.additionalModelRequestFields ?? body;
  const choice = body.tool_choice ?? Object.keys(body.toolConfig?.toolChoice ?? {})[0];
  const format = body.response_format ?? body.text?.format ?? body.output_config?.format;
  return {
    effort:
      own.reasoning_effort ??
      own.reasoning?.effort ??
      own.reasoningConfig?.maxReasoningEffort ??
      (own.thinking?.type === "disabled" ? "none" : own.output_config?.effort),
    budget: own.thinking?.budget_tokens,
    thinking: own.thinking?.type,
    temperature: body.temperature ?? body.inferenceConfig?.temperature,
    cap:
      body.max_tokens ??
      body.max_completion_tokens ??
      body.max_output_tokens ??
      body.inferenceConfig?.maxTokens,
    hasTools: !!(body.tools ?? body.toolConfig),
    isForced: /^(required|function|any|tool)$/.test(choice?.type ?? choice),
    hasSchema: (format ?? body.outputConfig?.textFormat)?.type === "json_schema",
  };
}
