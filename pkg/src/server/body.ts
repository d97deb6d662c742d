// Reads and checks what a client posts.

import { check, messageOf } from "../error.js";
import type { Message } from "../message.js";
import { checkHistory, isObject } from "../run/input.js";
import type { Choices } from "../run/thread-protocol.js";
import type { TurnRequest } from "../run/turn.js";
import { checkChoice } from "../run/validate.js";
import { FileDataCounter } from "./files.js";
import type { Settings } from "./options.js";
import { pacer } from "./pace.js";
import { Refusal } from "./refusal.js";
import { checkShape, refuse } from "./shape.js";

const PARTS_PER_MESSAGE = 4;
const MIN_PARTS = 100_000;

export type Body = Record<string, unknown>;

/** What a client asked of a run, less what it may not set. */
export type Permitted = Omit<Choices, "surface">;

/** A turn whose history the client holds. */
export interface Post extends Choices {
  messages: Message[];
  trigger: TurnRequest["trigger"];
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
  checkParts(post.messages, settings);
  check(checkHistory(post.messages).length > 0, "messages", "at least one message");
  checkChoice(post.trigger, "trigger", ["send", "regenerate", "resume"]);
  const { messageId = "" } = post;
  check(typeof messageId === "string", "messageId", "a string");
  const isTaken = post.messages.some(({ id }) => id === post.messageId);
  check(!isTaken || post.trigger === "resume", "messageId", "new");
  return post;
}

/** `messages` may be anything yet. */
function checkParts(messages: Message[], { maxMessages }: Settings): void {
  const most = Math.max(maxMessages * PARTS_PER_MESSAGE, MIN_PARTS);
  const lists = Array.isArray(messages) ? messages.map((message) => message?.parts) : [];
  const count = lists.reduce((sum, parts) => sum + (Array.isArray(parts) ? parts.length : 0), 0);
  if (count > most) refuse(`${most} parts`);
}

export function checkCount(messages: number, { maxMessages }: Settings): void {
  if (!(messages > maxMessages)) return;
  throw new Refusal(413, "limit", `The conversation is over the limit of ${maxMessages} messages.`);
}

export function permittedChoices(choices: Choices, { allow, models }: Settings): Permitted {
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

function asRefusal(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  const prefix = error instanceof SyntaxError ? "The body is not valid JSON: " : "";
  return new Refusal(400, "bad_request", prefix + messageOf(error));
}

async function readText(request: Request, settings: Settings): Promise<string> {
  const { maxBodyBytes, fileAllowance } = settings;
  function checkSize(size: number, maxBytes: number): void {
    if (!(size > maxBytes)) return;
    throw new Refusal(413, "limit", `The request is over the limit of ${maxBytes} bytes.`);
  }
  checkSize(Number(request.headers.get("content-length")), maxBodyBytes + fileAllowance);
  const [decoder, files] = [new TextDecoder(), new FileDataCounter()];
  let [size, text] = [0, ""];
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
