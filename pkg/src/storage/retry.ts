// Carries out an action again, after another tab has got in before it.

import type { Runner } from "../chat/runner.js";
import type { RequestOptions } from "../chat/types.js";
import { allToolParts, type Message } from "../message.js";
import type { Draft } from "../run/input.js";
import { applyReplies } from "../run/pending.js";
import type { Turn, TurnRequest } from "../run/turn.js";

/** Whether the run answers a message that belongs at the end, wherever that is. */
export function isPlainSend({ store }: Runner, { request }: Turn): boolean {
  return !!request.draft && store.getState().branches[request.draft.message.id]?.count === 1;
}

export async function resend(runner: Runner, request: TurnRequest): Promise<void> {
  const { queue, store } = runner;
  const draft = request.draft as Draft;
  const { id } = draft.message;
  // Both tabs sent the same message from the queue.
  if (store.tree.nodes.has(id)) return;
  const options = optionsOf(request);
  if (!runner.keeper?.elsewhere) return runner.send(draft, options);
  const others = queue.entries.filter((entry) => entry.draft.message.id !== id);
  return new Promise((resolve) => queue.set([{ draft, options, resolve }, ...others]));
}

/**
 * Gives this tab's answers again. One to a call that another tab has answered does nothing.
 * `resumed` is the message that a withdrawn run was to go on with.
 */
export async function replayReplies(
  runner: Runner,
  request: RequestOptions & { rejoin?: boolean },
  resumed?: Message,
): Promise<void> {
  const { store, replies } = runner;
  const { threadId } = store.getState();
  const hasFollowed = !!runner.keeper?.elsewhere;
  const isShown = (): boolean => store.getState().threadId === threadId;
  while (runner.keeper?.elsewhere && isShown()) await runner.keeper.elsewhere.done;
  if (runner.turn || runner.isDisposed || !isShown()) return;
  const { messages } = store.getState();
  const last = messages.at(-1);
  // This tab had an older copy of a reply that is still cut off.
  const wasStale = !hasFollowed && replies.length === 0 && last?.status === "incomplete";
  if (resumed && (last === resumed || wasStale))
    return runner.resume({ ...optionsOf(request), rejoin: request.rejoin });
  const calls = new Set(allToolParts(messages.slice(-1)).map((part) => part.toolCallId));
  const answered = applyReplies(
    messages,
    replies.filter((reply) => calls.has(reply.toolCallId)),
  );
  store.show(answered);
  if (replies.length > 0 && answered.at(-1)?.status === "waiting") {
    return runner.goOnIfAnswered(optionsOf(request));
  }
}

function optionsOf({ headers, body, metadata }: RequestOptions): RequestOptions {
  return { headers, body, metadata };
}
