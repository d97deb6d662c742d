import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Pending, Report } from "../../generated/types.js";
import type { Lineage, Turn } from "../run/turn.js";
import type { Awaitable } from "./options.js";

export type JsonSchema = { readonly [keyword: string]: unknown; "~standard"?: never };

/** A Standard Schema, such as Zod's, or plain JSON Schema. */
export type Schema<Value = unknown> = StandardSchemaV1<unknown, Value> | JsonSchema;

export interface ToolContext {
  toolCallId: string;
  /** Aborted when the run stops, or the tool's time is up. */
  signal: AbortSignal;
  /** Random, and the same if this call is ever made again. */
  idempotencyKey: string;
  /** Writes to the call's terminal in `state.shell`. */
  shell(text: string, stream?: "stdout" | "stderr"): void;
  /** Gives a `data` event and part. Set when the run has listeners or is streamed. */
  emit?: (name: string, data: unknown) => void;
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
