import type { FileOptions, FileType, FileVerdict } from "../../shim/files/options.js";
import type { Message, MessageNotes } from "../../shim/message.js";
import type { ThreadBackend } from "../thread/backend.js";

export const INTERNALS: unique symbol = Symbol.for("millrace.chat");

/** What the element needs of a chat, and apps are not offered. */
export interface ChatInternals {
  fileOptions: FileOptions;
  /** Whether the chosen model would be shown such a file. */
  checkFile(type: FileType): Promise<FileVerdict> | undefined;
  /** Tells this chat's stored threads from every other's. It is `undefined` if a reload loses them. */
  storageName: string | undefined;
  /** With the user, where each has their own. It is `undefined` until our handler has confirmed one. */
  readonly storageScope: string | undefined;
  /** The id of the user's message that the current run sends, if it sends one. */
  sentId(): string | undefined;
  /** Adds notes to a message, without disturbing a run. */
  note(id: string, notes: MessageNotes): void;
  /** A message of the open thread, in any branch. */
  message(id: string): Message | undefined;
  backend(): ThreadBackend | undefined;
  /** Whether another tab is running the thread. */
  isFollowing(): boolean;
}

/** An app's own stand-in for a chat has none. */
export function internalsOf(chat: object): ChatInternals | undefined {
  return (chat as { [INTERNALS]?: ChatInternals })[INTERNALS];
}
