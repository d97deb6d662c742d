// What follows from the machine's state.

import type { Failure } from "../../../../generated/types.js";
import type { Message } from "../../../shim/message.js";
import type { ChatState } from "../../../shim/run/state.js";
import type { ThreadSnapshot } from "../../thread/backend.js";
import { leafBelow, type Tree } from "../../thread/tree.js";
import type { Conversation, Phase, Probe, Unsent } from "./state.js";

export function statusOf({ phase, tree }: Conversation): ChatState["status"] {
  const probe = probeOf(phase);
  if (probe) return probe.error ? "error" : "ready";
  switch (phase.name) {
    case "idle":
      return phase.error ? "error" : "ready";
    case "deciding":
      return "ready";
    case "acquiring":
      return "submitted";
    case "running":
      return phase.isStreaming ? "streaming" : "submitted";
    case "following":
      return tree.path.at(-1)?.role === "assistant" ? "streaming" : "submitted";
  }
}

export function errorOf(phase: Phase): Failure | undefined {
  return (probeOf(phase) ?? (phase as Probe)).error;
}

export function probeOf(phase: Phase): Probe | undefined {
  return "probe" in phase ? phase.probe : undefined;
}

export function isBusy({ phase }: Conversation): boolean {
  return phase.name !== "idle" && phase.name !== "deciding";
}

/** A message shows at once, before its run may start. */
export function visibleTree({ phase, tree }: Conversation): Tree {
  return phase.name === "acquiring" ? phase.plan.tree : tree;
}

export function visibleQueue(state: Conversation): Message[] {
  return messagesOutside(
    visibleTree(state),
    state.unsent.filter(({ place }) => place === "queued"),
  );
}

/** What storage should hold. With `isProposal`, as if the awaited run had started. */
export function snapshotOf(state: Conversation, isProposal = false): ThreadSnapshot {
  const { phase, selection, replies, traits, isClosed } = state;
  const tree = isProposal ? visibleTree(state) : state.tree;
  const isRunning = isProposal || phase.name === "running";
  const last = tree.path.at(-1)?.id;
  // If the page dies before a regeneration has a reply, the thread reopens on the old one.
  const head = last && isRunning && !traits.reattaches ? leafBelow(tree, last) : last;
  const queue = messagesOutside(tree, state.unsent);
  return { tree, head, queue, selection, isRunning, replies, isClosed };
}

export function idOf({ draft }: Unsent): string {
  return draft.message.id;
}

/** Whether the message is a node, or a steer within the last reply. */
export function isInTree({ nodes, path }: Tree, id: string): boolean {
  const parts = path.at(-1)?.parts ?? [];
  return nodes.has(id) || parts.some((part) => part.type === "steering-message" && part.id === id);
}

function messagesOutside(tree: Tree, unsent: readonly Unsent[]): Message[] {
  return unsent.flatMap((entry) => (isInTree(tree, idOf(entry)) ? [] : entry.draft.message));
}
