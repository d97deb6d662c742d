// What the `data` of a thread and its items holds, as docs/server-threads.md describes it.
// What one release writes, every later one reads.

import type { Failure, Outcome, RunStatus } from "../../../generated/types.js";
import { check, fatal } from "../../shim/error.js";
import type { NodeUpdate } from "../../shim/run/thread-protocol.js";
import type { Body, Permitted } from "../body.js";
import type { HiddenErrors } from "../mask.js";

export const VERSION = 1;
const MAX_TITLE_LENGTH = 500;

export interface ThreadRecord {
  version: number;
  title?: string;
  /** Who gave the title. Without this, it follows the first message. */
  namedBy?: "user" | "model";
  /** The last message of the visible branch. */
  head?: string;
  mode?: string;
  model?: string;
  /** The length of all items' JSON, and the number of messages. */
  size: number;
  count: number;
  /** The `order` that the latest message was given. */
  order: number;
  queue: QueueEntry[];
  /** After a stop or an error, nothing queued is sent until the user says so. */
  isHeld?: boolean;
  /** Set exactly while the thread has a lease. */
  run?: RunRecord;
  last?: { requestId: string; lease: string; status: RunStatus };
}

export interface QueueEntry {
  messageId: string;
  requestId: string;
  /** The live run should take it at its next step. */
  steer?: boolean;
}

export interface RunRecord {
  /** Ours. An app may bill by it, so a page must not choose it. */
  id: string;
  /** The page's name for the command that began the run. */
  requestId: string;
  /** Of the reply, which is stored once it has content. */
  messageId: string;
  /** How often the run was taken from a process that had died. */
  takeovers: number;
  stop?: boolean;
  /** It is being stopped to make way for the queue, which must then not be held. */
  sendsQueued?: boolean;
  /** The run is over, and only `onFinish` and the release of its lease remain. */
  ended?: { outcome: Outcome; failure?: Failure };
}

/** `message:<id>`. A part that is `null` is the item `part:<index>:<id>`. */
export interface MessageItem extends NodeUpdate {
  /** Of the latest run that wrote this reply. */
  requestId?: string;
  /** The message itself holds these masked. They never go to a page. */
  errors?: HiddenErrors;
}

/** `request:<requestId>`: what the factory and the run are given, by whichever process. */
export interface RequestItem {
  body: Body;
  choices: Permitted;
}

export const MESSAGE_PREFIX = "message:";
export const messageKey = (id: string): string => MESSAGE_PREFIX + id;
export const partKey = (id: string, index: number): string => `part:${index}:${id}`;
export const requestKey = (id: string): string => `request:${id}`;

export function emptyRecord(): ThreadRecord {
  return { version: VERSION, size: 0, count: 0, order: 0, queue: [] };
}

export function readRecord(data: string): ThreadRecord {
  const record = JSON.parse(data) as ThreadRecord;
  if (record.version === VERSION) return record;
  const known = `This Millrace reads version ${VERSION}.`;
  throw fatal("storage", `The thread has format version ${record.version}. ${known}`);
}

/** A database refuses or alters the other characters, and an index bounds the length. */
export function checkId(id: unknown, field: string): asserts id is string {
  const isValid = typeof id === "string" && /^[^\p{Cc}\p{Surrogate}]{1,200}$/u.test(id);
  check(isValid, field, "a string of 1 to 200 characters, with no control characters");
}

export function checkTitle(title: unknown): void {
  const isValid = typeof title === "string" && title.length <= MAX_TITLE_LENGTH;
  check(isValid, "title", `a string of at most ${MAX_TITLE_LENGTH} characters`);
}
