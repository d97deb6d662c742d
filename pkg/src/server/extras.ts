// Titles and ratings, for a page that holds its own history.

import { check, report } from "../shim/error.js";
import type { Message, Rating } from "../shim/message.js";
import { checkHistory } from "../shim/run/input.js";
import type { Port } from "../shim/run/port.js";
import { checkChoice } from "../shim/run/validate.js";
import { type Body, checked } from "./body.js";
import type { Caller } from "./caller.js";
import { ledgerFor } from "./ledger.js";
import type { Feedback, Settings } from "./options.js";

const TITLE_MS = 30_000;

/** `undefined` for any other command. */
export async function answerStateless(
  { millrace, ...body }: Body,
  caller: Caller,
  settings: Settings,
): Promise<Response | undefined> {
  const { op, messages, message, rating, threadId: id } = (millrace ?? {}) as Body;
  const threadId = typeof id === "string" ? id : undefined;
  if (op === "title") {
    const history = checked(() => checkHistory(messages));
    const port = settings.titles ? await caller.portFor(body, threadId) : undefined;
    return Response.json({
      title: await titleFor(history, port, settings, { userId: caller.userId, threadId }),
    });
  }
  if (op !== "rate" || message === undefined) return undefined;
  const [rated] = checked(() => (checkRating(rating), checkHistory([message], "message"))) as [
    Message,
  ];
  const feedback = { userId: caller.userId, threadId, messageId: rated.id, message: rated };
  await tellFeedback(settings, { ...feedback, rating: rating as Rating | null });
  return Response.json({});
}

export function checkRating(rating: unknown): void {
  check(rating !== undefined, "rating", '"up", "down" or null');
  checkChoice(rating ?? undefined, "rating", ["up", "down"]);
}

/** Gives nothing if that fails. */
export async function titleFor(
  messages: Message[],
  port: Port | undefined,
  settings: Settings,
  { userId, threadId }: { userId: string; threadId: string | undefined },
): Promise<string | undefined> {
  const { titles } = settings;
  const ledger = ledgerFor(settings, userId);
  const model = typeof titles === "object" ? titles.model : undefined;
  return port
    ?.title?.(messages, { model, threadId, ledger, signal: AbortSignal.timeout(TITLE_MS) })
    .catch(() => undefined);
}

/** The rating is kept whatever the app makes of it. */
export async function tellFeedback(settings: Settings, feedback: Feedback): Promise<void> {
  try {
    await settings.onFeedback?.(feedback);
  } catch (error) {
    report(error);
  }
}
