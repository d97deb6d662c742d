// Tasks as the core is told of them, and its answers where no effect of a run brings those.

import type createBindings from "../../../generated/agent-bindings.js";
import type { BudgetedTurn, Earlier, Membership, TaskState } from "../../../generated/types.js";
import { isToolPart, type Message, type MessagePart, toolNameOf, toolNotesOf } from "../message.js";
import type { TaskRecord } from "../run/task.js";
import {
  callOf,
  deliveredBy,
  errorTextOf,
  failureOf,
  hasEnded,
  type TaskReport,
} from "./results.js";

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

/** What the replies at the end of the branch hold. */
export function earlierIn(path: readonly Message[], tasks: readonly TaskRecord[]): Earlier[] {
  const calls = new Map(tasks.map((task) => [task.id, callOf(task)]));
  function earlierOf(part: MessagePart): Earlier | [] {
    if (part.type === "steering-message") return "steer";
    if (!isToolPart(part)) return [];
    const readId = deliveredBy(part);
    const call = calls.get(readId ?? part.toolCallId);
    if (!call) return "call";
    const task = { toolName: toolNameOf(call), input: call.input ?? null };
    return readId ? { result: { ...task, output: call.output ?? null } } : { task };
  }
  const replies = path.slice(path.findLastIndex(({ role }) => role !== "assistant") + 1);
  return replies.flatMap(({ parts }) => parts.flatMap(earlierOf));
}
