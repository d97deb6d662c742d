import type { FileOptions, FileType, FileVerdict } from "../../shim/files/options.js";
import type { Message, MessageNotes } from "../../shim/message.js";
import type { ThreadBackend } from "../thread/backend.js";
import { nodeOf } from "../thread/tree.js";
import type { Runtime } from "./runtime.js";

/** Under this key, a chat has its runtime. */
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

const known = /* @__PURE__ */ new WeakMap<Runtime, ChatInternals>();

/** An app's own stand-in for a chat has none. */
export function internalsOf(chat: object): ChatInternals | undefined {
  const runtime = (chat as { [INTERNALS]?: Runtime })[INTERNALS];
  if (runtime && !known.has(runtime)) known.set(runtime, createInternals(runtime));
  return runtime && known.get(runtime);
}

function createInternals(runtime: Runtime): ChatInternals {
  const { options, port } = runtime;
  const { id = "default", storage } = options;
  const isKept = port.openThreads ?? (storage && !storage.isTransient);
  const storageName = isKept ? `${storage?.tabs?.name ?? ""}/${id}` : undefined;

  function message(messageId: string): Message | undefined {
    // Reading brings the thread up to date with the run.
    runtime.read();
    return nodeOf(runtime.state.thread.tree, messageId)?.message;
  }

  return {
    fileOptions: options,
    checkFile: (type) => port.checkFile?.(type, runtime.state.thread.selection),
    storageName,
    get storageScope() {
      const user = runtime.backend?.user;
      if (user) return storageName && `${storageName}/${user}`;
      return runtime.isPerUser ? undefined : storageName;
    },
    sentId: () => runtime.activeRun?.request.draft?.message.id,
    note(messageId, notes) {
      if (message(messageId)) runtime.change({ op: "note", messageId, notes });
    },
    message,
    backend: () => runtime.backend,
    isFollowing: () => runtime.state.phase.name === "following",
  };
}
