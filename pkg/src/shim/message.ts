import type {
  CloseReason,
  Compaction,
  ContentPart,
  FinishReason,
  IncompleteReason,
  JsonObject,
  MessageStatus,
  NoticeCode,
  Pending,
  ProviderMetadata,
  RunStatus,
  Todo,
  Usage,
} from "../../generated/types.js";

export type DataTypes = Record<string, unknown>;
export type ToolTypes = Record<string, { input: unknown; output: unknown }>;

/** The AI SDK's `UIMessage`, with a status. */
export interface Message<
  Metadata = unknown,
  Data extends DataTypes = DataTypes,
  Tools extends ToolTypes = ToolTypes,
> {
  id: string;
  role: "system" | "user" | "assistant";
  /** Absent on a message that came from elsewhere. */
  status?: MessageStatus;
  metadata?: unknown extends Metadata ? unknown : Metadata & { millrace?: MessageNotes };
  parts: MessagePart<Data, Tools>[];
}

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- a bound that every Message meets
export type AnyMessage = Message<any, any, any>;

export type MessagePart<Data extends DataTypes = DataTypes, Tools extends ToolTypes = ToolTypes> =
  | ContentPart
  | ToolPart<Tools>
  | DataPart<Data>
  | { type: "reasoning-file"; mediaType: string; url: string; providerMetadata?: ProviderMetadata }
  | { type: "steering-message"; id: string; parts: (TextPart | FilePart)[] };

/** The data parts and the tools of the app's message type, by name. */
export type TypesOf<M extends AnyMessage> =
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- whatever its metadata is
  M extends Message<any, infer Data, infer Tools> ? { data: Data; tools: Tools } : never;

type PendingOf<Tools extends ToolTypes> = {
  [Name in keyof Tools & string]: Omit<Pending, "toolName" | "input"> & {
    toolName: Name;
    input: Tools[Name]["input"];
  };
}[keyof Tools & string];

/** A call that waits. Given the app's message type, its `toolName` tells the type of its `input`. */
export type PendingCall<M extends AnyMessage = Message> = (string extends keyof TypesOf<M>["tools"]
  ? Pending
  : PendingOf<TypesOf<M>["tools"]>) & {
  /** The task that waits for it. The conversation does not. */
  taskId?: string;
};

export type TextPart = Extract<ContentPart, { type: "text" }>;
export type FilePart = Extract<ContentPart, { type: "file" }>;

export type DataPart<Data extends DataTypes = DataTypes> = {
  [Name in keyof Data & string]: { type: `data-${Name}`; id?: string; data: Data[Name] };
}[keyof Data & string];

export type ToolPart<Tools extends ToolTypes = ToolTypes> =
  | {
      [Name in keyof Tools & string]: { type: `tool-${Name}` } & Invocation<
        Tools[Name]["input"],
        Tools[Name]["output"]
      >;
    }[keyof Tools & string]
  | ({ type: "dynamic-tool"; toolName: string } & Invocation<unknown, unknown>);

type DeepPartial<Value> = Value extends object
  ? { [Key in keyof Value]?: DeepPartial<Value[Key]> }
  : Value;

type Approval<Answer> = { id: string; reason?: string; signature?: string } & Answer;
type Unsettled = { output?: never; errorText?: never };

type Invocation<Input, Output> = {
  toolCallId: string;
  title?: string;
  providerExecuted?: boolean;
  toolMetadata?: JsonObject;
  callProviderMetadata?: ProviderMetadata;
} & (
  | ({ state: "input-streaming"; input?: DeepPartial<Input>; approval?: never } & Unsettled)
  | ({ state: "input-available"; input: Input; approval?: never } & Unsettled)
  | ({
      state: "approval-requested";
      input: Input;
      approval: Approval<{ approved?: never; reason?: never }>;
    } & Unsettled)
  | ({
      state: "approval-responded";
      input: Input;
      approval: Approval<{ approved: boolean }>;
    } & Unsettled)
  | ({ state: "output-denied"; input: Input; approval: Approval<{ approved: false }> } & Unsettled)
  | {
      state: "output-available";
      input: Input;
      output: Output;
      /** Progress, which the result will replace. */
      preliminary?: boolean;
      errorText?: never;
      approval?: Approval<{ approved: true }>;
    }
  | {
      state: "output-error";
      input: Input | undefined;
      rawInput?: unknown;
      output?: never;
      errorText: string;
      approval?: Approval<{ approved: true }>;
    }
);

