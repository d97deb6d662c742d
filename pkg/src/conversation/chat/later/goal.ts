import { type Message, notesOf } from "../../../shim/message.js";
import type { GoalChoice } from "../../../shim/run/port.js";
import type { Goal } from "../../../shim/run/state.js";

/** The thread keeps which goal is set, and each reply how far it had got, so that follows a branch. */
export function goalOf(
  chosen: GoalChoice | undefined,
  messages: readonly Message[],
  shown: Goal | undefined,
): Goal | undefined {
  if (!chosen) return undefined;
  const { id, objective } = chosen;
  const judged = messages.findLast((message) => notesOf(message).goalId === id);
  const noted = notesOf(judged).goal;
  if (Array.isArray(noted?.verdicts)) {
    const hasLostJudge = noted.judging && judged?.status !== "running";
    return hasLostJudge ? { ...noted, judging: false, iteration: noted.iteration - 1 } : noted;
  }
  if (shown?.objective === objective && shown.iteration === 0) return shown;
  return { objective, status: "active", iteration: 0, judging: false, passed: false, verdicts: [] };
}
