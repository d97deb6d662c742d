// Reads and checks what a client posts.

import { check, messageOf } from "../shim/error.js";
import { filesIn } from "../shim/files/places.js";
import { allToolParts, type Message, toolNotesOf } from "../shim/message.js";
import { overLimit } from "../shim/remote/over-limit.js";
import { isOpen } from "../shim/run/call-state.js";
import { checkObjective } from "../shim/run/goal.js";
import { checkHistory, isObject } from "../shim/run/input.js";
import { pacer } from "../shim/run/pace.js";
import type { Choices } from "../shim/run/offer.js";
import type { RunRequest } from "../shim/run/active-run.js";
import { checkChoice } from "../shim/run/validate.js";
import { FileDataCounter } from "./files.js";
import type { Settings } from "./options.js";
import { Refusal } from "./refusal.js";
import { checkShape, refuse } from "./shape.js";

const PARTS_PER_MESSAGE = 4;
const MIN_PARTS = 100_000;
export const MAX_ANSWERS = 1_000;
const MESSAGES_PER_FILE = 5;
const MIN_CALLS = 25_000;
const MIN_FILES = 5_000;

export type Body = Record<string, unknown>;

/** What a client asked of a run, less what it may not set. */
export type Permitted = Omit<Choices, "surface" | "goal">;

/** A turn whose history the client holds. */
export interface Post extends Choices {
  messages: Message[];
  trigger: RunRequest["trigger"];
  messageId?: string;
}

export async function readBody(request: Request, settings: Settings): Promise<Body> {
  // A form on another site can post any other type without a preflight.
  if (!/^application\/json\s*(;|$)/i.test(request.headers.get("content-type") ?? "")) {
    throw new Refusal(415, "bad_request", "The content type must be application/json.");
  }
  try {
    const text = await readText(request, settings);
    await checkShape(text, settings.maxMessages);
    const pace = pacer();
    const body: unknown = JSON.parse(text);
    await pace();
    check(isObject(body), "body", "a JSON object");
    return body as Body;
  } catch (error) {
    throw asRefusal(error);
  }
}

/** Runs checks of what was posted, and turns what they throw into a 400. */
export function checked<Value>(read: () => Value): Value {
  try {
    return read();
  } catch (error) {
    throw asRefusal(error);
  }
}

export function checkPost(body: Body, settings: Settings): Post {
  const post = { trigger: "send", ...body } as Post;
  checkCount(post.messages?.length, settings);
  const mostParts = Math.max(settings.maxMessages * PARTS_PER_MESSAGE, MIN_PARTS);
  if (partCount(post.messages) > mostParts) refuse(`${mostParts} parts`);
  check(checkHistory(post.messages).length > 0, "messages", "at least one message");
  checkCallsAndFiles(post.messages, settings);
  checkChoice(post.trigger, "trigger", ["send", "regenerate", "resume"]);
  const { messageId = "" } = post;
  check(typeof messageId === "string", "messageId", "a string");
  const isTaken = post.messages.some(({ id }) => id === post.messageId);
  check(!isTaken || post.trigger === "resume", "messageId", "new");
  return post;
}

/** With those of steers. `holders` may be anything yet. */
function partCount(holders: unknown): number {
  if (!Array.isArray(holders)) return 0;
  return (holders as Partial<Message>[]).reduce((sum, holder) => {
    const parts = holder?.parts;
    return Array.isArray(parts) ? sum + parts.length + partCount(parts) : sum;
  }, 0);
}

/** Each costs several times what a text does, when a request to the model is built. */
function checkCallsAndFiles(messages: Message[], { maxMessages }: Settings): void {
  const mostCalls = Math.max(maxMessages, MIN_CALLS);
  if (allToolParts(messages).length > mostCalls) refuse(`${mostCalls} tool calls`);
  const mostFiles = Math.max(Math.floor(maxMessages / MESSAGES_PER_FILE), MIN_FILES);
  if (filesIn(messages).length > mostFiles) refuse(`${mostFiles} files`);
}

/** The core takes up all of a resumed message's waiting calls at once. */
export function checkResumed(message: Message | undefined): void {
  const calls = allToolParts(message ? [message] : []);
  const waiting = calls.filter((call) => isOpen(call) || toolNotesOf(call).replied);
  if (waiting.length > MAX_ANSWERS) refuse(`${MAX_ANSWERS} answered or waiting calls`);
}

export function checkCount(messages: number, { maxMessages }: Settings): void {
  if (!(messages > maxMessages)) return;
  const message = `The conversation is over the limit of ${maxMessages} messages.`;
  throw new Refusal(413, "limit", message, undefined, { messages: maxMessages });
}

export function permittedChoices(
  choices: Omit<Choices, "goal">,
  { allow, models }: Settings,
): Permitted {
  for (const name of ["model", "mode"] as const) {
    check(choices[name] === undefined || typeof choices[name] === "string", name, "a string");
  }
  const model = allow.includes("model") ? choices.model : undefined;
  if (models) checkChoice(model, "model", models);
  return {
    canReset: choices.canReset === true,
    streamModelCalls:
      choices.surface === "send" && choices.streamModelCalls === false ? false : undefined,
    includeRaw: allow.includes("includeRaw") && choices.includeRaw === true,
    includeRequests: allow.includes("requests") && choices.includeRequests === true,
    model,
    mode: allow.includes("mode") ? choices.mode : undefined,
  };
}

/** Any page may set a goal, as it may send a message. Only an agent with `goals` pursues it. */
export function checkGoal(posted: unknown): Choices["goal"] {
  if (posted === undefined || posted === null) return undefined;
  const { id, objective } = Object(posted) as Body;
  checkObjective(objective);
  check(typeof id === "string" && /^[\w-]{1,64}$/.test(id), "goal.id", "a short id");
  return { id, objective };
}

function asRefusal(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  const prefix = error instanceof SyntaxError ? "The body is not valid JSON: " : "";
  return new Refusal(400, "bad_request", prefix + messageOf(error));
}

async function readText(request: Request, settings: Settings): Promise<string> {
  const { maxBodyBytes, fileAllowance } = settings;
  function checkSize(size: number, maxBytes: number): void {
    if (!(size > maxBytes)) return;
    throw new Refusal(413, "limit", overLimit(maxBytes), undefined, { bytes: maxBytes });
  }
  checkSize(Number(request.headers.get("content-length")), maxBodyBytes + fileAllowance);
  const decoder = new TextDecoder();
  const files = new FileDataCounter();
  let size = 0;
  let text = "";
  await request.body?.pipeTo(
    new WritableStream({
      write(bytes) {
        checkSize((size += bytes.length), maxBodyBytes + fileAllowance);
        const piece = decoder.decode(bytes, { stream: true });
        files.add(piece);
        checkSize(size - files.count, maxBodyBytes);
        text += piece;
      },
    }),
  );
  return text + decoder.decode();
}
