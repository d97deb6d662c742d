import type { CoreEvent } from "../../../generated/types.js";
import type { FileOptions } from "../files/options.js";
import type { AnyMessage, FilePart, Notice } from "../message.js";
import type { Result } from "../result.js";
import type { ModelLoading } from "./models.js";
import type { ModelChoice, OutputOptions } from "./options.js";

/** What was sent to a server, without credentials, and how it answered. Made only on request. */
export type RequestEvent =
  | { type: "request"; requestId: string; method: string; url: string; body?: string }
  | { type: "response"; requestId: string; status: number };

export type RequestListener = (event: RequestEvent) => void;

/** An event before it is numbered. */
export type BareEvent =
  | Exclude<CoreEvent, { type: "run.start" | "run.done" | "subagent.event" | "goal.updated" }>
  | { type: "run.start"; messageId: string; threadId?: string }
  | { type: "run.done"; result: Result }
  | { type: "subagent.event"; toolCallId: string; event: AgentEvent }
  | RequestEvent
  | { type: "queue.updated"; count: number }
  | { type: "mode.changed"; mode: string }
  | { type: "model.changed"; model: string }
  | ({ type: "model.loading" } & ModelLoading)
  | ({ type: "notice" } & Notice)
  | { type: "goal.updated"; goal: unknown; goalId?: string }
  | { type: "state.changed"; state: unknown }
  | {
      type: `thread.${string}` | `workspace.${string}` | `memory.${string}`;
      [field: string]: unknown;
    };

/** Plain JSON. Expect new types. */
export type AgentEvent = BareEvent & { seq: number; runId?: string };

export type Listener = (event: AgentEvent) => unknown;

/** Whether a listener gets this event. Frames and requests are only for one that asked. */
export function isWanted(
  { type }: AgentEvent,
  { includeRaw, includeRequests }: Pick<RunOptions, "includeRaw" | "includeRequests"> = {},
): boolean {
  if (type === "raw") return !!includeRaw;
  return (type !== "request" && type !== "response") || !!includeRequests;
}

export type Attachments = ArrayLike<Blob | (Omit<FilePart, "type"> & { type?: "file" })>;

export type UserInput = string | { text?: string; files?: Attachments };

/** The answer to a pending call. */
export type Reply = { toolCallId: string } & (
  | { approved: boolean; reason?: string; always?: boolean; input?: unknown }
  | { output: unknown }
  | { errorText: string }
);

export interface RunOptions<Output = unknown> extends FileOptions {
  /** The history. It is never changed. */
  messages?: readonly AnyMessage[];
  signal?: AbortSignal;
  /** Also emit a `raw` event for each frame. */
  includeRaw?: boolean;
  /** Also emit `request` and `response` for each HTTP request. */
  includeRequests?: boolean;
  model?: ModelChoice;
  mode?: string;
  output?: OutputOptions<Output>;
  onEvent?: Listener;
}

export interface Run<Output = unknown> extends AsyncIterable<AgentEvent> {
  /** Rejects only if the run fails. It does not wait for the events to be read. */
  result: Promise<Result<Output>>;
  abort(): void;
  /**
   * Adds a message at the next step. Resolves to `false` if it came too late, or was blocked.
   *
   * @example
   * const run = agent.stream("Plan a week in Portugal");
   * await run.steer("Leave out Lisbon");
   */
  steer(input: UserInput): Promise<boolean>;
}

export interface Agent<DefaultOutput = unknown> {
  /**
   * Starts a run at once.
   *
   * @example
   * for await (const event of agent.stream("Hello")) {
   *   if (event.type === "text.delta") console.log(event.text);
   * }
   */
  stream<Output = DefaultOutput>(input: UserInput, options?: RunOptions<Output>): Run<Output>;
  /**
   * Runs to the end, keeping no events.
   *
   * @example
   * const first = await agent.send("Weather in Oslo?");
   * const second = await agent.send("And in Bergen?", { messages: first.messages });
   */
  send<Output = DefaultOutput>(
    input: UserInput,
    options?: RunOptions<Output> & { streamModelCalls?: boolean },
  ): Promise<Result<Output>>;
  /**
   * Goes on from a pause or an interruption.
   *
   * @example
   * const { messages, pending } = await agent.send("Refund order 17");
   * const replies = pending.map(({ toolCallId }) => ({ toolCallId, approved: true }));
   * const { text } = await agent.resume(messages, { replies }).result;
   */
  resume<Output = DefaultOutput>(
    messages: readonly AnyMessage[],
    options?: Omit<RunOptions<Output>, "messages"> & { replies?: readonly Reply[] },
  ): Run<Output>;
}
