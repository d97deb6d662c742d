// The tools with which a model lists, awaits and cancels the tasks of its branch.

import type { Tool } from "../agent/tool.js";
import { ToolError } from "../error.js";
import { toolNameOf } from "../message.js";
import { pendingOf } from "../run/pending.js";
import type { TaskKeeper, TaskRecord } from "../run/task.js";
import { AWAIT_TOOL, callOf, hasEnded, type TaskReport } from "./results.js";

const DEFAULT_WAIT_MS = 60_000;
const MAX_WAIT_MS = 600_000;

export interface Branch {
  keeper: TaskKeeper;
  tasks(): TaskRecord[];
  /** Reports the task to the model, which is then not given its result again. */
  take(task: TaskRecord): TaskReport;
}

const taskId = { type: "string" };

export function taskTools(branch: Branch): Record<string, Tool> {
  /** `toModelOutput` is given only the output. */
  const reports = new WeakMap<object, TaskReport>();

  function find(id: string): TaskRecord {
    const task = branch.tasks().find((one) => one.id === id);
    if (!task) throw new ToolError(`There is no task with the id "${id}".`);
    return task;
  }

  const list: Tool = {
    description: "Lists the tasks of this conversation, each with its status.",
    inputSchema: { type: "object", properties: {} },
    idempotent: true,
    polls: true,
    execute: () =>
      branch.tasks().map((task) => {
        return { taskId: task.id, toolName: toolNameOf(callOf(task)), status: task.status };
      }),
  };

  const wait: Tool<{ taskId: string; timeoutMs?: number }, TaskReport["output"]> = {
    description:
      "Waits for a task, and gives its result. You are given each result anyway, so call this only if you cannot go on without it.",
    inputSchema: {
      type: "object",
      properties: { taskId, timeoutMs: { type: "number", description: "Default 60000." } },
      required: ["taskId"],
    },
    idempotent: true,
    polls: true,
    async execute({ taskId: id, timeoutMs = DEFAULT_WAIT_MS }, { signal }) {
      const isOver = (): boolean => {
        const task = branch.tasks().find((one) => one.id === id);
        // A person may take days, and the conversation must not stand still for them.
        return !task || hasEnded(task) || pendingOf(task.call).some(({ deferred }) => !deferred);
      };
      await until(branch.keeper, isOver, Math.min(timeoutMs, MAX_WAIT_MS), signal);
      signal.throwIfAborted();
      const report = branch.take(find(id));
      reports.set(report.output, report);
      return report.output;
    },
    toModelOutput(output) {
      const { text, files } = (reports.get(output) as TaskReport).modelOutput;
      return { text, files };
    },
    // Behind a handler, this keeps the model's share from the page.
    toPageOutput: (output) => output,
  };

  const cancel: Tool<{ taskId: string }> = {
    description: "Cancels a task that has not ended.",
    inputSchema: { type: "object", properties: { taskId }, required: ["taskId"] },
    idempotent: true,
    async execute({ taskId: id }) {
      await branch.keeper.cancel(find(id).id);
      return { taskId: id, status: find(id).status };
    },
  };

  return { list_tasks: list, [AWAIT_TOOL]: wait, cancel_task: cancel };
}

export function until(
  keeper: TaskKeeper,
  isOver: () => boolean,
  timeoutMs: number,
  signal: AbortSignal,
): Promise<void> {
  return new Promise((resolve) => {
    if (isOver()) return resolve();
    const timer = setTimeout(end, timeoutMs);
    const unsubscribe = keeper.subscribe(() => isOver() && end());
    signal.addEventListener("abort", end);
    function end(): void {
      clearTimeout(timer);
      unsubscribe();
      resolve();
    }
  });
}
