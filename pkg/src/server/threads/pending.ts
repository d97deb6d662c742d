// The calls that wait for an answer, across users.

import { check } from "../../shim/error.js";
import type { AnyMessage, Message, PendingCall } from "../../shim/message.js";
import { pendingOf } from "../../shim/run/pending.js";
import { approverOf } from "./change.js";
import { type Database, RECORD_ONLY } from "./database.js";
import { waitingIn } from "./task-items.js";

const DEFAULT_LIMIT = 100;

export type WaitingCall<M extends AnyMessage = Message> = PendingCall<M> & {
  userId: string;
  threadId: string;
  /** Of its thread, in milliseconds since 1970. */
  updatedAt: number;
};

export interface PendingFilter {
  /** Only calls that this role must approve. */
  approver?: string;
  /** How many threads to take calls from. Default 100. */
  limit?: number;
  /** The last call of the page before. */
  after?: Pick<WaitingCall, "userId" | "threadId" | "updatedAt">;
}

export async function listPending(
  database: Database,
  filter: PendingFilter = {},
): Promise<WaitingCall[]> {
  const { approver, limit = DEFAULT_LIMIT, after } = filter;
  check(approver === undefined || typeof approver === "string", "approver", "a role's name");
  check(Number.isInteger(limit) && limit > 0, "limit", "a whole number above 0");
  check(!after || Number.isInteger(after.updatedAt), "after", "a call of the page before");
  const position = after && {
    updatedAt: after.updatedAt,
    userId: after.userId,
    id: after.threadId,
  };
  const rows = await database.call((store) => store.listWaiting(approver, limit, position));
  const calls: WaitingCall[] = [];
  for (const { userId, id: threadId, updatedAt } of rows) {
    let thread = await database.read(userId, threadId, RECORD_ONLY);
    if (thread.data.tasks?.approvers.length) thread = await database.read(userId, threadId);
    const { head, approvers, run } = thread.data;
    if (!head || !approvers) continue;
    await database.load(thread, head);
    const ofTasks = thread.isWhole ? waitingIn(thread.tasks, thread.state.tree.path) : [];
    const own = run ? [] : pendingOf(thread.node(head) && thread.message(head));
    for (const call of [...ofTasks, ...own]) {
      const isWanted = approver === undefined || approverOf(call) === approver;
      if (isWanted) calls.push({ ...call, userId, threadId, updatedAt });
    }
  }
  return calls;
}