/**
 * A stretch of a step's text, which is its text parts joined with nothing between them. The offsets
 * are those of `String.slice`. A source has its own in `providerMetadata.millrace.spans`.
 */
export interface Span {
  start: number;
  end: number;
}

export type Rating = "up" | "down";

/** `providerMetadata.millrace.leftOut`, on a file that the model was not shown. */
export type LeftOut = {
  cause:
    | "empty"
    | "encoding"
    | "damaged"
    | "unreadable"
    | "too-large"
    | "too-many"
    | "unprepared"
    | "unsupported"
    | "no-files"
    | "refused"
    | "too-long"
    | "unreachable"
    | "password"
    | "no-text"
    | "as-text";
  /** The file's name, the cause and the remedy, in English. */
  text: string;
  /** The limit that it is over, in megabytes or files. */
  limit?: number;
  /** The words of what failed, such as `prepareFile`. The model never reads them. */
  details?: string;
  /** The model that could not take it. Another is offered it again. */
  model?: string;
};

/** Something that the person should know. */
export interface Notice {
  text: string;
  level?: "info" | "warning" | "error";
  /** Set on one that the loop itself has for the person. */
  code?: NoticeCode;
  file?: FileNotice;
}

/** The file that a notice is about. `index` counts the files of its message. */
export interface FileNotice {
  name: string;
  /** The last two leave no mark on the file. */
  cause: LeftOut["cause"] | "text-only" | "crowded";
  messageId: string;
  index: number;
}

export interface Goal {
  objective: string;
  status: "active" | "paused" | "done";
  iteration: number;
  maxRuns?: number;
  /** A verdict is on its way. */
  judging: boolean;
  passed: boolean;
  /** Oldest first. */
  verdicts: { iteration: number; passed: boolean; reason?: string }[];
}

/** `metadata.millrace`. */
export interface MessageNotes {
  /** Why the message is `incomplete`. */
  reason?: IncompleteReason;
  finishReason?: FinishReason;
  usage?: Usage;
  model?: string;
  mode?: string;
  contextTokens?: number;
  todos?: Todo[];
  /** How the goal with this id stood after this reply. */
  goal?: Goal;
  goalId?: string;
  compaction?: Compaction & { signature?: string };
  /** The last step was cut off, and going on means asking for it again. */
  midStep?: boolean;
  /** A backend was running its calls, so any that has no result may have started. */
  backendRunning?: boolean;
  /** The server found it too large, so it is left out of later requests. */
  refused?: boolean;
  /** In a backend's transcript as a sub-agent: each id that was made here, with the backend's own. */
  aliases?: [shown: string, original: string][];
  /** The backend's name for the conversation. */
  sessionId?: string;
  /** As given by `rateMessage`. */
  rating?: Rating;
  /** When it was sent or finished, in milliseconds since 1970. Kept only where times are shown. */
  createdAt?: number;
  /** Who wrote it in a server's thread, as `authorize` or server code said. */
  author?: Author;
  /** A person or server code wrote it on the assistant's side. */
  appended?: boolean;
  /** Only the model reads it. No page is ever sent such a message. */
  hidden?: boolean;
  /** `resumeStream({continue: true})` wrote this message, for another library's backend. */
  asksToContinue?: boolean;
  /** By `toolCallId`, what the views of MCP tools have kept. */
  views?: Record<string, ViewNotes>;
}

/** Who is acting on a user's threads. */
export interface Author {
  id: string;
  name?: string;
  role?: string;
}

export interface ViewNotes {
  /** The view gets this back when it is drawn again. */
  state?: object;
  /** The model reads this with the call's result. */
  context?: string;
  /** The server's tools that the user has said this view may always call. */
  allowed?: string[];
}

/** What an approval is asked under. It also holds digests, which only the core reads. */
export interface Terms {
  /** The schema of the input, while the person may correct that. */
  schema?: Record<string, unknown>;
  isPlan?: boolean;
  /** How often it has been asked. */
  round?: number;
  /** Why it is asked again: its tool has changed, or a correction was refused or rewritten. */
  cause?: "changed" | "invalid" | "rewritten";
  /** What was wrong with the correction. */
  problem?: string;
}

