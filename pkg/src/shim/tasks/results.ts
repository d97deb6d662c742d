// Which results of tasks the model has read. Only the messages say so, which makes a delivery as
// durable as the reply that holds it, and true of one branch only.

import {
  isToolPart,
  type Message,
  notesOf,
  toolNameOf,
  toolNotesOf,
  type ToolPart,
} from "../message.js";
import type { Task, TaskRecord, TaskStatus } from "../run/task.js";

export const AWAIT_TOOL = "await_task";

export interface TaskReport {
  output: { taskId: string; status: TaskStatus; output?: unknown; errorText?: string };
  modelOutput: { text: string; files?: { mediaType: string; url: string }[]; isPrivate?: boolean };
}

const deliveredByMessage = new WeakMap<Message, string[]>();

export function hasEnded({ status }: { status: unknown }): boolean {
  return status === "done" || status === "failed" || status === "cancelled";
}

export function callOf({ call }: TaskRecord): ToolPart {
  return call.parts.find(isToolPart) as ToolPart;
}

export function tasksOn<One extends { messageId: string }>(
  path: readonly Message[],
  tasks: readonly One[],
): One[] {
  const ids = new Set(path.map(({ id }) => id));
  return tasks.filter(({ messageId }) => ids.has(messageId));
}

/** The branch's tasks that have ended, and whose results the model has yet to read on it. */
export function undelivered(path: readonly Message[], tasks: readonly TaskRecord[]): TaskRecord[] {
  const ended = tasks.filter(hasEnded);
  if (ended.length === 0) return [];
  const delivered = new Set(path.flatMap(deliveredIn));
  return tasksOn(path, ended).filter(({ id }) => !delivered.has(id));
}

/** Whether the model was given a result, and every reply since then was cut off or is under way. */
export function hasUnansweredResult(path: readonly Message[]): boolean {
  const isAnswer = (message: Message): boolean => {
    const { reason } = notesOf(message);
    const isCut = reason === "error" || reason === "interrupted";
    return message.role === "assistant" && message.status !== "running" && !isCut;
  };
  return path.slice(path.findLastIndex(isAnswer) + 1).some((one) => deliveredIn(one).length > 0);
}

export function repliesSincePerson(path: readonly Message[]): number {
  const isPersons = (message: Message): boolean =>
    message.role === "user" || !!notesOf(message).appended;
  return path.length - 1 - path.findLastIndex(isPersons);
}

export function failureOf(part: ToolPart): Task["failure"] {
  if (part.state === "output-denied") return "denied";
  return toolNotesOf(part).interrupted ? "interrupted" : undefined;
}

export function errorTextOf(part: ToolPart): string | undefined {
  if (part.state !== "output-denied") return part.errorText;
  const { reason } = part.approval;
  return `The call was denied, and did not run.${reason ? ` The reason: ${reason}` : ""}`;
}

/** The ids of the tasks whose results this message holds. */
export function deliveredIn(message: Message): string[] {
  let ids = deliveredByMessage.get(message);
  if (!ids) {
    ids = message.parts.filter(isToolPart).flatMap((part) => deliveredBy(part) ?? []);
    deliveredByMessage.set(message, ids);
  }
  return ids;
}

/** The id of the task whose result this call holds. */
export function deliveredBy(part: ToolPart): string | undefined {
  const output = toolNameOf(part) === AWAIT_TOOL && (part.output as TaskReport["output"]);
  return output && hasEnded(output) ? output.taskId : undefined;
}
