// Checks a page's command. A page may say only what a user says: never a reply, a call or a result.

import { check } from "../../shim/error.js";
import { leftOutOf, withLeftOut } from "../../shim/files/left-out.js";
import type { Message, MessagePart } from "../../shim/message.js";
import { checkMessages, isObject } from "../../shim/run/input.js";
import type { Operation } from "../../conversation/thread/state.js";
import { randomId } from "../../shim/random.js";
import type {
  FileReference,
  PostedOperation,
  ThreadCommand,
} from "../../conversation/thread/protocol.js";
import type { Reply } from "../../shim/run/types.js";
import { checkChoice } from "../../shim/run/validate.js";
import { checkCount, checkGoal, MAX_ANSWERS, permittedChoices } from "../body.js";
import { checkRating } from "../extras.js";
import type { Permission, Settings } from "../options.js";
import { Refusal } from "../refusal.js";
import { checkId, KEYED_PREFIX, type ThreadData } from "./format.js";
import type { LoadedThread } from "./thread.js";

const MAX_ADDED = 100;
const MAX_PARTS = 1_000;
/** Room for a view's state and its model context, which a page keeps to 64 KiB each. */
const MAX_VIEW_LENGTH = 160 * 1024;

/** By `op`, the ids that it must have. */
const IDS: Record<ThreadCommand["op"], string[]> = {
  open: [],
  list: [],
  read: ["threadId"],
  watch: ["threadId"],
  send: ["threadId", "requestId"],
  resume: ["threadId", "requestId", "messageId"],
  queue: ["threadId", "requestId"],
  answer: ["threadId", "messageId"],
  unqueue: ["threadId", "messageId"],
  sendQueued: ["threadId", "messageId"],
  stop: ["threadId"],
  head: ["threadId", "messageId"],
  select: ["threadId"],
  rename: ["threadId"],
  rate: ["threadId", "messageId"],
  view: ["threadId", "messageId"],
  answerTask: ["threadId"],
  cancelTask: ["threadId", "taskId"],
  clearError: ["threadId"],
  delete: ["threadId"],
};

export const COMMAND_NAMES: readonly string[] = Object.keys(IDS);

/** The operations that ask for a run, and so carry a request. */
export const STARTING: readonly string[] = ["send", "resume", "queue"];

export function checkCommand(posted: unknown): ThreadCommand {
  check(isObject(posted), "millrace", "a command");
  const command = posted as ThreadCommand;
  const fields = posted as Record<string, unknown>;
  checkChoice(command.op ?? null, "op", COMMAND_NAMES);
  for (const name of IDS[command.op]) checkId(fields[name], name);
  for (const name of ["threadId", "requestId", "replyId", "messageId"]) {
    if (fields[name] !== undefined) checkId(fields[name], name);
  }
  check(isCount(fields.since ?? 0), "since", "a revision");
  if (command.op === "send") {
    if (command.parentId !== "") checkId(command.parentId, "parentId");
    const { add } = command;
    check(Array.isArray(add) && add.length <= MAX_ADDED, "add", `at most ${MAX_ADDED} messages`);
  } else if (command.op === "watch" && command.cursor !== undefined) {
    checkId(command.cursor?.lease, "cursor.lease");
    check(isCount(command.cursor.position), "cursor.position", "a whole number");
  } else if (command.op === "resume" || command.op === "answer") {
    const { replies = [] } = command;
    const isValid =
      Array.isArray(replies) && replies.length <= MAX_ANSWERS && replies.every(isObject);
    check(isValid, "replies", "an array of at most 1,000 answers");
  } else if (command.op === "answerTask") {
    check(isObject(command.reply), "reply", "an answer");
  } else if (command.op === "rate") {
    checkRating(command.rating);
  } else if (command.op === "view") {
    const isValid =
      isObject(command.notes) && JSON.stringify(command.notes).length <= MAX_VIEW_LENGTH;
    check(isValid, "notes", `an object of at most ${MAX_VIEW_LENGTH} characters`);
  }
  return command;
}

