// A call outside any chat. It has no outbox, and its thread is named after its first message.

import { randomId } from "../../../shim/random.js";
import { choicesOf } from "../../../shim/remote/choices.js";
import type { ConnectOptions } from "../../../shim/remote/options.js";
import type { ActiveRun } from "../../../shim/run/active-run.js";
import type { PostedOperation } from "../../thread/protocol.js";
import { hasChildren, type Tree } from "../../thread/tree.js";
import { Client, failureOf, withRetries } from "./client.js";
import { ConfirmedThread } from "./confirmed.js";
import { Session } from "./session.js";

export async function driveAlone(activeRun: ActiveRun, options: ConnectOptions): Promise<void> {
  const client = new Client(options, () => activeRun.requestListener);
  const { messages } = activeRun.display.read();
  const confirmed = new ConfirmedThread(messages[0]?.id ?? activeRun.runId);
  const threadId = confirmed.id;
  const { thread } = messages.length > 1 ? await client.ask({ op: "read", threadId }) : {};
  if (thread) confirmed.take(thread);
  if (activeRun.result) return;

  const common = { threadId, requestId: activeRun.runId, ...choicesOf(activeRun) };
  const post = (command: PostedOperation, isStream?: boolean): Promise<void> =>
    withRetries(() => session.post(command, activeRun.request, isStream));
  const session: Session = new Session(client, confirmed, {
    updated() {},
    adopt: () => undefined,
    failed() {},
    isWatching: () => false,
    stop: () => void posted.then(() => post({ op: "stop", ...common })).catch(() => {}),
    async steer(message) {
      await posted;
      await post({ op: "queue", ...common, requestId: randomId(), message, steer: true });
      return true;
    },
  });
  const run = session.show(activeRun.runId, activeRun);
  const posted = post({ ...common, ...requestOf(activeRun, confirmed.state.tree) }, true);
  posted.catch((error: unknown) => run.fail(failureOf(error)));
  void activeRun.done.then(() => session.close());
}

function requestOf(
  { display, request, messageId: replyId }: ActiveRun,
  tree: Tree,
):
  | Omit<PostedOperation & { op: "send" }, "threadId">
  | Omit<PostedOperation & { op: "resume" }, "threadId"> {
  const { messages } = display.read();
  const last = messages.at(-1);
  if (last?.role === "assistant")
    return { op: "resume", messageId: last.id, replies: request.replies };
  const end = messages.findLastIndex(({ id, role }) => role !== "user" || tree.nodes.has(id)) + 1;
  const parentId = messages.findLast(({ id }) => tree.nodes.has(id))?.id ?? "";
  const branch = hasChildren(tree, parentId);
  return { op: "send", parentId, add: messages.slice(end), branch, replyId };
}
