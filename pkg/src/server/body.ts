// Reads and checks what a client posts.

import type { ErrorCode } from "../../generated/types.js";
import { checkChoice } from "../agent/validate.js";
import { check, messageOf } from "../error.js";
import type { Message } from "../message.js";
import { checkHistory, isObject } from "../run/input.js";
import type { TurnRequest } from "../run/turn.js";

/** Room for sub-agents' transcripts around values that nest 128 deep. */
const MAX_DEPTH = 256;

export interface Post {
  messages: Message[];
  trigger: TurnRequest["trigger"];
  messageId?: string;
  surface?: string;
  canReset?: boolean;
  streamModelCalls?: boolean;
  includeRaw?: boolean;
  model?: string;
  mode?: string;
}

/** A request that gets no run. */
export class Refusal extends Error {
  constructor(
    private readonly status: number,
    private readonly code: ErrorCode,
    message: string,
  ) {
    super(message);
  }

  get response(): Response {
    const { status, code, message } = this;
    const headers = status === 405 ? { allow: "POST" } : undefined;
    return Response.json({ error: { code, message } }, { status, headers });
  }
}

export async function readPost(request: Request, maxBytes: number): Promise<Post> {
  // A form on another site can post any other type without a preflight.
  if (!/^application\/json\s*(;|$)/i.test(request.headers.get("content-type") ?? "")) {
    throw new Refusal(415, "bad_request", "The content type must be application/json.");
  }
  try {
    return checkPost(JSON.parse(await readText(request, maxBytes)));
  } catch (error) {
    if (error instanceof Refusal) throw error;
    const prefix = error instanceof SyntaxError ? "The body is not valid JSON: " : "";
    throw new Refusal(400, "bad_request", prefix + messageOf(error));
  }
}

async function readText(request: Request, maxBytes: number): Promise<string> {
  const tooLarge = new Refusal(413, "limit", `The request is over the limit of ${maxBytes} bytes.`);
  if (Number(request.headers.get("content-length")) > maxBytes) throw tooLarge;
  let size = 0;
  const counted = new TransformStream<Uint8Array, Uint8Array>({
    transform(bytes, controller) {
      if ((size += bytes.length) > maxBytes) throw tooLarge;
      controller.enqueue(bytes);
    },
  });
  return new Response(request.body?.pipeThrough(counted)).text();
}

function checkPost(body: unknown): Post {
  check(isObject(body), "body", "a JSON object");
  check(!nestsDeeper(body, MAX_DEPTH), "body", `nested at most ${MAX_DEPTH} levels deep`);
  const post = { trigger: "send", ...body } as Post;
  check(checkHistory(post.messages).length > 0, "messages", "at least one message");
  checkChoice(post.trigger, "trigger", ["send", "regenerate", "resume"]);
  for (const name of ["messageId", "model", "mode"] as const) {
    check(post[name] === undefined || typeof post[name] === "string", name, "a string");
  }
  const isTaken = post.messages.some(({ id }) => id === post.messageId);
  check(!isTaken || post.trigger === "resume", "messageId", "new");
  return post;
}

function nestsDeeper(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((inner) => nestsDeeper(inner, levels - 1));
}
