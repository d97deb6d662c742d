// The private interface through which a chat, a handler or a lead drives any agent.

import type { ModelSettings } from "../agent/options.js";
import { check } from "../error.js";
import type { Display } from "./display.js";
import type { Draft } from "./input.js";
import type { ChatState } from "./state.js";
import type { Turn, TurnRequest } from "./turn.js";
import type { BareEvent, Listener } from "./types.js";

export const PORT: unique symbol = Symbol.for("millrace.port");

export interface Port {
  /** Carries out a run: sets `turn.engine`, and emits its events up to `run.done`. */
  drive(turn: Turn): Promise<void>;
  /** Loads ahead of time what `drive` needs. */
  warm(): Promise<unknown>;
  /** The agent's own listener. */
  onEvent?: Listener;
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
  /** For a backend that keeps state of its own. Called at a chat's first subscriber or action. */
  link?(host: LinkHost): Link;
}

/** What a chat offers to its backend. */
export interface LinkHost {
  display: Display;
  /** An event outside any run. */
  emit(event: BareEvent): void;
  /** Whether any of the chat's listeners wants `raw` events. */
  wantsRaw(): boolean;
  /** Shows a run that the backend began unasked. `undefined` if a run is in progress. */
  adopt(drive: Port["drive"], trigger?: TurnRequest["trigger"]): Turn | undefined;
}

/** Commands that a backend takes over. One that is absent is carried out by the chat itself. */
export interface Link {
  /** Resolves once the backend's state is on show. Actions wait for it. */
  ready?: Promise<void>;
  close(): void;
  /** Cancels what the backend is waiting for while no run is on show. */
  stop?(): Promise<void>;
  /** Puts a message in the backend's own queue, in place of the chat's. */
  followUp?(draft: Draft): Promise<void>;
  setMode?(mode: string): Promise<void>;
  setModel?(model: string | ModelSettings): Promise<void>;
  newThread?(): Promise<void>;
  switchThread?(id: string): Promise<void>;
  renameThread?(id: string, title: string): Promise<void>;
  deleteThread?(id: string): Promise<void>;
}

export function portOf(agent: unknown): Port {
  const port = (agent as { [PORT]?: Port } | undefined)?.[PORT];
  check(port, "agent", "the result of createAgent() or connect()");
  return port;
}
