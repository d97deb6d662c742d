// The operation that a command stands for. It is worked out again when other tabs' changes arrive.

import { type Message, notesOf } from "../../../shim/message.js";
import { apply } from "../../thread/apply.js";
import type { OperationOf, ThreadState } from "../../thread/state.js";
import { headOf, nodeOf } from "../../thread/tree.js";
import { senderOf } from "./selectors.js";
import type { Conversation, Intent, RunPlan } from "./state.js";

/** `undefined` if the intent starts no run, or no longer does. */
export function planOf(state: Conversation, intent: Intent): RunPlan | undefined {
  const sender = "id" in intent ? senderOf(state, intent.id) : undefined;
  const operation = operationOf(state, intent, sender?.draft.message);
  if (!operation) return undefined;
  if (sender && operation.op === "send") {
    // A message waits only behind earlier ones that this chat would send by itself.
    const earlier = state.senders.slice(0, state.senders.indexOf(sender));
    operation.skipsQueue =
      sender.place !== "next" || earlier.every(({ place }) => place !== "queued");
  }
  const applied = apply(state.thread, operation);
  if (!applied.thread.run) return undefined;
  return { ...applied, operation, request: requestOf(state, intent) };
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
    const last = nodeOf(tree, lastId)?.message;
    const asksBackend =
      when === "unfinished" && rejoin && (traits.reattaches || traits.keepsHistory);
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
  return { op: "send", parentId, add: [message], branch: !!original };
}

/** What ended the run of this last message before its time, if anything did. */
export function cutBy(last: Message | undefined): ThreadState["heldBy"] {
  const { reason } = notesOf(last);
  if (reason === "error" || reason === "interrupted") return "error";
  return reason === "aborted" || last?.role === "user" ? "stop" : undefined;
}

function requestOf(state: Conversation, intent: Intent): RunPlan["request"] {
  const { options } = intent;
  switch (intent.type) {
    case "adopt":
      return { trigger: intent.trigger };
    case "resume": {
      const { rejoin, continue: keepsText } = intent;
      return { ...options, trigger: "resume", rejoin, continue: keepsText, replies: state.replies };
    }
    case "regenerate":
      return { ...options, trigger: "regenerate", replacedId: intent.messageId };
  }
  const sender = senderOf(state, intent.id);
  const isEdit = intent.type === "edit" && state.thread.tree.nodes.has(intent.replacedId);
  const replacedId = isEdit ? intent.replacedId : undefined;
  return { ...sender?.options, trigger: "send", draft: sender?.draft, replacedId };
}

function isAsRequired(last: Message | undefined, when: string): boolean {
  if (when === "answered") return last?.status === "waiting";
  const { reason = "error" } = notesOf(last);
  // Somebody chose to end a reply that was stopped, or is at its limit.
  return when !== "cut-off" || reason === "error" || reason === "interrupted";
}
