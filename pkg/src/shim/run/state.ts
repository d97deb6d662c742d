import type { Failure, Todo, Usage } from "../../../generated/types.js";
import type {
  AnyMessage,
  Goal,
  Message,
  Notice,
  PendingCall,
  Shell,
  Subagent,
} from "../message.js";
import type { ModelLoading } from "./models.js";
import type { RunFailure, Task } from "./task.js";

/** Immutable plain JSON. What did not change keeps its identity. */
export interface ChatState<M extends AnyMessage = Message> {
  id: string;
  status: "ready" | "submitted" | "streaming" | "error";
  error?: Failure & Pick<RunFailure, "retryAt">;
  /** Storage or a backend is still being read. */
  loading: boolean;
  /** Of a backend's standing stream; `idle` where there is none. */
  connection: "idle" | "connecting" | "open" | "reconnecting" | "closed";
  storageError?: Failure;
  abilities: Abilities;

  /** The visible branch. */
  messages: M[];
  /** By id, each visible message's place among its siblings. */
  branches: Record<string, { index: number; count: number }>;
  pending: PendingCall<M>[];
  /** The calls of the visible branch whose results come later, oldest first. */
  tasks: Task[];
  /** Messages that wait for their turn. */
  queue: M[];
  /** What the user has done on a server's thread that the server has not confirmed, oldest first. */
  unsent: Unsent<M>[];

  /** Summed over the visible messages and their tasks. */
  usage: Usage;
  /** What the conversation takes of the model's context window. */
  context: { tokens?: number; window?: number };
  todos: Todo[];
  goal?: Goal;
  memory?: Memory;
  workspace?: Workspace;
  notices: Notice[];
  appState?: unknown;

  /** By `toolCallId`. */
  shell: Record<string, Shell>;
  /** By `toolCallId`. */
  subagents: Record<string, Subagent>;
  /** By kind of sub-agent, or `default`: the model that a backend has chosen for it. */
  subagentModels?: Record<string, string>;

  threadId?: string;
  /** Newest first. */
  threads: Thread[];
  /** A server has older threads, which `loadMoreThreads` adds. */
  hasMoreThreads?: boolean;
  /** `false` while a person has taken over the server's thread, and no model is asked. */
  autoReply?: false;
  /** The server lets this user read its threads, and refuses every change. */
  readOnly?: true;
  /** The role that the server gives whoever uses this page, who may answer calls with that `approver`. */
  role?: string;
  mode?: string;
  modes: { id: string; name?: string; description?: string }[];
  model?: string;
  /** Set while a run waits for a model in the page to load. */
  modelLoading?: ModelLoading;
  /** The models that a handler lets the page choose, if it lists them. */
  models?: string[];
}

/** Something that waits in the page's outbox. It is sent by itself, unless it has a `refusal`. */
export interface Unsent<M extends AnyMessage = Message> {
  id: string;
  type: "message" | "answer" | "stop" | "rename" | "change";
  message?: M;
  /** Why the server would not take the message, which stays in `queue` until it is sent or removed. */
  refusal?: Failure;
}

/** Which actions work on this agent. One that does not is refused with code `unsupported`. */
export interface Abilities {
  edit: boolean;
  regenerate: boolean;
  /** `resumeStream` goes on with a reply that failed or was stopped. */
  retry: boolean;
  steer: boolean;
  /** `removeQueued` and `sendQueued`. */
  changeQueue: boolean;
  files: boolean;
  filesWhileBusy: boolean;
  /** An approval can cover its tool's later calls. Where it cannot, it covers the one call. */
  always: boolean;
  import: boolean;
  export: boolean;
  setMode: boolean;
  setModel: boolean;
}

export function abilitiesWithout(lacking: readonly (keyof Abilities)[] = []): Abilities {
  const names =
    "edit regenerate retry steer changeQueue files filesWhileBusy always import export setMode setModel";
  const has = (name: string): boolean => !lacking.includes(name as keyof Abilities);
  return Object.fromEntries(
    names.split(" ").map((name) => [name, has(name)]),
  ) as object as Abilities;
}

export type { Goal };

export interface Memory {
  status: "idle" | "observing" | "reflecting" | "buffering" | "failed";
  /** How full each window is. At its threshold, messages are observed and observations condensed. */
  messages?: { tokens: number; threshold: number };
  observations?: { tokens: number; threshold: number };
  /** The latest observations. */
  text?: string;
  /** Observations made ahead of time, and not yet in use. */
  bufferedTokens?: number;
  /** How often buffered observations were put to use. */
  activations?: number;
  error?: string;
  models?: { observer?: string; reflector?: string };
}

export interface Workspace {
  status: "pending" | "initializing" | "ready" | "paused" | "error" | "destroying" | "destroyed";
  id?: string;
  name?: string;
  error?: string;
  modifiedFiles?: string[];
}

export interface Thread {
  id: string;
  title?: string;
  /** Milliseconds since 1970. */
  updatedAt?: number;
  /** Set once a backend has handed the thread to someone else. */
  ownerId?: string;
}

export function emptyState(id: string): ChatState {
  return {
    id,
    status: "ready",
    loading: false,
    connection: "idle",
    abilities: abilitiesWithout(),
    messages: [],
    branches: {},
    pending: [],
    tasks: [],
    queue: [],
    unsent: [],
    usage: {},
    context: {},
    todos: [],
    notices: [],
    shell: {},
    subagents: {},
    threads: [],
    modes: [],
  };
}
