// What follows from the machine's state.

import type { Failure } from "../../../../generated/types.js";
import type { Message } from "../../../shim/message.js";
import type { ChatState } from "../../../shim/run/state.js";
import type { ThreadState } from "../../thread/state.js";
import type { Conversation, Phase, Probe, Sender } from "./state.js";

export function statusOf(state: Conversation): ChatState["status"] {
  const { phase, thread } = state;
  if (phase.name === "idle" || probeOf(phase)) {
    // A server has begun a run whose output has yet to come.
    if (phase.name === "idle" && thread.run) return "submitted";
    return errorOf(state) ? "error" : "ready";
  }
  switch (phase.name) {
    case "deciding":
      return "ready";
    case "acquiring":
      return "submitted";
    case "running":
      return phase.isStreaming ? "streaming" : "submitted";
    case "following":
      return thread.tree.path.at(-1)?.role === "assistant" ? "streaming" : "submitted";
  }
}

export function errorOf({ phase, thread }: Conversation): Failure | undefined {
  if (phase.name === "idle") return phase.error ?? thread.failure;
  return (probeOf(phase) ?? (phase as Probe)).error;
}

export function probeOf(phase: Phase): Probe | undefined {
  return "probe" in phase ? phase.probe : undefined;
}

export function isBusy({ phase }: Conversation): boolean {
  return phase.name !== "idle" && phase.name !== "deciding";
}

/** An optimistic update: a message shows at once, before its run may start. */
export function visibleThread({ phase, thread }: Conversation): ThreadState {
  return phase.name === "acquiring" ? phase.plan.thread : thread;
}

export function visibleQueue(state: Conversation): Message[] {
  const isWaiting = ({ id }: Message): boolean =>
    (senderOf(state, id)?.place ?? "queued") === "queued";
  return visibleThread(state)
    .queue.map(({ message }) => message)
    .filter(isWaiting);
}

export function idOf({ draft }: Sender): string {
  return draft.message.id;
}

export function senderOf({ senders }: Conversation, id: string): Sender | undefined {
  return senders.find((sender) => idOf(sender) === id);
}
