// What only some apps ask of a chat, and so is loaded on first use: ratings, goals, titles and Continue.

import { check, fatal, MillraceError, toFailure } from "../../shim/error.js";
import { type Message, notesOf, type Rating } from "../../shim/message.js";
import { hasTextToContinue } from "../../shim/run/continuation.js";
import { CONTINUE } from "../../shim/run/continue-request.js";
import { checkObjective } from "../../shim/run/goal.js";
import { draftMessage } from "../../shim/run/input.js";
import { randomId } from "../../shim/random.js";
import type { ThreadBackend } from "../thread/backend.js";
import { messagesToName } from "../thread/title.js";
import { nodeOf } from "../thread/tree.js";
import type { Runtime } from "./runtime.js";
import type { RequestOptions } from "./types.js";

const TITLE_MS = 30_000;

export async function rate(runtime: Runtime, id: string, rating: Rating | null): Promise<void> {
  check(rating === null || rating === "up" || rating === "down", "rating", '"up", "down" or null');
  const { threadId } = runtime.read();
  const find = (): Message | undefined => nodeOf(runtime.state.thread.tree, id)?.message;
  const before = find();
  const isReply = before?.role === "assistant" && before.status !== "running";
  check(isReply, "messageId", `the id of a finished reply, not "${id}"`);
  const known = notesOf(before).rating ?? null;
  if (known === rating) return;
  const request = { op: "rate", messageId: id, rating } as const;
  const show = (shown: Rating | null): void =>
    runtime.change({ op: "note", messageId: id, notes: { rating: shown ?? undefined } });
  show(rating);
  const message = find() as Message;
  const { backend, port } = runtime;
  try {
    await (backend?.submit?.(request) ??
      Promise.all([backend?.save?.(), port.rate?.({ threadId, message, rating })]));
  } catch (error) {
    // A rating that the server never got must not look given.
    const now = find();
    if (now && (notesOf(now).rating ?? null) === rating) show(known);
    throw new MillraceError(toFailure(error, "network"));
  }
}

export function setGoal(runtime: Runtime, text: string | null): { saved: unknown } {
  const { backend, port, listeners } = runtime;
  if (!port.hasGoals) throw fatal("unsupported", "This agent has no `goals`.");
  if (text !== null) checkObjective(text);
  const goal = text === null ? null : { id: randomId(), objective: text };
  const request = { op: "select", goal } as const;
  const submitting = backend?.submit?.(request) ?? runtime.change(request);
  listeners.emit({ type: "goal.updated", goal: runtime.read().goal ?? null });
  return { saved: submitting ?? backend?.save?.() };
}

export function continueReply(runtime: Runtime, options: RequestOptions): Promise<void> {
  const last = runtime.read().messages.at(-1);
  const resume = { type: "resume", when: "unfinished", rejoin: true, spareId: randomId() } as const;
  if (runtime.port.continues) return runtime.command({ ...resume, continue: true, options });
  // After a reload, the backend may still be writing the reply.
  const isEnded = ["aborted", "length"].includes(notesOf(last).reason ?? "");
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
  loadBackend: () => Promise<ThreadBackend>,
): Promise<void> {
  const asked = messagesToName(messages);
  if (!asked) return;
  try {
    const backend = await loadBackend();
    if (!backend.suggestTitle || backend.isNamed?.(threadId)) return;
    const chosen = typeof options.titles === "object" ? options.titles.model : undefined;
    const title = await port.title?.(asked, {
      model: chosen ?? state.thread.selection.model,
      signal: AbortSignal.timeout(TITLE_MS),
      threadId,
    });
    if (title) await backend.suggestTitle(threadId, title);
  } catch {
    // The thread keeps the start of its first message as its title.
  }
}
