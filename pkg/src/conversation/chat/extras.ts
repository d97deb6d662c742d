// What only some apps ask of a chat, and so is loaded on first use: ratings, titles and Continue.

import { check, MillraceError, toFailure } from "../../shim/error.js";
import { type Message, notesOf, type Rating } from "../../shim/message.js";
import { CONTINUE, hasTextToContinue, withContinuation } from "../../shim/run/continuation.js";
import { draftMessage } from "../../shim/run/input.js";
import type { ThreadStore } from "../thread/backend.js";
import { nodeOf } from "../thread/tree.js";
import type { Runtime } from "./runtime.js";
import type { RequestOptions } from "./types.js";

const TITLE_MS = 30_000;

export async function rate(runtime: Runtime, id: string, rating: Rating | null): Promise<void> {
  check(rating === null || rating === "up" || rating === "down", "rating", '"up", "down" or null');
  const { threadId } = runtime.read();
  const find = (): Message | undefined => nodeOf(runtime.state.tree, id)?.message;
  const before = find();
  const isReply = before?.role === "assistant" && before.status !== "running";
  check(isReply, "messageId", `the id of a finished reply, not "${id}"`);
  const known = notesOf(before).rating;
  if ((known ?? null) === rating) return;
  runtime.dispatch({ type: "note", id, notes: { rating: rating ?? undefined } });
  const message = find() as Message;
  try {
    await Promise.all([
      runtime.store?.save?.(),
      runtime.port.rate?.({ threadId, message, rating }),
    ]);
  } catch (error) {
    // A rating that the server never got must not look given.
    if ((notesOf(find()).rating ?? null) === rating)
      runtime.dispatch({ type: "note", id, notes: { rating: known } });
    throw new MillraceError(toFailure(error, "network"));
  }
}

export function continueReply(runtime: Runtime, options: RequestOptions): Promise<void> {
  const last = runtime.read().messages.at(-1);
  const resume = { type: "resume", when: "unfinished", rejoin: true } as const;
  if (runtime.port.continues) {
    const request = { ...options, continue: true };
    return runtime.command({ ...resume, amend: withContinuation, options: request });
  }
  // After a reload, the backend may still be writing the reply.
  const isEnded = /^(aborted|length)$/.test(notesOf(last).reason ?? "");
  if (!isEnded || !hasTextToContinue(last)) return runtime.command({ ...resume, options });
  // Another library's backend goes on only for a message, which would otherwise be a prefill.
  const draft = draftMessage({ text: CONTINUE, metadata: { millrace: { asksToContinue: true } } });
  return runtime.command({ type: "send", id: draft.message.id, whenBusy: "drop", options }, draft);
}

/** Has a model name the thread, if these messages end with its first reply. It never rejects. */
export async function nameThread(
  { port, options, state }: Runtime,
  threadId: string,
  messages: Message[],
  loadStore: () => Promise<ThreadStore>,
): Promise<void> {
  const asked = messages.findIndex(({ role }) => role === "user");
  const isReply = ({ role, status = "complete" }: Message): boolean =>
    role === "assistant" && status === "complete";
  if (asked < 0 || messages.slice(asked, -1).some(isReply)) return;
  try {
    const store = await loadStore();
    if (!store.suggestTitle || store.isNamed?.(threadId)) return;
    const chosen = typeof options.titles === "object" ? options.titles.model : undefined;
    const title = await port.title?.(messages.slice(asked), {
      model: chosen ?? state.selection.model,
      signal: AbortSignal.timeout(TITLE_MS),
    });
    if (title) await store.suggestTitle(threadId, title);
  } catch {
    // The thread keeps the start of its first message as its title.
  }
}
