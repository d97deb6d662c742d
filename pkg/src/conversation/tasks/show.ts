import type { StateChannel } from "../../shim/run/display.js";
import type { Task } from "../../shim/run/task.js";

/** Puts those of a thread's tasks in the state that belong to the visible branch. */
export function showTasks(display: StateChannel, all: readonly Task[]): void {
  const shown = display.read();
  if (all.length + shown.tasks.length === 0) return;
  const visibleIds = new Set(shown.messages.map(({ id }) => id));
  const tasks = all.filter(({ messageId }) => visibleIds.has(messageId));
  const isShown = (task: Task, index: number): boolean =>
    task === shown.tasks[index] && (!task.subagent || task.subagent === shown.subagents[task.id]);
  if (tasks.length === shown.tasks.length && tasks.every(isShown)) return;

  const others = Object.entries(shown.subagents).filter(
    ([id]) => !shown.tasks.some((task) => task.id === id),
  );
  const own = tasks.flatMap(({ id, subagent }) => (subagent ? [[id, subagent] as const] : []));
  display.update({ tasks, subagents: Object.fromEntries([...others, ...own]) });
}
