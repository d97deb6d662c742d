// Every rule of a thread's tasks, for the page and the server alike.

import type { Usage } from "../../../generated/types.js";
import { MillraceError } from "../../shim/error.js";
import {
  allToolParts,
  type Author,
  type Message,
  notesOf,
  type ToolNotes,
  toolNotesOf,
  type ToolPart,
  withNotes,
  withToolNotes,
} from "../../shim/message.js";
import { callStateOf, isOpen } from "../../shim/run/call-state.js";
import { abandon, applyReplies, pendingOf } from "../../shim/run/pending.js";
import type { NewTask, TaskRecord, TaskStatus, TurnNote } from "../../shim/run/task.js";
import type { Reply } from "../../shim/run/types.js";
import { callOf, hasEnded } from "../../shim/tasks/results.js";
import { busy } from "../thread/changes.js";
import { changeCalls, forbidden, withAnswerer } from "../thread/calls.js";

const MAX_OPEN_TASKS = 100;
const TIMED_OUT = "No result came in time. The outcome is unknown: it may have taken effect.";

/** Who answers, where that is not simply the app's own code in a page. */
export interface Answerer {
  author?: Author;
  isServerCode?: boolean;
  now: number;
}

export type TaskOperation = { id: string } & (
  | { op: "begin"; task: NewTask }
  | { op: "cancel" }
  | { op: "answer"; reply: Reply; by?: Answerer }
  /** Gives up the deferred calls whose time is up. */
  | { op: "expire"; now: number }
  /** Takes a queued task, or one that still has the runner `from`. */
  | { op: "claim"; runner: Runner; from?: Runner }
  | { op: "wake" }
  /** What the turn that began it, or that its result began, has used by now. */
  | { op: "noteTurn"; turn: TurnNote }
  /** What it has used, with a request that was cut after its last checkpoint. */
  | { op: "count"; usage: Usage }
  // The rest are a runner's reports, and count only while it has the task.
  | { op: "progress"; runner: Runner; call: Message }
  /** Its run has ended, with a result or a pause. */
  | { op: "settle"; runner: Runner; call: Message }
  /** Leaves the task for another runner. */
  | { op: "release"; runner: Runner; rest?: TaskRecord["rest"] }
  | { op: "giveUp"; runner: Runner; errorText: string }
);

export type Runner = NonNullable<TaskRecord["runner"]>;

/**
 * Pure. Gives the task as the operation leaves it, or nothing if that changes nothing. It throws a
 * `MillraceError` with the status 403 for an answer that is not its sender's to give, 409 for one
 * that comes before its call has paused, and 429 for one task too many.
 */
export function applyToTask(
  tasks: readonly TaskRecord[],
  operation: TaskOperation,
): TaskRecord | undefined {
  const task = tasks.find(({ id }) => id === operation.id);
  if (operation.op === "begin") return task ? undefined : begin(tasks, operation.task);
  if (operation.op === "wake") return task && { ...task, needsNoTurn: true };
  if (operation.op === "count") return task && count(task, operation.usage);
  if (operation.op === "noteTurn") return task && noteTurn(task, operation.turn);
  if (!task || hasEnded(task)) return undefined;
  switch (operation.op) {
    case "cancel":
      return {
        ...task,
        status: "cancelled",
        needsNoTurn: true,
        runner: undefined,
        run: undefined,
        call: abandon(task.call, "aborted"),
      };
    case "answer":
      return answer(task, operation.reply, operation.by);
    case "expire":
      return expire(task, operation.now);
    case "claim":
      return claim(tasks, task, operation);
  }
  if (task.runner?.id !== operation.runner.id) return undefined;
  switch (operation.op) {
    case "progress": {
      const { runner, call } = operation;
      if (finishedIn(call) > finishedIn(task.call))
        return { ...task, runner, call, takeovers: undefined, rest: undefined };
      // The agent has started, but only a finished call shows that its provider is back.
      return { ...task, runner, call, rest: task.rest?.isOutage ? task.rest : undefined };
    }
    case "settle":
      return withCall({ ...task, takeovers: undefined, rest: undefined }, operation.call);
    case "release":
      return { ...task, status: "queued", runner: undefined, rest: operation.rest };
    case "giveUp": {
      const { errorText } = operation;
      const closed = abandon(task.call, "error");
      return withCall(
        task,
        changeCalls(closed, [task.id], (part) => ({ ...part, errorText }) as ToolPart),
      );
    }
  }
}

/** The list with this version of one task. */
export function withTask(tasks: readonly TaskRecord[], task: TaskRecord): TaskRecord[] {
  const all = [...tasks];
  all[task.order] = task;
  return all;
}

/** The task that has this call, as its own or its sub-agent's. */
export function taskWithCall(
  tasks: readonly TaskRecord[],
  toolCallId: string,
): TaskRecord | undefined {
  const holders = tasks.filter(({ call }) =>
    allToolParts([call]).some((part) => part.toolCallId === toolCallId),
  );
  return holders.find((task) => !hasEnded(task)) ?? holders[0];
}

/** One that waits out an outage keeps its place, or the next would begin only to fail. */
function holdsPlace({ status, maxRunning, rest }: TaskRecord): boolean {
  return !!maxRunning && (status === "running" || (status === "queued" && !!rest?.isOutage));
}

/** By list, how many of its tasks count against the limit. Each queued task asks. */
const placeCounts = new WeakMap<readonly TaskRecord[], number>();

