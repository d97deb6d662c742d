// The operations that an edit, a regeneration and a resume stand for.

import { type Message, notesOf } from "../../../shim/message.js";
import { apply } from "../../thread/apply.js";
import type { OperationOf, ThreadState } from "../../thread/state.js";
import { headOf, nodeOf } from "../../thread/tree.js";
import { senderOf } from "../machine/selectors.js";
import type { Conversation, Intent, LaterIntent, RunPlan } from "../machine/state.js";

export function planOf(state: Conversation, intent: LaterIntent): RunPlan | undefined {
  const sender = intent.type === "edit" ? senderOf(state, intent.id) : undefined;
  const operation = operationOf(state, intent, sender?.draft.message);
  if (!operation) return undefined;
  const plan = { ...apply(state.thread, operation), operation, request: requestOf(state, intent) };
  return { ...plan, isProbe: isProbe(state, plan) };
}

/** `message` is the one that a `send` or an `edit` adds. */
export function operationOf(
  { thread, traits }: Conversation,
  intent: Intent,
  message?: Message,
): OperationOf<"send" | "resume"> | undefined {
  const { tree } = thread;
  const lastId = thread.retryId ?? headOf(tree);
  if (intent.type === "adopt") return { op: "resume", messageId: headOf(tree), isForced: true };
  if (intent.type === "resume") {
    const { when, after, rejoin, spareId } = intent;
    if (when === "woken") {
      return headOf(tree) === after?.id
        ? { op: "resume", messageId: after.id, isForced: true }
        : undefined;
    }
    const last = nodeOf(tree, lastId)?.message;
    const asksBackend =
      when === "unfinished" && rejoin && (traits.reattaches || traits.keepsHistory);
    // Each visit would otherwise ask again for what is sure to fail.
    if (when === "cut-off" && thread.failure?.retryable === false) return undefined;
    if (when === "cut-off" && thread.failure?.retryAt !== intent.retryAt) return undefined;
    const isForced = (last && last === after) || asksBackend;
    if (!isForced && !isAsRequired(last, when)) return undefined;
    const copy = !traits.keepsHistory && { spareId };
    return { op: "resume", messageId: lastId, continue: intent.continue, isForced, ...copy };
  }
  if (intent.type === "regenerate") {
    const target = nodeOf(tree, intent.messageId ?? lastId);
    const parentId = target?.message.role === "assistant" ? target.parentId : target?.message.id;
    return parentId ? { op: "send", parentId, add: [], branch: true } : undefined;
  }
  if (!message) return undefined;
  // If another tab has deleted the original, the edit goes at the end.
  const original = intent.type === "edit" ? tree.nodes.get(intent.replacedId) : undefined;
  const parentId = original?.parentId ?? headOf(tree);
  return {
    op: "send",
    parentId,
    add: [message],
    branch: !!original,
    skipsQueue: intent.type === "edit",
  };
}

/** What ended the run of this last message before its time, if anything did. */
export function cutBy(last: Message | undefined): ThreadState["heldBy"] {
  const { reason } = notesOf(last);
  if (reason === "error" || reason === "interrupted") return "error";
  return reason === "aborted" || last?.role === "user" ? "stop" : undefined;
}

function requestOf(state: Conversation, intent: LaterIntent): RunPlan["request"] {
  const { options } = intent;
  switch (intent.type) {
    case "adopt":
      return { trigger: intent.trigger };
    case "resume": {
      if (intent.when === "woken") return { ...options, trigger: "send" };
      const { rejoin, continue: keepsText } = intent;
      return { ...options, trigger: "resume", rejoin, continue: keepsText, replies: state.replies };
    }
    case "regenerate":
      return { ...options, trigger: "regenerate", replacedId: intent.messageId };
  }
  const sender = senderOf(state, intent.id);
  const isEdit = state.thread.tree.nodes.has(intent.replacedId);
  const replacedId = isEdit ? intent.replacedId : undefined;
  return { ...sender?.options, trigger: "send", draft: sender?.draft, replacedId };
}

function isAsRequired(last: Message | undefined, when: string): boolean {
  if (when === "answered") return last?.status === "waiting";
  const { reason = "error" } = notesOf(last);
  // Somebody chose to end a reply that was stopped, or is at its limit.
  return when !== "cut-off" || reason === "error" || reason === "interrupted";
}

/** Whether the run may turn out to have nothing to do. One that has answers to post has. */
function isProbe({ traits }: Conversation, { request, thread }: RunPlan): boolean {
  const mayPost = request.postsIfGone || thread.tree.path.at(-1)?.status === "waiting";
  return !!request.rejoin && !mayPost && !!(traits.reattaches || traits.keepsHistory);
}
