// A call outside any chat. It has no outbox, and its thread is named after its first message.

import { randomId } from "../../../shim/random.js";
import { choicesOf } from "../../../shim/remote/choices.js";
import type { ConnectOptions } from "../../../shim/remote/options.js";
import type { Turn } from "../../../shim/run/turn.js";
import type { PostedOperation } from "../../thread/protocol.js";
import { hasChildren, type Tree } from "../../thread/tree.js";
import { Client, failureOf, withRetries } from "./client.js";
import { ConfirmedThread } from "./confirmed.js";
import { Session } from "./session.js";

export async function driveAlone(turn: Turn, options: ConnectOptions): Promise<void> {
  const client = new Client(options, () => turn.requestListener);
  const { messages } = turn.display.read();
  const confirmed = new ConfirmedThread(messages[0]?.id ?? turn.runId);
  const threadId = confirmed.id;
  const { thread } = messages.length > 1 ? await client.ask({ op: "read", threadId }) : {};
  if (thread) confirmed.take(thread);
  if (turn.result) return;

  const common = { threadId, requestId: turn.runId, ...choicesOf(turn) };
  const post = (command: PostedOperation, isStream?: boolean): Promise<void> =>
    withRetries(() => session.post(command, turn.request, isStream));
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
  const run = session.show(turn.runId, turn);
  const posted = post({ ...common, ...requestOf(turn, confirmed.state.tree) }, true);
  posted.catch((error: unknown) => run.fail(failureOf(error)));
  void turn.done.then(() => session.close());
}

function requestOf(
  { display, request, messageId: replyId }: Turn,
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
