// The options that every kind of agent, and each of its runs, can be given.

import type { StandardSchemaV1 } from "@standard-schema/spec";
import type {
  Compat,
  Dialect as AnyDialect,
  OutputMode,
  PromptCache,
  Reasoning,
} from "../../../generated/types.js";
import type { Message } from "../message.js";
import type { ModelObject } from "./models.js";

/** A wire format that a server speaks. */
export type Dialect = Exclude<AnyDialect, "ai-sdk">;

export type JsonSchema = { readonly [keyword: string]: unknown; "~standard"?: never };

/** A Standard Schema, such as Zod's, or plain JSON Schema. */
export type Schema<Value = unknown> = StandardSchemaV1<unknown, Value> | JsonSchema;

export type Awaitable<Value> = Value | PromiseLike<Value>;

/** A value, or a function that is asked for it before each request. */
export type Dynamic<Value> = Value | (() => Awaitable<Value>);

/** How to reach a server. */
export interface Connection {
  /** Sent as a bearer. After a 401 a function is asked once more, with `refresh` set. */
  token?: string | ((context: { refresh: boolean }) => Awaitable<string | null | undefined>);
  headers?: Dynamic<HeadersInit | Record<string, string | undefined> | undefined>;
  credentials?: RequestCredentials;
  /** Called with a string URL and body. */
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
}

export interface Timeouts {
  /** Until the body's first byte. Default 600,000; `Infinity` turns it off. */
  firstByteMs?: number;
  /** Between reads. Default 300,000; `Infinity` turns it off. */
  idleMs?: number;
}

/** What is left out comes from the agent, though credentials never go to another origin. */
export interface ModelSettings extends Connection {
  /** An id, an AI SDK model, or the result of `pageModel`. Only an id needs a `baseURL`. */
  model: string | ModelObject;
  baseURL?: string;
  /** By default `anthropic` for an id that starts with `claude`, otherwise `openai-chat`. */
  dialect?: Dialect;
  /** `false` for a model that cannot stream. */
  streaming?: boolean;
  maxOutputTokens?: number;
  temperature?: number;
  reasoning?: Reasoning | Reasoning["effort"];
  promptCache?: boolean | PromptCache;
  compat?: Compat;
  /**
   * Tools that the provider runs, by dialect, each as its API takes it. A request declares only
   * those of its own dialect, beside the app's `tools`.
   *
   * @example
   * createAgent({ model, baseURL, providerTools: { "openai-responses": [{ type: "web_search" }] } });
   */
  providerTools?: { [Name in Dialect]?: readonly object[] };
  /** Merged into the request body; `null` removes a field. */
  extraBody?: Record<string, unknown>;
  /** For an AI SDK model, by the name of its provider. */
  providerOptions?: Record<string, object>;
  timeouts?: Timeouts;
}

/** A model, alone or with settings of its own. */
export type ModelChoice = ModelSettings["model"] | ModelSettings;

export function settingsOf(choice: ModelChoice): ModelSettings {
  // A model object may have a `model` too, for the one that it wraps.
  const isSettings = typeof choice === "object" && choice && !("modelId" in choice);
  return isSettings ? choice : { model: choice as ModelSettings["model"] };
}

export function idOfChoice(choice: ModelChoice): string;
export function idOfChoice(choice: ModelChoice | undefined): string | undefined;
export function idOfChoice(choice: ModelChoice | undefined): string | undefined {
  const model = choice && settingsOf(choice).model;
  return typeof model === "object" ? model.modelId : model;
}

export interface OutputOptions<Output = unknown> {
  schema: Schema<Output>;
  /** For a Standard Schema that cannot describe itself. */
  jsonSchema?: JsonSchema;
  /** Default `final-turn`. */
  mode?: OutputMode;
  /** Further attempts after one that misses the schema. Default 2. */
  maxRetries?: number;
  /** Whether a last answer that already fits is taken as it is. Default `true`. */
  reuse?: boolean;
  /** Return `false` to skip the synthesis turn, leaving the prose as the answer. */
  shouldFinalize?: (messages: Message[], text: string) => Awaitable<boolean>;
}
