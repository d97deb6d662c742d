// Turns what a page, server code or a runner asks of a task into the task's own operation.

import { type TaskOperation, taskWithCall } from "../../conversation/tasks/apply.js";
import { LEFT_BRANCH, mayAnswer } from "../../conversation/tasks/selectors.js";
import type { SharedOperation } from "../../conversation/thread/actors.js";
import { notFound } from "../../conversation/thread/changes.js";
import type { TaskRequest } from "../../conversation/thread/protocol.js";
import type { Author } from "../../shim/message.js";
import type { Masker } from "../mask.js";
import type { ThreadChange } from "./change.js";

/** A runner's own. */
export interface RunnerReport {
  op: "task";
  operation: TaskOperation;
}

export type AnyOperation = SharedOperation | TaskRequest | RunnerReport;

/** Returns whether the thread changed, or nothing if the operation is not about a task. */
export function stageForTask(
  change: ThreadChange,
  request: AnyOperation,
  author: Author | undefined,
  masker: Masker,
): boolean | undefined {
  if (request.op === "task") return change.applyToTask(request.operation, masker);
  if (request.op === "cancelTask") {
    if (!change.tasks.some(({ id }) => id === request.taskId))
      throw notFound("There is no such task.");
    return change.applyToTask({ op: "cancel", id: request.taskId }, masker);
  }
  if (request.op !== "respond" && request.op !== "answerTask") return undefined;
  const { reply } = request;
  const isServerCode = request.op === "respond";
  const task = taskWithCall(change.tasks, reply.toolCallId);
  if (!task && isServerCode) return undefined;
  if (!task) throw notFound("There is no such task.");
  if (!mayAnswer(task, reply, change.state.tree.path)) throw notFound(LEFT_BRANCH);
  const by = { author, isServerCode, now: change.now };
  const isTaken = change.applyToTask({ op: "answer", id: task.id, reply, by }, masker);
  if (!isTaken && isServerCode)
    throw notFound(`The call "${reply.toolCallId}" does not wait for this answer.`);
  return isTaken;
}
