// What an agent on our own handler can do besides a stateless turn.

import type { ConnectOptions } from "../../shim/remote/options.js";
import { offers } from "../../shim/remote/offers.js";
import type { ActiveRun } from "../../shim/run/active-run.js";
import { importLazily } from "../../shim/wasm/lazy.js";
import type { ChatPort, ThreadBackend, ThreadHost } from "../thread/backend.js";

const load = /* @__PURE__ */ importLazily(() => import("./server/index.js"), "driveAlone");

/** `backends` holds those that the agent has open. */
export function handlerPort(
  options: ConnectOptions,
  backends: Set<ThreadBackend>,
): Partial<ChatPort> {
  async function openThreads(host: ThreadHost): Promise<ThreadBackend> {
    const { ServerThreads } = await load();
    const backend: ThreadBackend = new ServerThreads(options, host, () => backends.delete(backend));
    backends.add(backend);
    return backend;
  }

  return {
    continues: true,
    hasGoals: true,
    offer: () => offers.get(options),
    confirmUser: async () => (await load()).askUser(options),
    title: async (messages, { threadId }) => (await load()).askTitle(messages, threadId, options),
    checkFile: async (type, selection) => (await load()).checkFile(type, selection, options),
    rate: async (feedback) => (await load()).rate(feedback, options),
    ...(options.threads && { openThreads, ownsHistory: true }),
  };
}

/** A call outside any chat, with `threads: "server"`. */
export async function driveAlone(activeRun: ActiveRun, options: ConnectOptions): Promise<void> {
  return (await load()).driveAlone(activeRun, options);
}
