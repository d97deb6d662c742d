// The private interface through which a chat, a handler or a lead drives any agent.

import { check } from "../error.js";
import type { ChatState } from "./state.js";
import type { ThreadHost, ThreadStore } from "./thread-store.js";
import type { Driver } from "./turn.js";

export const PORT: unique symbol = Symbol.for("millrace.port");

export interface Port extends Driver {
  /** Loads ahead of time what `drive` needs. */
  warm(): Promise<unknown>;
  /** What a chat shows before anything has run. */
  initial?: Pick<Partial<ChatState>, "mode" | "modes" | "model" | "context">;
  /** Where a local agent's requests go. */
  baseURL?: string;
  /** The id of the model that a mode uses, unless another is chosen. */
  modelOf?(mode: string): string;
  /** Resuming reads a backend's stream again and posts no turn, so a reload may do it unasked. */
  reattaches?: boolean;
  /** The backend holds the one history, which cannot branch. */
  keepsHistory?: boolean;
  /** For a backend that keeps the threads. Called at a chat's first subscriber or action. */
  openThreads?(host: ThreadHost): ThreadStore;
}

export function portOf(agent: unknown): Port {
  const port = (agent as { [PORT]?: Port } | undefined)?.[PORT];
  check(port, "agent", "the result of createAgent() or connect()");
  return port;
}
