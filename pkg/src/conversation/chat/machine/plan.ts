// What a run would start with. It is worked out again when other tabs' changes arrive.

import { type Message, notesOf } from "../../../shim/message.js";
import { pendingOf, withoutPending } from "../../../shim/run/pending.js";
import { nodeOf, pathTo, withPath } from "../../thread/tree.js";
import { idOf } from "./selectors.js";
import type { Conversation, Intent, Plan } from "./state.js";

/** `undefined` if there is nothing to do, or no longer is. */
export function planOf(state: Conversation, intent: Intent): Plan | undefined {
  const { tree, retry, replies } = state;
  const { options } = intent;
  const isRetry = retry && retry.last === tree.path.at(-1);
  const retried = isRetry ? tree.path.slice(0, retry.length) : tree.path;
  if (intent.type === "adopt") return { tree, request: { trigger: intent.trigger } };
  if (intent.type === "resume") {
    if (!mayResume(state, intent, retried.at(-1))) return undefined;
    const request = { ...options, rejoin: intent.rejoin, trigger: "resume", replies } as const;
    const last = retried.at(-1);
    const path = last && intent.amend ? [...retried.slice(0, -1), intent.amend(last)] : retried;
    return { tree: withPath(tree, path), request };
  }

  const closed = withPath(tree, withoutPending(tree.path));
  if (intent.type === "regenerate") {
    const target = nodeOf(closed, intent.messageId ?? retried.at(-1)?.id ?? "");
    const prompt = target?.message.role === "assistant" ? target.parentId : target?.message.id;
    if (!prompt) return undefined;
    const request = { ...options, trigger: "regenerate", replacedId: intent.messageId } as const;
    return { tree: withPath(closed, pathTo(closed, prompt)), request };
  }

  const entry = state.unsent.find((one) => idOf(one) === intent.id);
  if (!entry || tree.nodes.has(intent.id)) return undefined;
  const { draft } = entry;
  // If another tab has deleted the original, the edit goes at the end.
  const original = intent.type === "edit" ? closed.nodes.get(intent.replacedId) : undefined;
  const kept = original ? pathTo(closed, original.parentId) : closed.path;
  return {
    tree: withPath(closed, [...kept, draft.message]),
    request: { ...entry.options, trigger: "send", draft, replacedId: original?.message.id },
  };
}

/** Whether the run that ended with this message was stopped, failed or died. */
export function wasCut(last: Message | undefined): boolean {
  return last?.role === "user" || /^(aborted|error|interrupted)$/.test(notesOf(last).reason ?? "");
}

function mayResume(
  { traits }: Conversation,
  { when, after, rejoin }: Intent & { type: "resume" },
  last: Message | undefined,
): boolean {
  if (last && last === after) return true;
  if (when === "unfinished" && rejoin && (traits.reattaches || traits.keepsHistory)) return true;
  if (last?.role !== "assistant") return last?.role === "user" && when !== "answered";
  if (pendingOf(last).length > 0) return false;
  if (when === "answered") return last.status === "waiting";
  // Somebody chose to end a reply that was stopped, or is at its limit.
  if (when === "cut-off" && !/^(interrupted|error|)$/.test(notesOf(last).reason ?? ""))
    return false;
  // A message from elsewhere has no status, but may end with results that the model has yet to read.
  return last.status ? last.status !== "complete" : last.parts.at(-1)?.type !== "text";
}
