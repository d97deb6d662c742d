// An import runs nothing, so it has no tasks. What each had come to goes back into its reply.

import { check } from "../../shim/error.js";
import {
  mapToolParts,
  type Message,
  notesOf,
  type ToolPart,
  withNotes,
  withToolNotes,
} from "../../shim/message.js";
import { closeCall } from "../../shim/run/call-state.js";
import { addUsage } from "../../shim/run/derive.js";
import { isObject } from "../../shim/run/input.js";
import type { Task } from "../../shim/run/task.js";
import { deliveredIn, hasEnded } from "../../shim/tasks/results.js";

export function withTasks<One extends Message>(messages: One[], tasks: readonly Task[]): One[] {
  check(Array.isArray(tasks as unknown), "tasks", "an array");
  const byId = new Map(messages.map((message) => [message.id, message]));
  const delivered = new Set(messages.flatMap(deliveredIn));
  tasks.forEach((task, index) => {
    checkTask(task, `tasks[${index}]`);
    const reply = byId.get(task.messageId);
    check(reply, `tasks[${index}].messageId`, "the id of a message");
    let changed = mapToolParts(reply, (part) =>
      part.toolCallId === task.id ? callAfter(part, task, delivered.has(task.id)) : part,
    );
    if (task.usage)
      changed = withNotes(changed, { usage: addUsage({ ...notesOf(reply).usage }, task.usage) });
    byId.set(reply.id, changed as One);
  });
  return messages.map(({ id }) => byId.get(id) as One);
}

function checkTask(task: Task, field: string): void {
  check(isObject(task), field, "a task");
  const { subagent, usage = {} } = task;
  const isSubagent = isObject(subagent) && Array.isArray(subagent.tools);
  const hasCalls = isSubagent && subagent.tools.every((call) => typeof call?.state === "string");
  check(subagent === undefined || hasCalls, `${field}.subagent`, "a sub-agent with its `tools`");
  check(isObject(usage), `${field}.usage`, "an object of numbers");
}

/** The reply had promised a result, which the model would otherwise wait for in vain. */
function callAfter(placeholder: ToolPart, task: Task, isDelivered: boolean): ToolPart {
  const { status, subagent, output, modelOutput, errorText } = task;
  const shown = withToolNotes(placeholder, { subagent, task: undefined });
  if (isDelivered) return shown;
  const part = withToolNotes(shown, { modelOutput, deferred: undefined });
  if (status === "done") return { ...part, state: "output-available", output } as ToolPart;
  const open = { ...part, state: "input-available", output: undefined } as ToolPart;
  if (hasEnded(task)) return { ...open, state: "output-error", errorText } as ToolPart;
  return closeCall(withToolNotes(open, { started: true, asked: undefined }));
}
