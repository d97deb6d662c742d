// What server code can do to a thread, on any process.

import { toHex } from "@exodus/bytes/hex.js";
import { isHidden } from "../../conversation/thread/actors.js";
import { BUSY } from "../../conversation/thread/changes.js";
import { check } from "../../shim/error.js";
import { type Author, type Message, textOf } from "../../shim/message.js";
import { randomId } from "../../shim/random.js";
import { isObject } from "../../shim/run/input.js";
import type { Reply } from "../../shim/run/types.js";
import { authorOf } from "../identity.js";
import { asError, Refusal } from "../refusal.js";
import { checkId, KEYED_PREFIX } from "./format.js";
import type { Operations, Submission } from "./operations.js";
import type { RequestSealer } from "./requests.js";
import type { LoadedThread } from "./thread.js";

/** A call may be heard of before its run has paused for it. */
const PAUSE_WAIT_MS = 10_000;
const PAUSE_POLL_MS = 100;
/** The latest time that a `Date` can hold. */
const MAX_TIME = 8.64e15;

export interface AppendOptions {
  author?: Author;
  /** In one thread, only the first call with this key has an effect. */
  key?: string;
}

export interface SendOptions extends AppendOptions {
  /** Only the model reads the message. */
  hidden?: boolean;
  /** Sends it then, by the store's clock. A number is in milliseconds since 1970. */
  at?: Date | number;
  /** JSON for the factory. */
  context?: unknown;
}

export type Answer =
  | { approved: boolean; reason?: string; input?: unknown }
  | { output: unknown }
  | { errorText: string };

export interface StoredReminder {
  id: string;
  at: number;
  text: string;
  hidden: boolean;
}

/** Each method resolves once its change is stored, and rejects with a `MillraceError` if it cannot apply. */
export interface ServerThread {
  /**
   * Adds a user's message, which the model answers in its turn: after a live reply, and after a
   * call that waits. Makes the thread if need be. Gives the message's id.
   */
  send(text: string, options?: SendOptions): Promise<{ id: string }>;
  /** Adds a message on the assistant's side, and asks no model. */
  append(text: string, options?: AppendOptions): Promise<{ id: string }>;
  /** Answers a call that waits. The run goes on once all have their answers. */
  answer(toolCallId: string, answer: Answer, options?: { author?: Author }): Promise<void>;
  /** Ends the live reply, if there is one. */
  stop(): Promise<void>;
  /** While it is off, messages are stored and no model is asked. */
  setAutoReply(isOn: boolean): Promise<void>;
  /** What was sent with an `at` that has yet to come, soonest first. */
  reminders(): Promise<StoredReminder[]>;
  /** Takes the id that `send` gave. Resolves to whether the reminder was still to come. */
  cancelReminder(id: string): Promise<boolean>;
}

export function serverThread(
  operations: Operations,
  sealer: RequestSealer,
  userId: string,
  threadId: string,
): ServerThread {
  checkId(userId, "userId");
  checkId(threadId, "threadId");

  const read = (op: Submission["operation"]["op"]): Promise<LoadedThread> =>
    operations.read(userId, threadId, { op }).catch(asError);
  async function submit(submission: Submission, thread?: LoadedThread): Promise<boolean> {
    const occasion = { startedAt: Date.now() };
    thread ??= await read(submission.operation.op);
    return operations.submit(occasion, thread, submission);
  }

  return {
    async send(text, options = {}) {
      const { hidden = false, context } = options;
      const author = authorOf(options.author, "author");
      const at = options.at instanceof Date ? options.at.getTime() : options.at;
      check(typeof hidden === "boolean", "hidden", "true or false");
      const isTime = at === undefined || (typeof at === "number" && at >= 0 && at <= MAX_TIME);
      check(isTime, "at", "a Date, or a time in milliseconds since 1970");
      const message = await messageFor(text, options, hidden);
      const thread = await read("deliver");
      const { mode, model } = thread.data;
      const request = await sealer.seal(
        thread,
        { author, context },
        {},
        { canReset: true, mode, model },
      );
      const operation = {
        op: "deliver",
        id: randomId(),
        message,
        at: at && Math.ceil(at),
      } as const;
      await submit(
        { operation, request, author, unlessSeen: message.id, mayCreate: true },
        thread,
      ).catch(asError);
      return { id: message.id };
    },

    async append(text, options = {}) {
      const author = authorOf(options.author, "author");
      const message = await messageFor(text, options, false);
      const operation = { op: "append", message } as const;
      await submit({ operation, author, unlessSeen: message.id, mayCreate: true }).catch(asError);
      return { id: message.id };
    },

    async answer(toolCallId, answer, options = {}) {
      const author = authorOf(options.author, "author");
      const isAnswer =
        isObject(answer) && ["approved", "output", "errorText"].some((name) => name in answer);
      check(isAnswer, "answer", "`{approved}`, `{output}` or `{errorText}`");
      const operation = { op: "respond", reply: { ...answer, toolCallId } as Reply } as const;
      for (const deadline = Date.now() + PAUSE_WAIT_MS; ;) {
        try {
          return void (await submit({ operation, author }));
        } catch (error) {
          const isEarly = error instanceof Refusal && error.status === BUSY;
          if (!isEarly || Date.now() > deadline) asError(error);
        }
        await new Promise((resolve) => setTimeout(resolve, PAUSE_POLL_MS));
      }
    },

    async stop() {
      await submit({ operation: { op: "stop" } }).catch(asError);
    },

    async setAutoReply(isOn) {
      check(typeof isOn === "boolean", "setAutoReply's argument", "true or false");
      await submit({ operation: { op: "autoReply", isOn }, mayCreate: true }).catch(asError);
    },

    async reminders() {
      const { reminders = [] } = (await read("remind")).state;
      return reminders.map(({ message, at }) => ({
        id: message.id,
        at,
        text: textOf(message),
        hidden: isHidden(message),
      }));
    },

    async cancelReminder(messageId) {
      check(typeof messageId === "string", "id", "the `id` that `send` gave");
      const thread = await read("cancelReminder");
      return (
        thread.exists &&
        submit({ operation: { op: "cancelReminder", messageId } }, thread).catch(asError)
      );
    },
  };
}

/** A key names its message. A removed message leaves its id behind, so a key is never used twice. */
async function messageFor(text: string, { key }: AppendOptions, hidden: boolean): Promise<Message> {
  check(typeof text === "string" && text.trim(), "text", "some text");
  check(key === undefined || (typeof key === "string" && key), "key", "a string that is not empty");
  const digest =
    key && (await crypto.subtle.digest("SHA-256", new TextEncoder().encode(JSON.stringify(key))));
  return {
    id: digest ? KEYED_PREFIX + toHex(new Uint8Array(digest, 0, 16)) : randomId(),
    role: "user",
    status: "complete",
    metadata: { millrace: hidden ? { hidden } : {} },
    parts: [{ type: "text", text }],
  };
}
