// The actions on a chat's tasks, wherever those are kept. They load with a page's first task, or their first use.

import { check } from "../../shim/error.js";
import type { Reply } from "../../shim/run/types.js";
import type { ChatTasks, Runtime } from "./runtime.js";
import type { RequestOptions } from "./types.js";

export async function cancelTask(runtime: Runtime, taskId: string): Promise<void> {
  check(
    runtime.read().tasks.some(({ id }) => id === taskId),
    "id",
    `the id of a task, not "${taskId}"`,
  );
  return (
    runtime.backend?.actOnTask?.({ op: "cancelTask", taskId }) ??
    (await openTasks(runtime)).cancel(taskId)
  );
}

/** Resolves to whether the call was a task's. */
export async function answerTask(
  runtime: Runtime,
  reply: Reply,
  extras?: RequestOptions,
): Promise<boolean> {
  const { backend } = runtime;
  if (!backend?.actOnTask) return (await openTasks(runtime)).answer(reply);
  const isIt = ({ toolCallId }: { toolCallId: string }): boolean => toolCallId === reply.toolCallId;
  const isKnown = runtime.read().tasks.some(({ id, pending, subagent }) => {
    return id === reply.toolCallId || pending.some(isIt) || subagent?.tools.some(isIt);
  });
  if (isKnown) await backend.actOnTask({ op: "answerTask", reply }, extras);
  return isKnown;
}

async function openTasks(runtime: Runtime): Promise<ChatTasks> {
  return (await runtime.loadLater()).openTasks(runtime);
}