/** `reserved` is the number of places that are promised to other queued tasks. */
export function hasRoom(tasks: readonly TaskRecord[], task: TaskRecord, reserved = 0): boolean {
  const held = placeCounts.get(tasks) ?? tasks.filter(holdsPlace).length;
  placeCounts.set(tasks, held);
  return holdsPlace(task) || held + reserved < (task.maxRunning ?? Infinity);
}

function begin(tasks: readonly TaskRecord[], task: NewTask): TaskRecord {
  if (tasks.filter((one) => !hasEnded(one)).length >= MAX_OPEN_TASKS) {
    const message = `The thread is at the limit of ${MAX_OPEN_TASKS} unfinished tasks.`;
    throw new MillraceError({ code: "limit", message, status: 429, retryable: false });
  }
  return withCall({ ...task, order: tasks.length, status: "queued" }, task.call);
}

function claim(
  tasks: readonly TaskRecord[],
  task: TaskRecord,
  { runner, from }: TaskOperation & { op: "claim" },
): TaskRecord | undefined {
  const run = task.run ?? { id: runner.id, earlierUsage: notesOf(task.call).usage };
  if (task.status === "queued")
    return hasRoom(tasks, task) ? { ...task, status: "running", runner, run } : undefined;
  const isAsSeen = from && task.runner?.id === from.id && task.runner.until === from.until;
  return isAsSeen ? { ...task, runner, run, takeovers: (task.takeovers ?? 0) + 1 } : undefined;
}

function noteTurn(task: TaskRecord, turn: TurnNote): TaskRecord {
  const { lead } = task;
  if (lead?.runId === turn.runId) return { ...task, lead: { ...lead, usage: turn.usage } };
  return { ...task, woken: turn };
}

/** Usage only grows, so a runner that is behind the times takes nothing away. */
function count(task: TaskRecord, usage: Usage): TaskRecord | undefined {
  const tokensOf = ({ inputTokens = 0, outputTokens = 0 }: Usage = {}): number =>
    inputTokens + outputTokens;
  const isNews = tokensOf(usage) > tokensOf(notesOf(task.call).usage);
  return isNews ? { ...task, call: withNotes(task.call, { usage }) } : undefined;
}

/** The first answer to a call counts. */
function answer(task: TaskRecord, reply: Reply, by: Answerer | undefined): TaskRecord | undefined {
  const { toolCallId } = reply;
  const waiting = task.status === "waiting" ? pendingOf(task.call) : [];
  const call = waiting.find((one) => one.toolCallId === toolCallId);
  if (!call) {
    if (isEarly(task, reply)) throw busy();
    return undefined;
  }
  if (by && call.approver && by.author?.role !== call.approver) {
    throw forbidden(`Only someone with the role "${call.approver}" may answer this call.`);
  }
  if (by && call.deferred && !by.isServerCode)
    throw forbidden("Only server code may answer this call.");
  // An approver decides each call by itself.
  const given = call.approver ? { ...reply, always: undefined } : reply;
  let [answered = task.call] = applyReplies([task.call], [given]);
  if (call.deferred) {
    answered = changeCalls(answered, [toolCallId], (part) =>
      withLater(
        part,
        part.errorText === undefined ? { output: part.output } : { errorText: part.errorText },
      ),
    );
  }
  return withCall(task, by ? withAnswerer(task.call, answered, by) : answered);
}

/** A job can be quicker than the tool that began it. */
function isEarly({ status, call }: TaskRecord, reply: Reply): boolean {
  const part = allToolParts([call]).find(({ toolCallId }) => toolCallId === reply.toolCallId);
  if (status !== "running" || !part || toolNotesOf(part).later) return false;
  return isOpen(part) && !("approved" in reply && part.approval?.approved !== undefined);
}

function expire(task: TaskRecord, now: number): TaskRecord | undefined {
  const late = pendingOf(task.call).filter(({ deferred }) => (deferred?.until ?? Infinity) <= now);
  if (task.status !== "waiting" || late.length === 0) return undefined;
  const ids = late.map(({ toolCallId }) => toolCallId);
  return withCall(
    task,
    changeCalls(task.call, ids, (part) => withLater(part, { interrupted: TIMED_OUT })),
  );
}

/** The call goes back to its run, so that a late result passes the same hooks and filters as any. */
function withLater(part: ToolPart, later: ToolNotes["later"]): ToolPart {
  const open = { ...part, state: "input-available", output: undefined, errorText: undefined };
  const notes = { later, started: true, asked: undefined, replied: undefined, deferred: undefined };
  return withToolNotes(open as ToolPart, notes);
}

function withCall(task: TaskRecord, call: Message): TaskRecord {
  const changed = { ...task, call, runner: undefined, run: undefined };
  return { ...changed, status: statusOf(changed) };
}

/** Of a task that nobody is running. */
function statusOf(task: TaskRecord): TaskStatus {
  if (pendingOf(task.call).length > 0) return "waiting";
  const part = callOf(task);
  if (isOpen(part)) return "queued";
  return part.state === "output-available" ? "done" : "failed";
}

/** How many calls of a task have ended, its sub-agents' included. */
export function finishedIn(call: Message): number {
  return allToolParts([call]).filter((part) => !isOpen(part) && callStateOf(part) !== "interrupted")
    .length;
}
