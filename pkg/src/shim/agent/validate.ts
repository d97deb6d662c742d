// Refuses bad options early, by name.

import { check } from "../error.js";
import { isObject } from "../run/input.js";
import { type ModelChoice, settingsOf } from "../run/options.js";
import { checkChoice, checkCount, checkModel, checkOutput } from "../run/validate.js";
import type { AgentOptions } from "./options.js";

export function checkAgentOptions(options: AgentOptions): void {
  check(isObject(options), "options", "an object with `model` and `baseURL`");
  const checkReachable = (choice: ModelChoice, prefix: string): void => {
    const { model, baseURL = options.baseURL } = settingsOf(choice);
    check(
      baseURL || isObject(model),
      `${prefix}baseURL`,
      'the URL of a gateway, such as "/llm/v1"',
    );
    checkModel(choice, prefix);
  };
  checkReachable(options, "");
  checkCount(options.maxSteps, "maxSteps", 1);
  checkCount(options.maxRunningTasks, "maxRunningTasks", 1);
  checkCount(options.maxTaskTurns, "maxTaskTurns", 0);
  checkOutput(options.output);
  const { maxCost = 0 } = options;
  check(typeof maxCost === "number" && maxCost >= 0, "maxCost", "a number from 0");
  const { retry, limits, fallbackModels = [], toolChoice, compaction, guardrails } = options;
  for (const [name, value] of Object.entries(retry || {})) {
    if (name !== "midStream") checkCount(value, `retry.${name}`, 0);
  }
  for (const [name, value] of Object.entries(limits ?? {})) checkCount(value, `limits.${name}`, 1);
  check(Array.isArray(fallbackModels), "fallbackModels", "an array");
  fallbackModels.forEach((model, index) => checkReachable(model, `fallbackModels[${index}].`));
  if (!isObject(toolChoice) || !toolChoice.toolName) {
    checkChoice(toolChoice, "toolChoice", ["auto", "none", "required", "{toolName}"]);
  }
  for (const [name, mode] of Object.entries(options.modes ?? {})) {
    if (mode.model) checkReachable(mode.model, `modes.${name}.`);
  }
  for (const kind of ["input", "output", "tool"] as const) {
    const list: unknown = guardrails?.[kind] ?? [];
    const isValid = Array.isArray(list) && list.every((rail) => rail?.name && rail.check);
    check(isValid, `guardrails.${kind}`, "an array of {name, check}");
  }
  if (compaction) {
    const { contextWindow = 0, keepRecent, threshold = 1 } = compaction;
    checkCount(contextWindow, "compaction.contextWindow", 1);
    if (compaction.model) checkReachable(compaction.model, "compaction.");
    checkCount(keepRecent, "compaction.keepRecent", 0);
    check(threshold > 0 && threshold <= 1, "compaction.threshold", "above 0 and at most 1");
  }
}
