import type { ForeignSchema } from "../../shim/agent/tool.js";
import type { MillraceError } from "../../shim/error.js";
import type { Connection, Schema } from "../../shim/run/options.js";
import type { Agent } from "../../shim/run/types.js";

/** A value that is still being written: any field or item may be missing. */
export type DeepPartial<Value> = Value extends Date
  ? Value
  : Value extends readonly (infer Item)[]
    ? Item[] extends Value
      ? (DeepPartial<Item> | undefined)[]
      : { [Key in keyof Value]?: DeepPartial<Value[Key]> }
    : Value extends object
      ? { [Key in keyof Value]?: DeepPartial<Value[Key]> }
      : Value;

/** `NoInfer`, which TypeScript has only from 5.4. */
export type Fixed<Value> = [Value][Value extends unknown ? 0 : never];

export type AnySchema = Schema | ForeignSchema;

/** The type that a schema describes. Plain JSON Schema describes `unknown`. */
export type Described<Given> = Given extends { "~standard": { types?: { output: infer Value } } }
  ? Value
  : Given extends ForeignSchema<infer Value>
    ? Value
    : unknown;

export interface GenerationOptions extends Omit<Connection, "fetch"> {
  /** The URL of a route made with the AI SDK. */
  api?: string;
  /** In place of `api`: the result of `createAgent` or `connect`. */
  agent?: Agent;
  /** Hooks with the same `id` share their state. */
  id?: string;
  fetch?: Connection["fetch"];
  /** The request failed. */
  onError?(error: MillraceError): unknown;
}

export interface UseObjectOptions<
  Given extends AnySchema = AnySchema,
  Value = Described<Given>,
> extends GenerationOptions {
  /** A Standard Schema such as Zod's, one of the AI SDK's, or plain JSON Schema. */
  schema: Given;
  initialValue?: Fixed<DeepPartial<Value>>;
  /** The reply has ended: with the validated `object`, or with why it does not fit the schema. */
  onFinish?(result: {
    object: Fixed<Value> | undefined;
    error: MillraceError | undefined;
  }): unknown;
}

export interface ObjectState<Value> {
  /** What has arrived so far. It is not validated. */
  object: DeepPartial<Value> | undefined;
  error: MillraceError | undefined;
  isLoading: boolean;
}

export interface ObjectActions<Input> {
  /** A route gets the input as its JSON body, and an agent as the user's message. Never rejects. */
  submit(input: Input): Promise<void>;
  /** Ends the request, and keeps what has arrived. */
  stop(): void;
  /** Ends the request, and drops the object and the error. */
  clear(): void;
}

export interface CompletionRequest<Body extends object = object> {
  headers?: HeadersInit;
  /** Added to the JSON of the request, beside `prompt`. */
  body?: Body;
}

export interface UseCompletionOptions<Body extends object = object> extends GenerationOptions {
  /** Added to the JSON of each request, beside `prompt`. */
  body?: Body;
  initialInput?: string;
  initialCompletion?: string;
  /** What the route answers with: a UI message stream (`data`, the default) or plain `text`. */
  streamProtocol?: "data" | "text";
  onFinish?(prompt: string, completion: string): unknown;
}

export interface CompletionState {
  completion: string;
  error: MillraceError | undefined;
  isLoading: boolean;
}

export interface CompletionActions<Body extends object = object> {
  /** Resolves to the text, to `null` if it was stopped, and to `undefined` if it failed. */
  complete(prompt: string, options?: CompletionRequest<Body>): Promise<string | null | undefined>;
  /** Ends the request, and keeps what has arrived. */
  stop(): void;
  setCompletion(completion: string): void;
  /** Completes `input`, unless it is empty, and clears it. */
  handleSubmit(event?: { preventDefault?(): void }): void;
}

/** Takes a reply's text as it arrives. */
export interface TextSink {
  append(text: string): void;
  /** Earlier text was withdrawn or rewritten, and this is all of it now. */
  replace(text: string): void;
}

/** One request's link to the state. */
export interface Progress<Value> {
  signal: AbortSignal;
  /** The value has changed. `read` is called only if somebody looks. */
  show(read: () => Value): void;
}