/** The operation that a command asks for, with only the fields that are a page's to set. */
export function operationOf(
  command: PostedOperation,
  thread: LoadedThread,
  settings: Settings,
): Operation {
  const { requestId: id } = command;
  switch (command.op) {
    case "send": {
      const { parentId, replyId = "" } = command;
      const add = userMessages(command.add, thread, settings);
      checkUnreserved(replyId, "replyId");
      const isTaken = thread.node(replyId) && !thread.data.applied.includes(id as string);
      check(!isTaken && !add.some((message) => message.id === replyId), "replyId", "new");
      return { id, op: "send", parentId, add, branch: command.branch === true };
    }
    case "queue": {
      const [message] = userMessages([command.message], thread, settings) as [Message];
      return { id, op: "queue", message, steer: command.steer === true };
    }
    case "answer":
    case "resume": {
      const { op, messageId } = command;
      const replies = permittedReplies(command.replies, settings.allow);
      const keepsText = command.op === "resume" && command.continue === true;
      return { id, op, messageId, replies, continue: keepsText, spareId: randomId() } as Operation;
    }
    case "select": {
      const { mode, model } = permittedChoices(command, settings);
      const goal = command.goal === null ? null : checkGoal(command.goal);
      return { id, op: "select", mode, model, goal };
    }
    case "rename":
      return { id, op: "rename", title: command.title };
    case "stop":
      return { op: "stop", requestId: id };
    default:
      // `checkCommand` has checked all that these have.
      return { ...command, id };
  }
}

/** The messages as they will be stored, with only the fields that are the user's to set. */
function userMessages(posted: Message[], thread: LoadedThread, settings: Settings): Message[] {
  const { allow } = settings;
  const resolved = posted.map((message) => {
    const parts =
      Array.isArray(message?.parts) && message.parts.map((part) => fileFor(part, thread));
    return parts ? { ...message, parts } : message;
  });
  const count = resolved.reduce((sum, message) => sum + (message?.parts?.length ?? 0), 0);
  check(count <= MAX_PARTS, "add", `at most ${MAX_PARTS} parts in all`);
  // A few bytes can name a large file many times, so this cannot wait until the copies are made.
  checkSize({ count: posted.length, size: fileLengthOf(resolved) }, settings);
  return checkMessages(resolved, "add").map(({ id, role, metadata, parts }, index) => {
    const field = `add[${index}]`;
    checkId(id, `${field}.id`);
    checkUnreserved(id, `${field}.id`);
    check(
      role === "user" || (role === "system" && allow.includes("system")),
      `${field}.role`,
      '"user"',
    );
    check(parts.length > 0, `${field}.parts`, "some text or a file");
    return {
      id,
      role,
      status: "complete",
      metadata: withOwnNotes(metadata),
      parts: parts.map((part, at) => userPart(part, `${field}.parts[${at}]`)),
    };
  });
}

export function checkSize(
  { count, size }: Pick<ThreadData, "count" | "size">,
  settings: Settings,
): void {
  checkCount(count, settings);
  if (size <= settings.maxThreadBytes) return;
  const message = `The thread is over the limit of ${settings.maxThreadBytes} bytes. Start a new one.`;
  throw new Refusal(413, "limit", message);
}

export function permittedReplies(
  replies: readonly Reply[] = [],
  allow: readonly Permission[],
): Reply[] {
  return replies.map((reply) =>
    allow.includes("always") ? reply : { ...reply, always: undefined },
  );
}

/** The messages have yet to be checked. */
function fileLengthOf(messages: Message[]): number {
  return messages
    .flatMap((message) => message?.parts)
    .reduce((sum, part) => sum + (part?.type === "file" ? String(part.url).length : 0), 0);
}

function userPart(part: MessagePart, field: string): MessagePart {
  if (part.type === "text") return { type: "text", text: part.text };
  if (part.type === "file") {
    const { mediaType, url, filename } = part;
    const file = {
      type: "file",
      mediaType,
      url,
      ...(typeof filename === "string" && { filename }),
    } as const;
    const { cause, limit } = leftOutOf(part) ?? {};
    return cause ? withLeftOut(file, { cause, ...(typeof limit === "number" && { limit }) }) : file;
  }
  check(part.type.startsWith("data-") && "data" in part, field, "a text, file or data part");
  return { type: part.type, data: part.data, ...(typeof part.id === "string" && { id: part.id }) };
}

function fileFor(part: MessagePart | FileReference, thread: LoadedThread): MessagePart {
  if (!isObject(part) || !("sameAs" in part)) return part;
  const [id = "", index = 0] = Array.isArray(part.sameAs) ? part.sameAs : [];
  const file = thread.node(String(id)) && thread.message(String(id)).parts[Number(index)];
  check(file?.type === "file", "sameAs", "the place of a file in this thread");
  return file;
}

/** `metadata.millrace` steers the loop, as with a summary, so it is the server's alone. */
function withOwnNotes(metadata: unknown = {}): unknown {
  return isObject(metadata) ? { ...metadata, millrace: {} } : metadata;
}

/** Otherwise a page could take the id of a message that server code has yet to send. */
function checkUnreserved(id: string, field: string): void {
  check(!id.startsWith(KEYED_PREFIX), field, `an id that does not begin with "${KEYED_PREFIX}"`);
}

function isCount(value: unknown): boolean {
  return Number.isInteger(value) && (value as number) >= 0 && (value as number) < 2 ** 31;
}
