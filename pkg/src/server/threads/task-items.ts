// What a stored thread keeps of its tasks, beside the tasks themselves.

import { nextDueAt, tasksToWakeFor, viewOf } from "../../conversation/tasks/selectors.js";
import { allToolParts, type Message } from "../../shim/message.js";
import { pendingOf } from "../../shim/run/pending.js";
import type { TaskRecord } from "../../shim/run/task.js";
import { hasEnded, isNews, tasksOn, undelivered } from "../../shim/tasks/results.js";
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

export function summaryOf(tasks: readonly TaskRecord[], path: readonly Message[]): TaskSummary {
  const dueAt = nextDueAt(tasks);
  const waiting = tasks.flatMap(({ status, call }) =>
    status === "waiting" ? pendingOf(call) : [],
  );
  const visible = new Set(tasksOn(path, tasks));
  const unread = new Set(undelivered(path, tasks));
  const mayWake = (task: TaskRecord): boolean =>
    isNews(task) && !task.hasWoken && (unread.has(task) || !visible.has(task));
  const needing = tasks.filter((task) => !hasEnded(task) || mayWake(task));
  return {
    dueAt: dueAt < Infinity ? dueAt : undefined,
    isResting: tasks.some(({ status, rest }) => status === "queued" && rest) || undefined,
    approvers: [...new Set(waiting.map(({ approver = "" }) => approver))],
    requestIds: [...new Set(needing.flatMap(({ requestId }) => requestId ?? []))],
    isWakeDue: tasksToWakeFor(path, tasks).length > 0 || undefined,
  };
}
