// The operation that a command stands for. It is worked out again when other tabs' changes arrive.

import { applyInChat } from "../../thread/chat-rules.js";
import { headOf } from "../../thread/tree.js";
import { senderOf } from "./selectors.js";
import type { Conversation, Intent, RunPlan } from "./state.js";

/** `undefined` if the intent starts no run, or no longer does. */
export function planOf(state: Conversation, intent: Intent): RunPlan | undefined {
  const plan =
    intent.type === "send" ? planToSend(state, intent.id) : state.later?.planOf(state, intent);
  return plan?.thread.run && plan;
}

function planToSend(state: Conversation, id: string): RunPlan | undefined {
  const { senders, thread } = state;
  const sender = senderOf(state, id);
  if (!sender) return undefined;
  const { draft, options } = sender;
  // A message waits only behind earlier ones that this chat would send by itself.
  const earlier = senders.slice(0, senders.indexOf(sender));
  const skipsQueue = sender.place !== "next" || earlier.every(({ place }) => place !== "queued");
  const operation = {
    op: "send" as const,
    parentId: headOf(thread.tree),
    add: [draft.message],
    skipsQueue,
  };
  return {
    ...applyInChat(thread, operation),
    operation,
    request: { ...options, trigger: "send", draft },
  };
}
