import type { Message } from "../message.js";
import type { Turn } from "../run/turn.js";
import type { ChatActions } from "./types.js";

export type ThreadActions = Pick<ChatActions, keyof ChatActions & `${string}Thread`>;

/** Ends a run that has not begun, with no event. Its action then waits for `retry`. */
export type Withdraw = (retry: Promise<void>) => void;

/** What a chat asks of the lazily loaded code that keeps its threads. */
export interface Keeper extends ThreadActions {
  /** Set while another tab runs the thread on show. */
  readonly elsewhere: { done: Promise<void>; stop(): void } | undefined;
  /** Makes this tab the thread's writer. `before` was on show until the run was asked for. */
  admit(turn: Turn, before: Message[], withdraw: Withdraw): Promise<void>;
  /** Resolves to whether what is on show is now stored. */
  save(): Promise<boolean>;
  close(): void;
}
