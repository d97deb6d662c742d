// The private interface through which a chat, a handler or a lead drives any agent.

import { check } from "../error.js";
import type { FileType, FileVerdict } from "../files/options.js";
import type { Message, Rating } from "../message.js";
import type { Offer } from "./offer.js";
import type { ModelChoice } from "./options.js";
import type { Abilities, ChatState } from "./state.js";
import type { Driver } from "./active-run.js";
import type { Agent } from "./types.js";
import type { Ledger } from "./usage.js";

export const PORT: unique symbol = Symbol.for("millrace.port");

/** Whether a model names each thread, and which. By default, it is the model in use. */
export type Titles = boolean | { model?: ModelChoice };

export interface GoalChoice {
  /** New each time that a goal is set, so that its count of rounds starts again. */
  id: string;
  objective: string;
}

/** As chosen by `setMode`, `setModel` and `setGoal`. */
export interface Selection {
  goal?: GoalChoice;
  mode?: string;
  model?: ModelChoice;
}

export interface TitleOptions {
  model?: ModelChoice;
  signal?: AbortSignal;
  /** For the title's usage record. */
  threadId?: string;
  ledger?: Ledger;
  maxOutputTokens?: number;
}

export interface Port extends Driver {
  /** Loads ahead of time what `drive` needs, and readies the history for the next request. */
  warm(history?: readonly Message[]): Promise<unknown>;
  /** What a chat shows before anything has run. */
  initial?: Pick<Partial<ChatState>, "mode" | "modes" | "model" | "context">;
  /** Where a local agent's requests go. Empty if its models are all objects. */
  baseURL?: string;
  /** The id of the model that a mode uses, unless another is chosen. */
  modelOf?(mode: string): string;
  /** Resuming reads a backend's stream again and posts no turn, so a reload may do it unasked. */
  reattaches?: boolean;
  /** The backend holds the one history, which cannot branch. */
  keepsHistory?: boolean;
  /** The backend alone writes the history. Its runs go on without the page, which joins them unasked. */
  ownsHistory?: boolean;
  /** The loop is Millrace's, here or in a handler, so it knows a reply's mark for Continue. */
  continues?: boolean;
  /** Has a model name a conversation. It gives nothing if that fails. */
  title?(messages: readonly Message[], options: TitleOptions): Promise<string | undefined>;
  /** What a handler has said that it allows and does, once it has. */
  offer?(): Offer | undefined;
  /** Tells before a file is sent whether it would be left out. */
  checkFile?(type: FileType, selection: Selection): Promise<FileVerdict>;
  /** Tells a backend of a rating. `message` has it already. */
  rate?(feedback: { threadId?: string; message: Message; rating: Rating | null }): Promise<void>;
  /** The options of `connect`. */
  settings?: object;
  /** The same agent for one chat, sending the `body`, `headers` and `token` of the latest one. */
  follow?(latest: () => { agent: Agent }): Agent;
  /** What a backend cannot do, as far as is known before it has answered. */
  lacks?: readonly (keyof Abilities)[];
  /** The backend may forget an `always`, so the chat answers the tool's later approvals. */
  forgetsGrants?: boolean;
  /** The agent's. With one, a takeover and a task must know what their run has spent. */
  maxCost?: number;
  /** The agent has `goals`, or is behind a handler and may have. */
  hasGoals?: boolean;
  /** The agent has input guardrails, which a new message must pass before it may be kept. */
  checksInput?: boolean;
}

export function portOf(agent: unknown): Port {
  const port = (agent as { [PORT]?: Port } | undefined)?.[PORT];
  check(port, "agent", "the result of createAgent() or connect()");
  return port;
}
