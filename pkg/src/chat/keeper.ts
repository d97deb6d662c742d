import type { Message } from "../message.js";
import { randomId } from "../random.js";
import type { Turn } from "../run/turn.js";
import type { Reply } from "../run/types.js";
import type { ChatActions, RequestOptions } from "./types.js";

export type ThreadActions = Pick<ChatActions, keyof ChatActions & `${string}Thread`>;

/** A backend knows a chat's first thread by the chat's own id, if it was given one. */
export function firstThreadId(chatId: string): string {
  return chatId && chatId !== "default" ? chatId : randomId();
}

/** Ends a run that has not begun, with no event. Its action then waits for `retry`. */
export type Withdraw = (retry: Promise<void>) => void;

/** Another tab's run. What waits for its end is dropped if the chat leaves the thread first. */
export interface Elsewhere {
  done: Promise<void>;
  after(action: () => unknown): Promise<void>;
  /** Asks for the run to end, and then acts. */
  stop(action: () => unknown): Promise<void>;
  /** Answers a call, if the run leaves it pending. */
  reply(reply: Reply, options?: RequestOptions): Promise<void>;
}

/** What a chat asks of the lazily loaded code that keeps its threads. */
export interface Keeper extends ThreadActions {
  /** Set while another tab runs the thread on show. */
  readonly elsewhere: Elsewhere | undefined;
  /** Makes this tab the thread's writer. `before` was on show until the run was asked for. */
  admit(turn: Turn, before: Message[], withdraw: Withdraw): Promise<void>;
  /** Resolves to whether what is on show is now stored. */
  save(): Promise<boolean>;
  close(): void;
}
