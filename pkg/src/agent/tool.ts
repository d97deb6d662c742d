import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Pending, Report } from "../../generated/types.js";
import type { Lineage, Turn } from "../run/turn.js";
import type { Awaitable } from "./options.js";

export type JsonSchema = { readonly [keyword: string]: unknown; "~standard"?: never };

/** A Standard Schema, such as Zod's, or plain JSON Schema. */
export type Schema<Value = unknown> = StandardSchemaV1<unknown, Value> | JsonSchema;

/**
 * What hooks and tools can add to the reply.
 *
 * @example
 * emit?.("progress", { done: 3 }, { id: "upload" });
 * addSource?.({ url: "https://example.com/refunds", title: "Refunds" });
 * setMetadata?.({ ticket: 4711 });
 */
export interface ReplyWriter {
  /**
   * Gives a `data` event and part. Set when the run has listeners or is streamed. A part with an
   * `id` replaces the reply's earlier one of that name and id. A `transient` event makes no part.
   */
  emit?: (name: string, data: unknown, options?: { id?: string; transient?: boolean }) => void;
  /** Adds a `source-url` part or, without a `url`, a `source-document`. */
  addSource?: (source: {
    url?: string;
    title?: string;
    filename?: string;
    mediaType?: string;
  }) => void;
  /** Sets these fields of the reply's `metadata`, and keeps the others. */
  setMetadata?: (fields: Record<string, unknown>) => void;
}

export interface ToolContext extends ReplyWriter {
  toolCallId: string;
  /** Aborted when the run stops, or the tool's time is up. */
  signal: AbortSignal;
  /** Random, and the same if this call is ever made again. */
  idempotencyKey: string;
  /** Writes to the call's terminal in `state.shell`. */
  shell(text: string, stream?: "stdout" | "stderr"): void;
}

export interface Tool<Input = unknown, Output = unknown> {
  description?: string;
  inputSchema: Schema<Input>;
  /** What the model is told, for a Standard Schema that cannot describe itself. */
  jsonSchema?: JsonSchema;
  /**
   * Without it, a call pauses the run until the app supplies the output. A generator's values are
   * progress, and the last of them, or what it returns, is the output.
   */
  execute?(input: Input, context: ToolContext): Awaitable<Output> | AsyncIterable<Output>;
  needsApproval?: boolean | { check(input: Input): Awaitable<boolean> }["check"];
  /** Never runs beside another call. */
  sequential?: boolean;
  /** Safe to run again after an interruption. */
  idempotent?: boolean;
  timeoutMs?: number;
  /** What the model reads, if that is not the whole output. */
  toModelOutput?(output: Output): Awaitable<ModelOutput>;
}

export type ModelOutput = string | { text?: string; files?: { mediaType: string; url: string }[] };

export type ToolSet = Record<string, Tool>;

/** The third parameter of `Message`, for these tools. */
export type InferTools<Tools extends ToolSet> = {
  [Name in keyof Tools]: Tools[Name] extends Tool<infer Input, infer Output>
    ? { input: Input; output: Output }
    : never;
};

/** Defines a tool, inferring the type of its input from a Standard Schema. */
export function tool<Input = Record<string, unknown>, Output = unknown>(
  definition: Tool<Input, Output>,
): Tool<Input, Output> {
  return definition;
}

export const INTERNALS: unique symbol = Symbol.for("millrace.tool");

/** What the built-in tools find in their context, under `INTERNALS`. */
export interface ToolInternals {
  turn: Turn;
  lineage: Lineage;
  report(report: Report): void;
  /** Makes the call wait instead of finishing. */
  pause(pending: Pending[]): void;
}

export function internalsOf(context: ToolContext): ToolInternals {
  return (context as ToolContext & { [INTERNALS]: ToolInternals })[INTERNALS];
}