/** `toolMetadata.millrace`. */
export interface ToolNotes {
  idempotencyKey?: string;
  started?: boolean;
  interrupted?: boolean;
  /** Why the call has a result that its tool did not give. */
  closed?: CloseReason;
  /** What it wrote to its terminal. */
  shell?: Shell;
  /** The call is a question that waits for its answer. */
  asked?: boolean;
  /** It was approved first. A question's state has no `approval`. */
  wasApproved?: boolean;
  /** The answer is in, and no run has taken it up yet. */
  replied?: boolean;
  /** A guardrail denied the call, and no person. */
  blocked?: boolean;
  /** Who answered it in a server's thread, and when, in milliseconds since 1970. */
  author?: Author;
  answeredAt?: number;
  terms?: Terms;
  /** The input as the person changed it when they approved, until a run has checked it. */
  correction?: unknown;
  /** The call's input is the person's correction. */
  corrected?: boolean;
  /** The role that must approve it. */
  approver?: string;
  /** Its tool has called `defer()`. */
  deferred?: Pending["deferred"];
  /** What has come for a task's deferred call, until a run has made it the call's result. */
  later?: { output: unknown } | { errorText: string } | { interrupted: string };
  /** It has left its reply as a task, or is about to. */
  task?: boolean;
  /** Its sub-agent's `messages` are a checkpoint, from which it can safely go on. */
  resumable?: boolean;
  /** The approval covers this tool from here on. */
  always?: boolean;
  /** A handler keeps one that `isPrivate` from the page. */
  modelOutput?: {
    text: string;
    files?: { mediaType: string; url: string }[];
    isPrivate?: boolean;
    /** The mode that an approved plan leads to. */
    nextMode?: string;
  };
  /** For each of those files, why the model is no longer shown it. */
  leftOut?: (LeftOut | null)[];
  /** A sub-agent's transcript, and what is shown of it. */
  messages?: Message[];
  subagent?: Subagent;
  /** What a backend said when it parked the call. */
  suspension?: { id?: string; payload?: unknown; schema?: unknown };
  /** By which a handler knows its own work. */
  signature?: string;
}

export function isToolPart(part: MessagePart): part is ToolPart {
  return part.type.startsWith("tool-") || part.type === "dynamic-tool";
}

export function toolNameOf(part: ToolPart): string {
  return part.type === "dynamic-tool" ? part.toolName : part.type.slice("tool-".length);
}

export function textOf({ parts }: { parts: MessagePart[] }): string {
  return parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
}

/** Metadata may be any JSON, and spreading a string would make a field of each character. */
export function fieldsOf<Fields extends object>(value: Fields | undefined): Partial<Fields> {
  return typeof value === "object" && value !== null && !Array.isArray(value) ? value : {};
}

export function notesOf(message: Message | undefined): MessageNotes {
  return fieldsOf((message?.metadata as { millrace?: MessageNotes } | undefined)?.millrace);
}

export function toolNotesOf(part: ToolPart): ToolNotes {
  return fieldsOf(part.toolMetadata?.millrace as ToolNotes | undefined);
}

export function withNotes(message: Message, notes: MessageNotes): Message {
  const millrace = { ...notesOf(message), ...notes };
  return { ...message, metadata: { ...fieldsOf(message.metadata as object), millrace } };
}

export function withToolNotes(part: ToolPart, notes: ToolNotes): ToolPart {
  const millrace = { ...toolNotesOf(part), ...notes } as JsonObject;
  return { ...part, toolMetadata: { ...fieldsOf(part.toolMetadata), millrace } };
}

/** Keeps the message's identity if no part changes. */
export function mapToolParts(message: Message, change: (part: ToolPart) => ToolPart): Message {
  const parts = message.parts.map((part) => (isToolPart(part) ? change(part) : part));
  return parts.every((part, index) => part === message.parts[index])
    ? message
    : { ...message, parts };
}

/** Every call in the messages, those of sub-agents included. */
export function allToolParts(messages: readonly Message[]): ToolPart[] {
  const found: ToolPart[] = [];
  for (const { parts } of messages) {
    for (const part of parts) {
      if (!isToolPart(part)) continue;
      found.push(part);
      const transcript = toolNotesOf(part).messages;
      if (transcript) found.push(...allToolParts(transcript));
    }
  }
  return found;
}

export interface Shell {
  chunks: { stream: "stdout" | "stderr"; text: string }[];
  /** The start was dropped. */
  truncated?: boolean;
  exitCode?: number;
}

export interface Subagent {
  toolName: string;
  task: string;
  status: "running" | RunStatus;
  text: string;
  model?: string;
  tools: {
    toolCallId: string;
    toolName: string;
    state: ToolPart["state"];
    input?: unknown;
    output?: unknown;
    errorText?: string;
  }[];
}
