// What the loop knows of the `plan()` tool.

import { isToolPart, type Message, toolNotesOf } from "../message.js";
import type { Tool } from "./tool.js";

/** Under this key a tool that submits plans has a `PlanSettings`. */
export const PLAN: unique symbol = Symbol.for("millrace.plan");

export interface PlanSettings {
  nextMode: string | undefined;
}

export function planSettingsOf(tool: Tool): PlanSettings | undefined {
  return (tool as { [PLAN]?: PlanSettings })[PLAN];
}

/**
 * The mode that the last approved plan led to. It is read from the model's share of the result,
 * which a handler signs, and to which no other tool can add a field.
 */
export function plannedModeIn(messages: readonly Message[]): string | undefined {
  const modeOf = (part: Message["parts"][number]): string | undefined =>
    isToolPart(part) ? toolNotesOf(part).modelOutput?.nextMode : undefined;
  const part = messages.findLast(({ parts }) => parts.some(modeOf))?.parts.findLast(modeOf);
  return part && modeOf(part);
}
