// The machine's steps for answers and versions.

import { grantsIn } from "../../../shim/run/grants.js";
import { pendingOf } from "../../../shim/run/pending.js";
import type { Reply } from "../../../shim/run/types.js";
import { apply } from "../../thread/apply.js";
import { applyBy } from "../../thread/chat-rules.js";
import type { Operation, OperationOf } from "../../thread/state.js";
import { headOf } from "../../thread/tree.js";
import { finishReply } from "../../thread/versions.js";
import { settle, take } from "../machine/changes.js";
import { proceed } from "../machine/commands.js";
import { begin } from "../machine/runs.js";
import type { Command, Effect, LaterSteps, Transition } from "../machine/state.js";
import { goalOf } from "./goal.js";
import { planOf } from "./plans.js";

export const steps: LaterSteps = { planOf, perform, decide, approveGranted, finish, goalOf };

/** Applies an answer, unless its call no longer waits for one of its kind. */
export function answer(next: Transition, reply: Reply): boolean {
  const { tree } = next.thread;
  const call = pendingOf(tree.path.at(-1)).find(
    ({ toolCallId }) => toolCallId === reply.toolCallId,
  );
  const isDecision = "approved" in reply && typeof reply.approved === "boolean";
  if (!call || (call.kind === "approval" ? !isDecision : "approved" in reply)) return false;
  change(next, { op: "answer", messageId: headOf(tree), replies: [reply] });
  next.replies = [...next.replies, reply];
  return true;
}

/** `sendAutomaticallyWhen` has given its answer. */
export function decided(
  next: Transition,
  { phase, resume }: Effect & { type: "decide" },
  isWanted: boolean,
): void {
  if (next.phase !== phase) return settle(next, resume.ticket);
  next.phase = { name: "idle" };
  if (isWanted) begin(next, resume);
  else settle(next, resume.ticket);
  proceed(next);
}

function perform(next: Transition, given: Command & { type: "reply" | "switchBranch" }): void {
  if (given.type === "switchBranch") {
    if (next.thread.tree.nodes.has(given.id)) change(next, { op: "head", messageId: given.id });
    next.replies = [];
  } else if (answer(next, given.reply) && pendingOf(next.thread.tree.path.at(-1)).length === 0) {
    return decide(next, given);
  }
  settle(next, given.ticket);
}

function decide(
  next: Transition,
  { options, ticket }: Pick<Command, "options" | "ticket"> = {},
): void {
  const after = next.thread.tree.path.at(-1);
  const phase = (next.phase = { name: "deciding" });
  const resume = { type: "resume", when: "answered", after, options, ticket } as const;
  next.effects.push({ type: "decide", phase, resume });
}

function approveGranted(next: Transition): void {
  const { path } = next.thread.tree;
  const grants = grantsIn(path);
  for (const { kind, toolName, toolCallId } of pendingOf(path.at(-1))) {
    if (kind !== "approval" || !grants.includes(toolName)) continue;
    next.deferred = [...next.deferred, { type: "reply", reply: { toolCallId, approved: true } }];
  }
}

function finish(next: Transition, operation: OperationOf<"finish">): void {
  take(next, operation, applyBy(finishReply, next.thread, operation));
}

function change(next: Transition, operation: Operation): void {
  take(next, operation, apply(next.thread, operation));
}
