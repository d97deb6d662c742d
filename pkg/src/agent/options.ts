import type {
  Compat,
  Dialect,
  Limits,
  OutputMode,
  PromptCache,
  Reasoning,
  RetryConfig,
} from "../../generated/types.js";
import type { Message } from "../message.js";
import type { Listener } from "../run/types.js";
import type { Guardrails, Hooks } from "./checks.js";
import type { JsonSchema, Schema, ToolSet } from "./tool.js";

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
  model: string;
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
  /** Merged into the request body; `null` removes a field. */
  extraBody?: Record<string, unknown>;
  timeouts?: Timeouts;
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

export interface Mode {
  description?: string;
  system?: Dynamic<string | undefined>;
  /** Names from the agent's tools, or tools of the mode's own. */
  tools?: readonly string[] | Dynamic<ToolSet>;
  model?: string | ModelSettings;
}

export interface CompactionOptions {
  /** The model's, in tokens. */
  contextWindow: number;
  /** The share of the window at which to compact. Default 0.8. */
  threshold?: number;
  /** How many of the latest user messages and steps stay as they are. Default 4. */
  keepRecent?: number;
  /** Writes the summaries. By default, the model in use. */
  model?: string | ModelSettings;
}

export interface AgentOptions<Output = unknown> extends ModelSettings {
  /** The dialect's path is appended. There is no default host. */
  baseURL: string;
  system?: Dynamic<string | undefined>;
  tools?: Dynamic<ToolSet>;
  /** A choice that forces a call holds until the model has made one. */
  toolChoice?: "auto" | "none" | "required" | { type?: "tool"; toolName: string };
  /** For each run. Default 24. */
  maxSteps?: number;
  retry?: false | Partial<RetryConfig>;
  /** Tried in order, once retries are spent. */
  fallbackModels?: readonly (string | ModelSettings)[];
  limits?: Partial<Limits>;
  output?: OutputOptions<Output>;
  guardrails?: Guardrails;
  hooks?: Hooks;
  /** The first is the default. */
  modes?: Record<string, Mode>;
  compaction?: CompactionOptions;
  onEvent?: Listener;
}
