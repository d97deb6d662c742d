// Refuses bad options early, by name.

import { check } from "../error.js";
import type { FileOptions } from "../files/options.js";
import { isObject } from "../run/input.js";
import type { RunOptions } from "../run/types.js";
import type { AgentOptions, ModelSettings, OutputOptions } from "./options.js";

const DIALECTS = ["openai-chat", "openai-responses", "anthropic", "gemini", "bedrock"];

export function checkAgentOptions(options: AgentOptions): void {
  check(isObject(options), "options", "an object with `model` and `baseURL`");
  check(options.baseURL, "baseURL", 'the URL of a gateway, such as "/llm/v1"');
  checkModel(options, "");
  checkCount(options.maxSteps, "maxSteps", 1);
  checkOutput(options.output);
  const { retry, limits, fallbackModels = [], toolChoice, compaction, guardrails } = options;
  for (const [name, value] of Object.entries(retry || {})) {
    if (name !== "midStream") checkCount(value, `retry.${name}`, 0);
  }
  for (const [name, value] of Object.entries(limits ?? {})) checkCount(value, `limits.${name}`, 1);
  check(Array.isArray(fallbackModels), "fallbackModels", "an array");
  fallbackModels.forEach((model, index) => checkModel(model, `fallbackModels[${index}].`));
  if (!isObject(toolChoice) || !toolChoice.toolName) {
    checkChoice(toolChoice, "toolChoice", ["auto", "none", "required", "{toolName}"]);
  }
  for (const [name, mode] of Object.entries(options.modes ?? {})) {
    if (mode.model) checkModel(mode.model, `modes.${name}.`);
  }
  for (const kind of ["input", "output", "tool"] as const) {
    const list: unknown = guardrails?.[kind] ?? [];
    const isValid = Array.isArray(list) && list.every((rail) => rail?.name && rail.check);
    check(isValid, `guardrails.${kind}`, "an array of {name, check}");
  }
  if (compaction) {
    const { contextWindow = 0, keepRecent, threshold = 1 } = compaction;
    checkCount(contextWindow, "compaction.contextWindow", 1);
    checkCount(keepRecent, "compaction.keepRecent", 0);
    check(threshold > 0 && threshold <= 1, "compaction.threshold", "above 0 and at most 1");
  }
}

export function checkRunOptions(options: Omit<RunOptions, "messages">): void {
  check(isObject(options), "options", "an object");
  if (options.model !== undefined) checkModel(options.model, "");
  checkOutput(options.output);
  checkFileOptions(options);
}

export function checkFileOptions({ maxFileBytes, maxFiles, prepareFile }: FileOptions): void {
  checkCount(maxFileBytes, "maxFileBytes", 1);
  checkCount(maxFiles, "maxFiles", 0);
  check(!prepareFile || typeof prepareFile === "function", "prepareFile", "a function");
}

export function checkModel(model: string | ModelSettings, prefix: string): void {
  const settings = isObject(model) ? model : { model };
  const { baseURL = "/", token, temperature = 0 } = settings;
  check(settings.model && typeof settings.model === "string", `${prefix}model`, "a model id");
  check(baseURL && typeof baseURL === "string", `${prefix}baseURL`, "a URL, as a string");
  checkChoice(settings.dialect, `${prefix}dialect`, DIALECTS);
  const isToken = !token || typeof token === "string" || typeof token === "function";
  check(isToken, `${prefix}token`, "a string or a function");
  check(Number.isFinite(temperature), `${prefix}temperature`, "a number");
  checkCount(settings.maxOutputTokens, `${prefix}maxOutputTokens`, 1);
  for (const [name, value = 1] of Object.entries(settings.timeouts ?? {})) {
    check(value > 0, `${prefix}timeouts.${name}`, "above 0");
  }
}

export function checkChoice(value: unknown, field: string, choices: readonly string[]): void {
  const isValid = value === undefined || choices.includes(value as string);
  check(isValid, field, `one of ${choices.join(", ")}, not ${JSON.stringify(value)}`);
}

function checkOutput(output: OutputOptions | undefined): void {
  if (output === undefined) return;
  check(output?.schema, "output.schema", "a Standard Schema or JSON Schema");
  checkChoice(output.mode, "output.mode", ["final-turn", "single-pass", "every-turn"]);
  checkCount(output.maxRetries, "output.maxRetries", 0);
}

function checkCount(value: unknown, field: string, least: number): void {
  const isWhole = Number.isInteger(value) || value === Infinity;
  const isValid = value === undefined || (isWhole && (value as number) >= least);
  check(isValid, field, `a whole number of at least ${least}`);
}
