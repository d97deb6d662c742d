// A run and the tasks that it began share one `maxCost`. Each has a core of its own, so this adds
// up what they have spent, for whichever of them is about to ask a model.

import type { Usage } from "../../../generated/types.js";
import { notesOf } from "../message.js";
import { addUsage } from "../run/derive.js";
import type { TaskRecord } from "../run/task.js";

/** Oldest first. The last has the latest word on what the run itself has used. */
export function tasksBegunBy(runId: string, tasks: readonly TaskRecord[]): TaskRecord[] {
  return tasks.filter(({ lead }) => lead?.runId === runId);
}

export function usageWith(own: Usage | undefined, tasks: readonly TaskRecord[]): Usage {
  return tasks.reduce((total, { call }) => addUsage(total, notesOf(call).usage), { ...own });
}

/** What counts against the budget of this task: its own usage, its lead's and its siblings'. */
export function usageAround(task: TaskRecord, tasks: readonly TaskRecord[]): Usage {
  const related = task.lead ? tasksBegunBy(task.lead.runId, tasks) : [task];
  const current = related.map((one) => (one.id === task.id ? task : one));
  return usageWith(related.at(-1)?.lead?.usage, current);
}

/** As in the core, a budget that cannot be checked counts as spent. */
export function isSpent(maxCost: number | undefined, usage: Usage): boolean {
  if (maxCost === undefined || Object.keys(usage).length === 0) return false;
  return (usage.cost ?? Infinity) >= maxCost;
}
