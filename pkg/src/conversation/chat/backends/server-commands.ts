// Where a server keeps the thread, an action's command is not for the machine. It becomes the same
// operation, and goes to the backend.

import type { Draft } from "../../../shim/run/input.js";
import type { Reply } from "../../../shim/run/types.js";
import type { SubmitOptions, ThreadBackend } from "../../thread/backend.js";
import type { ThreadRequest } from "../../thread/state.js";
import { headOf, leafBelow } from "../../thread/tree.js";
import { mayGoOn } from "../later/may-go-on.js";
import { operationOf } from "../later/plans.js";
import type { Command } from "../machine/state.js";
import type { Runtime } from "../runtime.js";

type Server = Required<ThreadBackend>;

/** Resolves when the command has had its effect. */
export function submitCommand(runtime: Runtime, command: Command, draft?: Draft): Promise<void> {
  const backend = runtime.backend as Server;
  // The machine's thread must hold what a run has written so far.
  runtime.read();
  if (command.type === "reply") return submitAnswer(runtime, command.reply, command.options);
  const isRetry =
    command.type === "resume" || (command.type === "regenerate" && !command.messageId);
  const retried = isRetry && backend.retry();
  if (retried) return retried;
  const request = requestOf(runtime, command, draft);
  const goesAlong = command.type === "send" && command.whenBusy !== "interrupt";
  const interrupts = !goesAlong && ["send", "head"].includes(request?.op ?? "");
  if (!request) return Promise.resolve();
  return backend.submit(request, { extras: command.options, draft, interrupts });
}

function requestOf({ state }: Runtime, command: Command, draft?: Draft): ThreadRequest | undefined {
  const { tree, run } = state.thread;
  switch (command.type) {
    case "stop":
      return { op: "stop" };
    case "sendQueued":
      return { op: "sendQueued", messageId: command.id };
    case "switchBranch":
      // Only this page knows which versions it last showed below that message.
      return { op: "head", messageId: leafBelow(tree, command.id) };
    case "send":
      if (run && command.whenBusy === "drop") return undefined;
      if (run && draft && command.whenBusy === "steer") {
        return { op: "queue", message: draft.message, steer: true };
      }
      return operationOf(state, command, draft?.message);
    case "edit":
    case "regenerate":
    case "resume":
      return operationOf(state, command, draft?.message);
  }
}

async function submitAnswer(
  runtime: Runtime,
  reply: Reply,
  extras: SubmitOptions["extras"],
): Promise<void> {
  const server = runtime.backend as Server;
  const messageId = headOf(runtime.state.thread.tree);
  const replies = [reply];
  if (!runtime.options.sendAutomaticallyWhen) {
    return server.submit({ op: "resume", messageId, replies }, { extras });
  }
  await server.submit({ op: "answer", messageId, replies }, { extras });
  const { pending, messages } = runtime.read();
  const isAnswered = pending.every(({ taskId }) => taskId) && messages.at(-1)?.status === "waiting";
  if (isAnswered && (await mayGoOn(runtime))) {
    await server.submit({ op: "resume", messageId }, { extras });
  }
}
