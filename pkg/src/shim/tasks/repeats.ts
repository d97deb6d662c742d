// The core knows a repeat by its result, and each task's first result names another id. So a call
// that keeps beginning the same task is given one fixed result, which the core then counts.

import { isToolPart, type Message, toolNameOf, type ToolPart } from "../message.js";
import type { TaskRecord } from "../run/task.js";
import { callOf, hasEnded } from "./results.js";

/** As often as the core lets a call repeat before it warns the model. */
const MAX_TWINS = 3;

export const NOT_REPEATED = `The tool was not run: this same call has begun ${MAX_TWINS} tasks already. Wait for their results, or end your turn.`;
export const REPEATED =
  "This same call has begun yet another task. Wait for their results, or end your turn.";

/** Calls side by side in one step are no repeats, and nor are those whose results differ. */
export function isRepeat(call: ToolPart, reply: Message, tasks: readonly TaskRecord[]): boolean {
  const step = reply.parts.findLastIndex(({ type }) => type === "step-start");
  const twinIds = reply.parts
    .slice(0, Math.max(step, 0))
    .filter(isToolPart)
    .filter((part) => toolNameOf(part) === toolNameOf(call) && isSame(part.input, call.input))
    .map(({ toolCallId }) => toolCallId);
  const twins = tasks.filter(({ id }) => twinIds.includes(id)).slice(-MAX_TWINS);
  const results = twins.filter(hasEnded).map((task) => callOf(task).output);
  return twins.length === MAX_TWINS && results.every((result) => isSame(result, results[0]));
}

function isSame(one: unknown, other: unknown): boolean {
  return JSON.stringify(one) === JSON.stringify(other);
}
