// Asks the core about tasks, where no effect of a run brings the answer.

import type createBindings from "../../../generated/agent-bindings.js";
import type { BudgetedTurn, Membership, TaskState } from "../../../generated/types.js";
import { toolNameOf, toolNotesOf } from "../message.js";
import type { TaskRecord } from "../run/task.js";
import { callOf, errorTextOf, failureOf, hasEnded, type TaskReport } from "./results.js";

export type TaskExports = Pick<ReturnType<typeof createBindings>, "joinBudget" | "reportTask">;

export class TaskCore {
  /** The instance must have the part `tasks`. */
  constructor(private readonly exports: TaskExports) {}

  joinBudget(turn: BudgetedTurn): Membership {
    return JSON.parse(this.exports.joinBudget(JSON.stringify(turn)) as string) as Membership;
  }

  report(task: TaskState): TaskReport {
    return JSON.parse(this.exports.reportTask(JSON.stringify(task)) as string) as TaskReport;
  }
}

export function stateOf(
  task: TaskRecord,
  reader: Pick<TaskState, "isServed" | "maxTextBytes">,
): TaskState {
  const part = callOf(task);
  const { corrected, modelOutput } = toolNotesOf(part);
  return {
    id: task.id,
    status: task.status,
    toolName: toolNameOf(part),
    input: part.input ?? null,
    isCorrected: !!corrected,
    output: hasEnded(task) ? part.output : undefined,
    modelOutput,
    errorText: errorTextOf(part),
    isInterrupted: failureOf(part) === "interrupted",
    ...reader,
  };
}
