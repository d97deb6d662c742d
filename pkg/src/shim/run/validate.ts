// Refuses a run's bad options early, by name.

import { check } from "../error.js";
import type { FileOptions } from "../files/options.js";
import { isObject } from "./input.js";
import { type ModelChoice, type OutputOptions, settingsOf } from "./options.js";
import type { RunOptions } from "./types.js";

const DIALECTS = ["openai-chat", "openai-responses", "anthropic", "gemini", "bedrock"];

export function checkRunOptions(options: Omit<RunOptions, "messages">): void {
  check(isObject(options), "options", "an object");
  if (options.model !== undefined) checkModel(options.model, "");
  checkOutput(options.output);
  checkFileOptions(options);
}

export function checkModel(choice: ModelChoice, prefix: string): void {
  const settings = settingsOf(choice);
  const { model, baseURL = "/", token, temperature = 0 } = settings;
  const { respond, specificationVersion } = Object(model) as Record<string, unknown>;
  const isModel = typeof model === "string" || respond || /^v[34]$/.test(`${specificationVersion}`);
  const models = "a model id, a page model, or an AI SDK model of specification v3 or v4";
  check(model && isModel, `${prefix}model`, models);
  check(baseURL && typeof baseURL === "string", `${prefix}baseURL`, "a URL, as a string");
  checkChoice(settings.dialect, `${prefix}dialect`, DIALECTS);
  const isToken = !token || typeof token === "string" || typeof token === "function";
  check(isToken, `${prefix}token`, "a string or a function");
  check(Number.isFinite(temperature), `${prefix}temperature`, "a number");
  checkCount(settings.maxOutputTokens, `${prefix}maxOutputTokens`, 1);
  for (const [name, tools = []] of Object.entries(settings.providerTools ?? {})) {
    const isList = DIALECTS.includes(name) && Array.isArray(tools) && tools.every(isObject);
    check(isList, `${prefix}providerTools`, `lists of tools under ${DIALECTS.join(", ")}`);
  }
  for (const [name, value = 1] of Object.entries(settings.timeouts ?? {})) {
    check(value > 0, `${prefix}timeouts.${name}`, "above 0");
  }
}

export function checkChoice(value: unknown, field: string, choices: readonly string[]): void {
  const isValid = value === undefined || choices.includes(value as string);
  check(isValid, field, `one of ${choices.join(", ")}, not ${JSON.stringify(value)}`);
}

export function checkOutput(output: OutputOptions | undefined): void {
  if (output === undefined) return;
  check(output?.schema, "output.schema", "a Standard Schema or JSON Schema");
  checkChoice(output.mode, "output.mode", ["final-turn", "single-pass", "every-turn"]);
  checkCount(output.maxRetries, "output.maxRetries", 0);
}

export function checkCount(value: unknown, field: string, least: number): void {
  const isWhole = Number.isInteger(value) || value === Infinity;
  const isValid = value === undefined || (isWhole && (value as number) >= least);
  check(isValid, field, `a whole number of at least ${least}`);
}

export function checkFileOptions({ maxFileBytes, maxFiles, prepareFile }: FileOptions): void {
  checkCount(maxFileBytes, "maxFileBytes", 1);
  checkCount(maxFiles, "maxFiles", 0);
  check(!prepareFile || typeof prepareFile === "function", "prepareFile", "a function");
}
