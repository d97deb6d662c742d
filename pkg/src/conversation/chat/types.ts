import type { FinishReason } from "../../../generated/types.js";
import type { MillraceError } from "../../shim/error.js";
import type { FileOptions } from "../../shim/files/options.js";
import type { AnyMessage, Message, Rating } from "../../shim/message.js";
import type { Awaitable, ModelChoice } from "../../shim/run/options.js";
import type { Titles } from "../../shim/run/port.js";
import type { ChatState } from "../../shim/run/state.js";
import type { ThreadActions } from "../thread/backend.js";
import type { Agent, Attachments, Listener } from "../../shim/run/types.js";
import type { ChatStorage } from "../storage/types.js";

type ToolCall<Part> = { toolCallId: string } & (
  | (Part extends { type: `tool-${infer Name}`; state: "input-available"; input: infer Input }
      ? { toolName: Name; input: Input; dynamic?: false }
      : never)
  | { toolName: string; input: unknown; dynamic: true }
);

/** The output of the tool of that name, or `unknown` if the message type does not list it. */
type OutputOf<Part, Name extends string> = string extends Name
  ? unknown
  : OutputIn<Extract<Part, { type: `tool-${Name}`; state: "output-available" }>>;
type OutputIn<Part> = [Part] extends [never] ? unknown : Part[keyof Part & "output"];

export type WhenBusy = "queue" | "steer" | "interrupt" | "drop";

export interface ChatOptions<M extends AnyMessage = Message> extends FileOptions {
  agent: Agent;
  /** Scopes the stored threads: give each user their own. */
  id?: string;
  /** What the chat starts with, if nothing is stored. */
  messages?: readonly M[];
  /** Where threads are kept. Without it, they last as long as the chat. */
  storage?: ChatStorage;
  /** What `sendMessage` does during a run. Default `queue`. */
  whenBusy?: WhenBusy;
  /** Go on with an interrupted reply as soon as the chat has loaded. */
  resume?: boolean;
  /**
   * Messages that were queued when the page went away follow the reply once it is resumed or
   * answered, and go before a newer one. Otherwise they wait for `sendQueued`.
   */
  resumeQueue?: boolean;
  /** Have a model name each thread after its first reply. A failure is silent, and a rename wins. */
  titles?: Titles;
  onEvent?: Listener;
  onToolCall?(options: { toolCall: ToolCall<M["parts"][number]> }): unknown;
  onData?(part: Extract<M["parts"][number], { type: `data-${string}` }>): unknown;
  onError?(error: MillraceError): unknown;
  onFinish?(options: {
    message: M;
    messages: M[];
    isAbort: boolean;
    isDisconnect: boolean;
    isError: boolean;
    finishReason?: FinishReason;
  }): unknown;
  /** Whether to go on once nothing is pending. Without it, the chat does after the last answer. */
  sendAutomaticallyWhen?(options: { messages: M[] }): Awaitable<boolean>;
}

/** Added to the requests of one run. */
export interface RequestOptions {
  headers?: HeadersInit;
  body?: object;
  metadata?: unknown;
}

export type ChatInput<M extends AnyMessage = Message> =
  | string
  | ({ metadata?: M["metadata"]; messageId?: string } & (
      { text?: string; files?: Attachments } | { id?: string; role?: M["role"]; parts: M["parts"] }
    ));

