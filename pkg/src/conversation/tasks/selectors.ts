// What follows from a thread's tasks.

import type { Pending } from "../../../generated/types.js";
import {
  allToolParts,
  type Message,
  notesOf,
  type PendingCall,
  toolNameOf,
  toolNotesOf,
} from "../../shim/message.js";
import { closeCall, isOpen } from "../../shim/run/call-state.js";
import { pendingOf } from "../../shim/run/pending.js";
import type { Task, TaskRecord } from "../../shim/run/task.js";
import type { Reply } from "../../shim/run/types.js";
import {
  callOf,
  errorTextOf,
  failureOf,
  repliesSincePerson,
  tasksOn,
  undelivered,
} from "../../shim/tasks/results.js";
import { waitsForAnswer } from "../thread/queue.js";
import { hasRoom } from "./apply.js";

export const LEFT_BRANCH =
  "The call belongs to a branch that the user has left. It can be approved once that is shown again.";

/** After an edit or a regeneration the new branch may ask for the same thing, and the user sees only that. */
export function mayAnswer(task: TaskRecord, reply: Reply, path: readonly Message[]): boolean {
  return !("approved" in reply && reply.approved) || tasksOn(path, [task]).length > 0;
}

export function viewOf(task: TaskRecord): Task {
  const { id, messageId, status, call } = task;
  const part = callOf(task);
  const asked = status === "waiting" ? pendingOf(call).filter(({ deferred }) => !deferred) : [];
  const isCutShort = status === "cancelled" && (!toolNotesOf(part).subagent || hasCutCall(call));
  const view: Task = {
    id,
    messageId,
    toolName: toolNameOf(part),
    input: part.input,
    corrected: toolNotesOf(part).corrected,
    status,
    pending: asked.map((one) => ({ ...one, ...termsFor(one, call), taskId: id })),
    [isOpen(part) ? "progress" : "output"]: part.output,
    modelOutput: toolNotesOf(part).modelOutput,
    subagent: toolNotesOf(part).subagent,
    usage: notesOf(call).usage,
    errorText: errorTextOf(part),
    retryAt: status === "queued" ? task.rest?.until : undefined,
    failure: status === "failed" || isCutShort ? failureOf(part) : undefined,
  };
  return Object.fromEntries(
    Object.entries(view).filter(([, value]) => value !== undefined),
  ) as Task;
}

/** Whether a tool of a sub-agent's was at work. The sub-agent itself only asks its model. */
function hasCutCall(call: Message): boolean {
  const open = allToolParts([call]).filter((part) => isOpen(part) && !toolNotesOf(part).subagent);
  return open.some((part) => failureOf(closeCall(part)) === "interrupted");
}

/** No message of the thread holds the call, and so its terms go with what is pending. */
export function termsFor({ kind, toolCallId }: Pending, call: Message): Pick<PendingCall, "terms"> {
  const part = allToolParts([call]).find((one) => one.toolCallId === toolCallId);
  const terms = part && toolNotesOf(part).terms;
  return terms && kind === "approval" ? { terms } : {};
}

/** The tasks whose results call for a new turn on this branch, once it has no run. */
export function tasksToWakeFor(
  path: readonly Message[],
  tasks: readonly TaskRecord[],
): TaskRecord[] {
  // A model that is stuck would only begin the same tasks again.
  if (waitsForAnswer(path.at(-1)) || notesOf(path.at(-1)).reason === "repeating") return [];
  // The first reply after a person's message is that person's turn.
  const turns = Math.max(repliesSincePerson(path) - 1, 0);
  return undelivered(path, tasks).filter((task) => !task.needsNoTurn && turns < task.maxTurns);
}

/** When this task next needs a runner, if time alone can bring that about. */
export function dueAtOf(tasks: readonly TaskRecord[], task: TaskRecord): number {
  switch (task.status) {
    case "queued":
      return hasRoom(tasks, task) ? (task.rest?.until ?? 0) : Infinity;
    case "running":
      return task.runner?.until ?? Infinity;
    case "waiting":
      return Math.min(...pendingOf(task.call).map(({ deferred }) => deferred?.until ?? Infinity));
    default:
      return Infinity;
  }
}

export function nextDueAt(tasks: readonly TaskRecord[]): number {
  return tasks.reduce((soonest, task) => Math.min(soonest, dueAtOf(tasks, task)), Infinity);
}
