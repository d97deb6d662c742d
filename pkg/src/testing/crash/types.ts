import type { PendingCall } from "../../shim/message.js";
import type { Awaitable } from "../../shim/run/options.js";
import type { ChatState } from "../../shim/run/state.js";
import type { Agent } from "../../shim/run/types.js";

export type CrashAnswer =
  | { approved: boolean; reason?: string; input?: unknown }
  | { output: unknown }
  | { errorText: string };

/**
 * A conversation for `crashTest` to play.
 *
 * @example
 * const scenario: CrashScenario = { agent, messages: ["Refund order 7"], answer: () => ({ approved: true }) };
 */
export interface CrashScenario {
  /**
   * A function is called once for each play. The model must answer by what it is asked, as a
   * `mockModel` with a function does, since a request that was cut off is made again.
   */
  agent: Agent | (() => Awaitable<Agent>);
  /** What the user says, each once all before it is done. */
  messages: readonly string[];
  /** Is set before the first message. The agent needs `goals`. */
  goal?: string;
  /** Answers each approval, question and deferred call. */
  answer?(call: PendingCall): Awaitable<CrashAnswer>;
  /** The app's own check of how a play ended. What it throws is a problem. */
  check?(state: ChatState): unknown;
  /** For each play. Default 10,000. */
  timeoutMs?: number;
}

/**
 * What `crashTest` found.
 *
 * @example
 * const { problems }: CrashReport = await crashTest({ agent, messages: ["Hello"] });
 */
export interface CrashReport {
  /** How many times the scenario was killed. */
  checkpoints: number;
  problems: CrashProblem[];
}

export interface CrashProblem {
  /** The save at which it was killed, counting from 1. 0 is the play that was not killed. */
  checkpoint: number;
  kind: "ran-twice" | "lost" | "check";
  message: string;
}
