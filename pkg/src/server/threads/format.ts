// What the `data` of a thread and its items holds, as docs/server-threads.md describes it.
// What one release writes, every later one reads.

import type { Failure, Outcome, Usage } from "../../../generated/types.js";
import type { EndedRun, NodeUpdate, QueueEntry } from "../../conversation/thread/protocol.js";
import type { RunState, ThreadState } from "../../conversation/thread/state.js";
import { check, fatal } from "../../shim/error.js";
import type { Author } from "../../shim/message.js";
import type { Rest, Task, TaskRecord } from "../../shim/run/task.js";
import { callOf } from "../../shim/tasks/results.js";
import type { Body, Permitted } from "../body.js";
import type { HiddenErrors } from "../mask.js";

export const VERSION = 2;

export interface ThreadData extends Pick<
  ThreadState,
  "title" | "namedBy" | "heldBy" | "failure" | "retryId" | "applied" | "isHandedOff" | "isResumeDue"
> {
  version: number;
  /** A random id. It tells the thread from an erased one that had its id. */
  instance?: string;
  /** Counts the operations that a reader may see only once it has been authorised again. */
  epoch: number;
  /** The last message of the visible branch, and whether a call in it waits for an answer. */
  head?: string;
  isPaused?: boolean;
  /** If `head` is hidden, the last message that a page is shown, or `""`. */
  shownHead?: string;
  /** For whom calls of `head` wait. The thread's owner is `""`. */
  approvers?: string[];
  /** The store has the words of every message. */
  isIndexed?: boolean;
  reminders?: { messageId: string; requestId: string; at: number }[];
  /** Set once the thread has had a task. */
  tasks?: TaskSummary;
  mode?: string;
  model?: string;
  goal?: ThreadState["selection"]["goal"];
  /** The length of all items' JSON, and the number of messages. */
  size: number;
  count: number;
  queue: QueueEntry[];
  /** Set exactly while the thread has a lease. */
  run?: RunRecord;
  last?: EndedRun;
  /** The last run failed with no page to ask for it again, and is to go on later. */
  retry?: DueRetry;
  /** The request items that are stored. Version 1 kept no such list. */
  requests?: { id: string; size: number }[];
  /** The replies that wait for an answer, each with the request whose agent asked. */
  paused: { messageId: string; requestId: string }[];
}

/** What is asked of a thread's tasks without reading them. */
export interface TaskSummary {
  /** When one next needs a process. */
  dueAt?: number;
  /** One is queued because its agent could not be made. */
  isResting?: boolean;
  /** For whom their calls wait. */
  approvers: string[];
  /** The requests that they, or the turns for their results, may need. */
  requestIds: string[];
  /** A result calls for a new turn. */
  isWakeDue?: boolean;
}

/** `task:<id>`. Only `shown` goes to a page. */
export interface TaskItem {
  task: TaskRecord;
  shown: Task;
  /** Each error that `onError` has heard of, and what a page is told in its place. */
  errors: [real: string, shown: string][];
}

export interface RunRecord extends RunState {
  /** Ours. An app may bill by it, so a page must not choose it. */
  id: string;
  requestId: string;
  /** Of the reply, which is stored once it has content. */
  messageId: string;
  /** Tasks' results began it. */
  isForResults?: boolean;
  /** It goes on from answers that no page has just given. */
  isForAnswers?: boolean;
  /** How often the run was taken over since it last finished a step or a tool. */
  takeovers: number;
  /** How often since then its factory has failed for want of a request. */
  waits?: number;
  /** The `maxCost` that the run began with. It never goes to a page. */
  firstMaxCost?: number;
  /** It has taken the place of a retry, and so is tried again if it fails too. */
  replacesRetry?: boolean;
  /** Set if it goes on, unasked, with a turn that failed. */
  tries?: EarlierTries;
  /** The run is over, and only `onFinish` and the release of its lease remain. */
  ended?: { outcome: Outcome; failure?: Failure };
}

export interface DueRetry extends Pick<
  RunRecord,
  "requestId" | "messageId" | "isForResults" | "firstMaxCost"
> {
  /** The last message, as the failure left it. */
  head?: string;
  tries: EarlierTries;
}

export interface EarlierTries {
  rest: Rest;
  /** Of all of them. It counts toward the turn's `maxCost`, and never goes to a page. */
  usage: Usage;
  /** The factory has made an agent for one of them. */
  hadAgent: boolean;
}

/** `message:<id>`. A part that is `null` is the item `part:<index>:<id>`. */
export interface MessageItem extends NodeUpdate {
  /** In version 1, that of the latest run that wrote this reply. */
  requestId?: string;
  /** The message itself holds these masked, and lacks the costs among them. They never go to a page. */
  errors?: HiddenErrors;
  /** No page is sent it: it is hidden, or a reminder whose time has not come. */
  isWithheld?: boolean;
  /** If its parent is hidden, the one that a page is told of. */
  shownParentId?: string;
}

/** `request:<requestId>`: what the factory and the run are given, by whichever process. */
export interface RequestItem {
  choices: Permitted;
  /** The page's `body`, encrypted. Absent if that is empty. */
  sealed?: string;
  author?: Author;
  /** The request's `url` and the caller's `context`, encrypted. */
  caller?: string;
  /** Server code asked for the run, so it never had a request. */
  isFromServer?: boolean;
  maxOutputTokens?: number;
  /** In version 1, the page's `body` itself. */
  body?: Body;
}

