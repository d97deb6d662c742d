// What a card shows of a call that concerns a task. The reply holds receipts and ids, which are
// written for the model, and so the card takes what a person wants from the task itself.

import { toolNameOf, type ToolPart } from "../../shim/message.js";
import type { Task, TaskStatus } from "../../shim/run/task.js";
import { AWAIT_TOOL, hasEnded } from "../../shim/tasks/results.js";
import type { Icon } from "./controls.js";
import { fill, type Labels } from "./labels.js";
import { revealed } from "./revealed.js";
import { preview, toText } from "./text.js";
import { own, type View } from "./view.js";

export type Badge = [icon: Icon, label: keyof Labels];
type Standing = TaskStatus | NonNullable<Task["failure"]> | "retrying" | "cancelledLate";

/** Each field replaces what the card would take from the call. */
export interface TaskCard {
  name?: string;
  hint?: string;
  badge?: Badge;
  values?: { input?: unknown; output?: unknown; errorText?: string };
}

const BADGES: Record<Standing, Badge> = {
  queued: ["ring", "queue"],
  retrying: ["ring", "taskRetrying"],
  running: ["busy", "input-available"],
  waiting: ["ring", "taskWaiting"],
  done: ["check", "output-available"],
  failed: ["close", "failed"],
  denied: ["denied", "output-denied"],
  interrupted: ["alert", "interrupted"],
  cancelled: ["denied", "taskCancelled"],
  cancelledLate: ["alert", "taskCancelledLate"],
};

const BEGUN: Badge = ["ring", "taskBegun"];

export function taskBadge(task: Task): Badge {
  return BADGES[standingOf(task)];
}

export function taskName({ toolName }: Task, { toolTitles }: View): string {
  return own(toolTitles, toolName) ?? revealed(toolName);
}

/** What the call's card takes from the tasks. No card shows a task's progress, so that redraws none. */
export function taskFactsOf(part: ToolPart, tasks: Task[]): unknown[] {
  const task = taskOf(part, tasks);
  if (!task) return [listsTasks(part, tasks)];
  return [standingOf(task), task.output, task.errorText, task.corrected && task.input];
}

export function taskCard(part: ToolPart, tasks: Task[], view: View): TaskCard {
  const task = taskOf(part, tasks);
  const { taskId } = Object(part.output) as { taskId?: unknown };
  if (taskId === part.toolCallId) return beginning(task, view);
  if (task && task.id !== part.toolCallId) return followUp(part, task, view);
  if (taskId && toolNameOf(part) === AWAIT_TOOL) return loneResult(part, view);
  if (!listsTasks(part, tasks)) return {};
  const output = (part.output as Task[]).map(({ toolName, status }) => ({ toolName, status }));
  return { name: view.labels.tasks, values: { input: undefined, output } };
}

function standingOf({ status, failure, retryAt }: Task): Standing {
  if (status === "cancelled" && failure) return "cancelledLate";
  return retryAt === undefined ? (failure ?? status) : "retrying";
}

/** The task that the call began, awaits or cancels. */
function taskOf(part: ToolPart, tasks: Task[]): Task | undefined {
  const namesTask = [AWAIT_TOOL, "cancel_task"].includes(toolNameOf(part));
  const taskId: unknown = namesTask ? Object(part.input).taskId : part.toolCallId;
  return tasks.find(({ id }) => id === taskId);
}

/** An app may have a tool of this name too, but that one lists other things. */
function listsTasks(part: ToolPart, tasks: Task[]): boolean {
  const { output } = part;
  if (toolNameOf(part) !== "list_tasks" || !Array.isArray(output)) return false;
  const isTask = (entry: unknown): boolean => tasks.some(({ id }) => id === Object(entry).taskId);
  return output.length > 0 && output.every(isTask);
}

/** The call that became the task. */
function beginning(task: Task | undefined, view: View): TaskCard {
  if (!task) return { badge: BEGUN, values: { output: undefined } };
  const goesOn = !hasEnded(task) && task.retryAt === undefined;
  return { badge: goesOn ? BEGUN : taskBadge(task), values: resultOf(task, view) };
}

/** A call that awaits or cancels the task. The task's input tells it from others of its tool. */
function followUp(part: ToolPart, task: Task, view: View): TaskCard {
  const isCancel = toolNameOf(part) === "cancel_task";
  const card: TaskCard = {
    name: fill(view.labels[isCancel ? "cancelTask" : "taskResult"], { name: taskName(task, view) }),
    hint: own(view.toolTitles, task.toolName) ? "" : preview(task.subagent?.task ?? task.input),
    values: { input: task.input, output: undefined },
  };
  if (isCancel || part.state !== "output-available") return card;
  // The model stopped waiting, and a later call brings the result.
  if (!hasEnded(Object(part.output))) return { ...card, badge: BEGUN };
  return { ...card, badge: taskBadge(task), values: { ...card.values, ...resultOf(task, view) } };
}

/** Messages may be given to a chat without their tasks, and then only the call has the result. */
function loneResult(part: ToolPart, view: View): TaskCard {
  const report = part.output as Task;
  return {
    name: view.labels.result,
    badge: hasEnded(report) ? own(BADGES, toText(report.status)) : BEGUN,
    values: { input: undefined, ...resultOf(report, view) },
  };
}

function resultOf(task: Task, { labels }: View): TaskCard["values"] {
  const { status, failure, output, errorText } = task;
  if (failure === "interrupted") return { output, errorText: labels.callInterrupted };
  return { output, errorText: status === "failed" ? errorText : undefined };
}
