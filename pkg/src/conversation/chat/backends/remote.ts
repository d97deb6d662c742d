// Gives a chat the threads that its agent's backend keeps.

import type { ThreadBackend } from "../../thread/backend.js";
import type { Runtime } from "../runtime.js";
import { hostOf } from "./host.js";
import { submitCommand } from "./server-commands.js";
import { callBackend, mayLeaveThread } from "./thread-actions.js";

export async function openRemote(runtime: Runtime): Promise<void> {
  const { port } = runtime;
  const backend = (runtime.backend = await port.openThreads?.(hostOf(runtime)));
  runtime.actOnThreads = (name, values) =>
    runtime.activity.track(callBackend(backend, name, values));
  if (backend?.submit)
    runtime.carryOut = (command, draft) => submitCommand(runtime, command, draft);
  else if (backend) shareWith(backend, runtime);
  await backend?.ready;
}

/** Mastra has a queue of its own, and may wait for an answer between runs. The rest is the chat's. */
function shareWith(backend: ThreadBackend, runtime: Runtime): void {
  const { carryOut, actOnThreads } = runtime;
  runtime.carryOut = async (command, draft) => {
    const { activeRun } = runtime;
    if (command.type === "stop" && backend.stop && !activeRun) return backend.stop();
    const isQueued = command.type === "send" && command.whenBusy === "queue";
    if (isQueued && draft && backend.followUp && activeRun && !activeRun.signal.aborted) {
      if ((await backend.followUp(draft, command.options)) !== false) return;
    }
    return carryOut(command, draft);
  };
  runtime.actOnThreads = async (name, values) => {
    const done = actOnThreads?.(name, values);
    const isOfOther = name === "deleteThread" && values[0] !== runtime.read().threadId;
    // Its threads have no place for what this page has queued.
    const dropped = mayLeaveThread(name) && !isOfOther ? runtime.state.thread.queue : [];
    for (const { message } of dropped) runtime.change({ op: "unqueue", messageId: message.id });
    return done;
  };
}
