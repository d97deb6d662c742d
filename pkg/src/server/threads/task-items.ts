// What a stored thread keeps of its tasks, beside the tasks themselves.

import type { Pending } from "../../../generated/types.js";
import { nextDueAt, tasksToWakeFor, termsFor, viewOf } from "../../conversation/tasks/selectors.js";
import { allToolParts, type Message } from "../../shim/message.js";
import { pendingOf } from "../../shim/run/pending.js";
import type { TaskRecord } from "../../shim/run/task.js";
import { hasEnded, tasksOn, undelivered } from "../../shim/tasks/results.js";
import type { Masker } from "../mask.js";
import type { TaskItem, TaskSummary } from "./format.js";

export function taskItemOf(
  task: TaskRecord,
  before: TaskItem | undefined,
  masker: Masker,
): TaskItem {
  for (const [real, shown] of before?.errors ?? []) masker.remember(real, shown);
  const call = masker.message(task.call);
  const masked = allToolParts([call]);
  const errors = allToolParts([task.call]).flatMap(({ errorText }, index): TaskItem["errors"] =>
    errorText === undefined ? [] : [[errorText, masked[index]?.errorText ?? ""]],
  );
  return { task, shown: masker.withAllowedCost(viewOf({ ...task, call })), errors };
}

/** A job is under way whichever branch is shown, but a person is asked only for the visible one. */
export function waitingIn(
  tasks: readonly TaskRecord[],
  path: readonly Message[],
): (Pending & { taskId: string })[] {
  const visible = new Set(tasksOn(path, tasks));
  return tasks.flatMap((task) => {
    const calls = task.status === "waiting" ? pendingOf(task.call) : [];
    const wanted = calls.filter(({ deferred }) => deferred ?? visible.has(task));
    return wanted.map((call) => ({ ...call, ...termsFor(call, task.call), taskId: task.id }));
  });
}

export function summaryOf(tasks: readonly TaskRecord[], path: readonly Message[]): TaskSummary {
  const dueAt = nextDueAt(tasks);
  const waiting = waitingIn(tasks, path);
  const visible = new Set(tasksOn(path, tasks));
  const unread = new Set(undelivered(path, tasks));
  const mayWake = (task: TaskRecord): boolean =>
    !task.needsNoTurn && (unread.has(task) || !visible.has(task));
  const needing = tasks.filter((task) => !hasEnded(task) || mayWake(task));
  return {
    dueAt: dueAt < Infinity ? dueAt : undefined,
    isResting:
      tasks.some(({ status, rest }) => status === "queued" && rest && !rest.isOutage) || undefined,
    approvers: [...new Set(waiting.map(({ approver = "" }) => approver))],
    requestIds: [...new Set(needing.flatMap(({ requestId }) => requestId ?? []))],
    isWakeDue: tasksToWakeFor(path, tasks).length > 0 || undefined,
  };
}
