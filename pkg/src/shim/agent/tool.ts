import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Pending, Report } from "../../../generated/types.js";
import type { AnyMessage, Author, Message, Span, TypesOf } from "../message.js";
import type { Awaitable, JsonSchema, Schema } from "../run/options.js";
import type { Lineage, OutputRules, ActiveRun } from "../run/active-run.js";
import type { HelperMeter } from "../run/usage.js";

/** What the AI SDK's `jsonSchema()`, `zodSchema()` and `lazySchema()` return. */
export type ForeignSchema<Value = unknown> = Wrapped<Value> | (() => Wrapped<Value>);
type Wrapped<Value> = { _type: Value; readonly jsonSchema: object };

/**
 * What hooks and tools can add to the reply.
 *
 * @example
 * const hooks: Hooks = {
 *   beforeStep({ emit, addSource, setMetadata }) {
 *     emit?.("progress", { done: 3 }, { id: "upload" });
 *     addSource?.({ url: "https://example.com/refunds", title: "Refunds" });
 *     setMetadata?.({ ticket: 4711 });
 *   },
 * };
 */
export interface ReplyWriter<M extends AnyMessage = Message> {
  /**
   * Gives a `data` event and part. Set when the run has listeners or is streamed. A part with an
   * `id` replaces the reply's earlier one of that name and id. A `transient` event makes no part.
   */
  emit?: <Name extends keyof TypesOf<M>["data"] & string>(
    name: Name,
    data: TypesOf<M>["data"][Name],
    options?: { id?: string; transient?: boolean },
  ) => void;
  /** Adds a `source-url` part or, without a `url`, a `source-document`. */
  addSource?: (source: {
    url?: string;
    title?: string;
    filename?: string;
    mediaType?: string;
    /** The text that it supports. In `afterStep`, these are offsets into `result.text`. */
    span?: Span;
  }) => void;
  /** Sets these fields of the reply's `metadata`, and keeps the others. */
  setMetadata?: (fields: Record<string, unknown>) => void;
}

export interface CallContext {
  toolCallId: string;
  /** The conversation up to the step that made the call. Do not change it. */
  messages: Message[];
  /** Aborted when the run stops, or the tool's time is up. */
  signal: AbortSignal;
  /** `signal`, under the AI SDK's name. */
  abortSignal: AbortSignal;
}

export interface ToolContext<M extends AnyMessage = Message> extends CallContext, ReplyWriter<M> {
  /** Random, and the same if this call is ever made again. */
  idempotencyKey: string;
  /** Behind a handler, who approved the call. */
  approvedBy?: Author;
  /**
   * Says that the result comes later, from `thread.answer` or, in a page's own loop, from
   * `addToolOutput`. What the tool then returns is ignored.
   *
   * @example
   * const render = tool({
   *   inputSchema: z.object({ url: z.string() }),
   *   async execute({ url }, { toolCallId, defer }) {
   *     await fetch("/jobs", { method: "POST", body: JSON.stringify({ url, toolCallId }) });
   *     return defer();
   *   },
   * });
   */
  defer(this: void): never;
  /** Writes to the call's terminal in `state.shell`. */
  shell(text: string, stream?: "stdout" | "stderr"): void;
}

export interface Tool<Input = unknown, Output = unknown> {
  description?: string;
  inputSchema: Schema<Input>;
  /** What the model is told, for a Standard Schema that cannot describe itself. */
  jsonSchema?: JsonSchema;
  /** Gives the output its type, also for a tool with no `execute`. Nothing is checked against it. */
  outputSchema?: Schema<Output>;
  /** The model has begun a call. */
  onInputStart?(context: CallContext): unknown;
  /** The model has written more of the input's JSON. */
  onInputDelta?(context: CallContext & { inputTextDelta: string }): unknown;
  /** The input is whole and valid. An approval and `execute` wait for this. */
  onInputAvailable?(context: CallContext & { input: Input }): unknown;
  /**
   * Without it, a call pauses the run until the app supplies the output. A generator's values are
   * progress, and the last of them, or what it returns, is the output.
   */
  execute?(input: Input, context: ToolContext): Awaitable<Output> | AsyncIterable<Output>;
  needsApproval?:
    boolean | { check(input: Input, context: CallContext): Awaitable<boolean> }["check"];
  /** `false` keeps the person from correcting the input as they approve it. */
  editable?: boolean;
  /** The role that must approve its calls: all, or those that `needsApproval` picks. They wait as tasks. */
  approver?: string;
  /** Runs as a task, while the conversation goes on. */
  background?: boolean;
  /** Never runs beside another call. */
  sequential?: boolean;
  /** Safe to run again after an interruption. */
  idempotent?: boolean;
  /** It is called again and again until its result changes, so that is no sign of a stuck model. */
  polls?: boolean;
  /** Also for a deferred call, from when the tool began. */
  timeoutMs?: number;
  /** What the model reads, if that is not the whole output. */
  toModelOutput?(output: Output): Awaitable<ModelOutput>;
  /** Behind a handler, what the page gets of the output and of progress. The model's share is unchanged. */
  toPageOutput?(output: Output): unknown;
}