/** A run that fails puts its error in the state. Only wrong arguments reject. */
export interface ChatActions<M extends AnyMessage = Message> extends ThreadActions {
  /**
   * Resolves when the message's own run has ended or paused, and that is saved.
   *
   * @example
   * await chat.sendMessage("Hello");
   * await chat.sendMessage({ text: "Summarise this", files: [new File(["…"], "notes.txt")] });
   */
  sendMessage(input?: ChatInput<M>, options?: RequestOptions): Promise<void>;
  stop(): Promise<void>;
  /** Answers again, keeping the earlier reply as a branch. */
  regenerate(options?: { messageId?: string } & RequestOptions): Promise<void>;
  /**
   * Replaces the visible messages. It stops a run, unless the last message keeps its parts.
   *
   * @example
   * chat.setMessages((messages) => messages.slice(0, -2));
   */
  setMessages(messages: readonly M[] | ((messages: M[]) => readonly M[])): void;
  /**
   * Goes on after a failure, a stop or a reload, asking again for the step that was cut off. With
   * `continue`, the text of that step stays, and the model goes on from it.
   *
   * @example
   * await chat.resumeStream({ continue: true });
   */
  resumeStream(options?: RequestOptions & { continue?: boolean }): Promise<void>;
  /** Keeps a rating in the reply's `metadata.millrace.rating`, and tells a handler. `null` removes it. */
  rateMessage(id: string, rating: Rating | null): Promise<void>;
  clearError(): void;
  /** Adds the next page of a server's threads, while `hasMoreThreads` is set. */
  loadMoreThreads(): Promise<void>;
  /**
   * Approves or denies a pending call. The chat goes on after the last answer.
   *
   * @example
   * const [call] = chat.getState().pending;
   * if (call?.kind === "approval") await chat.addToolApprovalResponse({ id: call.id, approved: true });
   */
  addToolApprovalResponse(response: {
    id: string;
    approved: boolean;
    reason?: string;
    /** Also approve this tool for the rest of the thread. */
    always?: boolean;
    /** Runs the call with this in place of the model's input, once it has been checked again. */
    input?: unknown;
    options?: RequestOptions;
  }): Promise<void>;
  /**
   * Gives a pending call its result. With `tool`, the output must have that tool's type.
   *
   * @example
   * const [call] = chat.getState().pending;
   * if (call) await chat.addToolOutput({ toolCallId: call.toolCallId, output: "Oslo" });
   */
  addToolOutput<Name extends string = string>(
    result: { tool?: Name; toolCallId: string; options?: RequestOptions } & (
      | { state?: "output-available"; output: OutputOf<M["parts"][number], Name> }
      | { state?: "output-error"; errorText: string }
    ),
  ): Promise<void>;
  /**
   * Sends a new version of a user message, keeping the earlier one as a branch.
   *
   * @example
   * await chat.editMessage(messageId, "Weather in Bergen?");
   */
  editMessage(id: string, input: ChatInput<M>, options?: RequestOptions): Promise<void>;
  /**
   * Shows the branch of this message or, given `index`, of that sibling of it.
   *
   * @example
   * const branch = chat.getState().branches[messageId];
   * if (branch && branch.index > 0) chat.switchBranch(messageId, branch.index - 1);
   */
  switchBranch(id: string, index?: number): void;
  /**
   * Ends a task that has not ended. The model is told with its next request.
   *
   * @example
   * for (const { id } of chat.getState().tasks) await chat.cancelTask(id);
   */
  cancelTask(id: string): Promise<void>;
  removeQueued(id: string): void;
  /** Sends that message, or the first, now, and releases a held queue. */
  sendQueued(id?: string): Promise<void>;
  /**
   * Has an agent with `goals` work on, from its next step, until this is met. `null` clears it.
   *
   * @example
   * await chat.setGoal("Every test passes");
   * await chat.sendMessage("Fix the build");
   */
  setGoal(text: string | null): Promise<void>;
  setMode(mode: string): Promise<void>;
  setModel(model: ModelChoice): Promise<void>;
}

/** These act on what has been said already, so their code loads with the first run. */
export type LaterActions = Pick<
  ChatActions,
  | "regenerate"
  | "editMessage"
  | "resumeStream"
  | "addToolApprovalResponse"
  | "addToolOutput"
  | "cancelTask"
  | "switchBranch"
  | "setGoal"
>;

export interface Chat<M extends AnyMessage = Message> extends ChatActions<M> {
  /** Always current, whatever the batching. */
  getState(): ChatState<M>;
  /**
   * Calls the listener at once, then at most once a frame while deltas flow. With `throttleMs`, a
   * page waits that long between those calls, unless another subscriber wants them sooner.
   *
   * @example
   * const unsubscribe = chat.subscribe(({ status, messages }) => console.log(status, messages));
   */
  subscribe(listener: (state: ChatState<M>) => void, options?: { throttleMs?: number }): () => void;
  /**
   * Adds an event listener, and returns its remover.
   *
   * @example
   * const remove = chat.listen((event) => console.log(event.type), { includeRaw: true });
   */
  listen(
    listener: Listener,
    options?: { includeRaw?: boolean; includeRequests?: boolean },
  ): () => void;
  /** Resolves when nothing is loading, running or being saved. It does not wait for tasks. */
  settled(): Promise<void>;
  /** Stops a local run, and lets go of everything. */
  dispose(): void;
}
