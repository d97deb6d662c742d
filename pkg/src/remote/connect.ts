import { fatal } from "../error.js";
import { agentOver } from "../run/agent.js";
import type { Turn } from "../run/turn.js";
import { importLazily } from "../wasm/lazy.js";
import { checkConnectOptions, type ConnectOptions, type RemoteAgent } from "./options.js";

const loadDriver = importLazily(() => import("./drive.js"), "drive");

/** An agent whose loop runs on a backend. Nothing is loaded or sent until it is used. */
export function connect<Output = unknown>(options: ConnectOptions): RemoteAgent<Output> {
  checkConnectOptions(options);
  const turns = new Set<Turn>();
  let isDisposed = false;

  const agent = agentOver<Output>({
    async drive(turn) {
      if (isDisposed) throw fatal("invalid_options", "The agent has been disposed of.");
      turns.add(turn);
      void turn.done.then(() => turns.delete(turn));
      await (await loadDriver()).drive(turn, options);
    },
    warm: async () => (await loadDriver()).loadCore(),
    onEvent: options.onEvent,
  });
  return Object.assign(agent, {
    dispose(): void {
      isDisposed = true;
      for (const turn of turns) turn.detach();
    },
  });
}