export type ModelOutput = string | { text?: string; files?: { mediaType: string; url: string }[] };

type Callbacks = "onInputStart" | "onInputDelta" | "onInputAvailable";

/**
 * A tool made with the AI SDK's `tool()`. Its functions have no signatures here, so that those of a
 * tool that is written in place still get their parameters' types from `Tool`.
 */
type ForeignTool<Input = unknown, Output = unknown> = {
  [Name in Callbacks | "execute" | "toModelOutput"]?: CallableFunction;
} & {
  description?: string | CallableFunction;
  inputSchema: StandardSchemaV1<unknown, Input> | ForeignSchema<Input> | ZodCore<Input>;
  outputSchema?: StandardSchemaV1<unknown, Output> | ForeignSchema<Output> | ZodCore<Output>;
  needsApproval?: boolean | CallableFunction;
};

/** The AI SDK's types allow Zod's base type, which does not always declare `~standard`. */
type ZodCore<Value> = { _zod: { output: Value } };

/** The AI SDK's tool, with any of our own settings added. */
type AdaptedTool<Input, Output> = Omit<ForeignTool<Input, Output>, "execute" | "toModelOutput"> &
  Pick<
    Tool<Input, Output>,
    | "jsonSchema"
    | "approver"
    | "background"
    | "sequential"
    | "idempotent"
    | "timeoutMs"
    | "toPageOutput"
    | "editable"
    | "polls"
  > & {
    execute?: (input: Input, context: never) => Awaitable<Output> | AsyncIterable<Output>;
    toModelOutput?: (output: Output) => Awaitable<ModelOutput>;
  };

export type ToolSet = Record<string, Tool | ForeignTool>;

/** The third parameter of `Message`, for these tools. */
export type InferTools<Tools extends ToolSet> = {
  [Name in keyof Tools]: Tools[Name] extends Tool<infer Input, infer Output>
    ? { input: Input; output: Output }
    : Tools[Name] extends ForeignTool<infer Input, infer Output>
      ? { input: Input; output: [Output] extends [never] ? unknown : Output }
      : never;
};

/**
 * Defines a tool, inferring its types from its Standard Schemas and from `execute`.
 *
 * @example
 * const weather = tool({
 *   description: "The weather in a city",
 *   inputSchema: z.object({ city: z.string() }),
 *   execute: async ({ city }) => (await fetch(`/weather/${encodeURIComponent(city)}`)).json(),
 * });
 */
export function tool<Input = Record<string, unknown>, Output = unknown>(
  definition: Tool<Input, Output>,
): Tool<Input, Output>;
/**
 * Adds our own settings to a tool of the AI SDK's.
 *
 * @example
 * const search = tool({ ...aiSdkTool, toModelOutput: (hits) => hits.join("\n") });
 */
export function tool<Input, Output>(definition: AdaptedTool<Input, Output>): Tool<Input, Output>;
/**
 * The same for one that keeps its own `toModelOutput`.
 *
 * @example
 * const search = tool({ ...aiSdkTool, timeoutMs: 5000 });
 */
export function tool<Input, Output>(
  definition: Omit<AdaptedTool<Input, Output>, "toModelOutput"> &
    Pick<ForeignTool, "toModelOutput">,
): Tool<Input, Output>;
export function tool(definition: object): object {
  return definition;
}

export const INTERNALS: unique symbol = Symbol.for("millrace.tool");

/** Marks a tool that keeps its checkpoints in its call, and goes on from them when it is run again. */
export const RESUMABLE: unique symbol = Symbol.for("millrace.resumable");

/** What the built-in tools find in their context, under `INTERNALS`. */
export interface ToolInternals {
  activeRun: ActiveRun;
  lineage: Lineage;
  meter: HelperMeter;
  /** Set if a sub-agent's text must pass output guardrails. */
  guard: OutputGuard | undefined;
  report(report: Report): void;
  /** Makes the call wait instead of finishing. */
  pause(pending: Pending[]): void;
  /** Ends the call with an unknown outcome, whatever the tool then returns. */
  interrupt(text: string): void;
  timeoutMs: number | undefined;
}

export interface OutputGuard {
  /** The run's own guardrails, and those of the leads above it. */
  rules: OutputRules;
  /** Gives the text as the guardrails leave it, or nothing if one of them blocks it. */
  check(text: string, source: "subagent" | "reasoning"): Promise<string | undefined>;
}

export function internalsOf(context: ToolContext): ToolInternals {
  return (context as ToolContext & { [INTERNALS]: ToolInternals })[INTERNALS];
}
