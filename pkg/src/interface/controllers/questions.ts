import type { Pending } from "../../../generated/types.js";

/** The words in which a pending call asks, if it has any. */
export function questionOf({ kind, input }: Pending): string | undefined {
  const { question } = (input ?? {}) as { question?: unknown };
  return kind === "question" && typeof question === "string" ? question : undefined;
}

/** The output that a call expects, from the answers that were typed or chosen. */
export function outputFor(call: Pending, answers: [string, ...string[]]): unknown {
  if ((call.input as { multiSelect?: unknown } | undefined)?.multiSelect) return answers;
  return questionOf(call) === undefined ? parseIfJson(answers[0]) : answers[0];
}

/** A tool that asks no question in words may expect any value. */
export function parseIfJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