/** Where version 1 differs. */
interface DataOfVersion1 extends Omit<ThreadData, "run"> {
  order?: number;
  isHeld?: boolean;
  run?: RunRecord & { stop?: boolean; sendsQueued?: boolean };
}

export const MESSAGE_PREFIX = "message:";
export const messageKey = (id: string): string => MESSAGE_PREFIX + id;
export const partKey = (id: string, index: number): string => `part:${index}:${id}`;
export const TASK_PREFIX = "task:";
export const taskKey = (id: string): string => TASK_PREFIX + id;
export const REQUEST_PREFIX = "request:";
export const requestKey = (id: string): string => REQUEST_PREFIX + id;

/** Begins the id of a message that server code has sent with a key. No page may use it. */
export const KEYED_PREFIX = "key:";

/** Whether `beginDueRun` would begin a run, for a copy that may lack the last message. */
export function isRunDue(data: ThreadData): boolean {
  const { queue, run, heldBy, isPaused, isHandedOff, isResumeDue } = data;
  if (run || isHandedOff) return false;
  // A turn that is to be tried again will read the newer results too.
  if (data.tasks?.isWakeDue && !data.retry) return true;
  return !!isResumeDue || (!isPaused && queue.some(({ isProtected }) => !heldBy || isProtected));
}

/** Any later run reads what the failed one was to answer, and a person's words take its place. */
export function isRetryWanted({ retry, run, head, isHandedOff }: ThreadData): boolean {
  return !run && !isHandedOff && head === retry?.head;
}

export function isRetryDue({ retry }: ThreadData, now: number): boolean {
  return !!retry && retry.tries.rest.until <= now;
}

/** Whether a run should begin now, be it a new one or a retry. */
export function isAnyRunDue(data: ThreadData, now: number): boolean {
  return isRunDue(data) || isRetryDue(data, now);
}

/** A message's item as it is stored: the `null` parts at its end are only counted. */
interface CountedItem extends MessageItem {
  laterParts?: number;
}

/** A task's item as it is stored: an output that a page is shown as it is stands only in its call. */
interface SharingItem extends TaskItem {
  sharesOutput?: boolean;
}

export function writeItem(key: string, value: unknown): string {
  if (value && key.startsWith(TASK_PREFIX)) return JSON.stringify(withOneOutput(value as TaskItem));
  if (!value || !key.startsWith(MESSAGE_PREFIX)) return JSON.stringify(value);
  const item = value as MessageItem;
  const { parts } = item.message;
  const listed = parts.slice(0, parts.findLastIndex((part) => part !== null) + 1);
  const laterParts = parts.length - listed.length || undefined;
  return JSON.stringify({ ...item, message: { ...item.message, parts: listed }, laterParts });
}

/** `null` for an item that was removed. */
export function readItem(key: string, json: string | null): unknown {
  const value: unknown = JSON.parse(json ?? "null");
  if (value && key.startsWith(TASK_PREFIX)) return withBothOutputs(value as SharingItem);
  if (!value || !key.startsWith(MESSAGE_PREFIX)) return value;
  const { laterParts = 0, ...item } = value as CountedItem;
  const parts = item.message.parts.concat(Array<null>(laterParts).fill(null));
  return { ...item, message: { ...item.message, parts } };
}

function withOneOutput(item: TaskItem): SharingItem {
  const { output, ...shown } = item.shown;
  const isShared = output !== undefined && output === callOf(item.task).output;
  return isShared ? { ...item, shown, sharesOutput: true } : item;
}

function withBothOutputs({ sharesOutput, ...item }: SharingItem): TaskItem {
  if (!sharesOutput) return item;
  return { ...item, shown: { ...item.shown, output: callOf(item.task).output } };
}

export function emptyData(): ThreadData {
  const lists = { queue: [], applied: [], requests: [], paused: [] };
  return { version: VERSION, epoch: 0, size: 0, count: 0, ...lists };
}

export function readData(json: string): ThreadData {
  const data = JSON.parse(json) as ThreadData;
  if (data.version === VERSION) return data;
  if (data.version === 1) return upgraded(data);
  const known = `This Millrace reads up to version ${VERSION}.`;
  throw fatal("storage", `The thread has format version ${data.version}. ${known}`);
}

function upgraded({ isHeld, run, ...kept }: DataOfVersion1): ThreadData {
  delete kept.order;
  const data: ThreadData = { ...emptyData(), ...kept, version: VERSION, requests: undefined };
  data.isPaused = data.last?.status === "paused";
  if (isHeld) data.heldBy = data.last?.status === "error" ? "error" : "stop";
  if (!run) return data;
  const { stop, sendsQueued, ...rest } = run;
  const stopping = sendsQueued ? "queue" : "stop";
  return { ...data, run: stop || sendsQueued ? { ...rest, stopping } : rest };
}

/** A database refuses or alters the other characters, and an index bounds the length. */
export function checkId(id: unknown, field: string): asserts id is string {
  const isValid = typeof id === "string" && /^[^\p{Cc}\p{Surrogate}]{1,200}$/u.test(id);
  check(isValid, field, "a string of 1 to 200 characters, with no control characters");
}
