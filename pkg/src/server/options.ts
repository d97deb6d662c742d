import type { Failure, Usage } from "../../generated/types.js";
import { check, type MillraceError } from "../shim/error.js";
import type { Message, Rating } from "../shim/message.js";
import type { Result } from "../shim/result.js";
import type { Awaitable } from "../shim/run/options.js";
import type { Titles } from "../shim/run/port.js";
import type { Agent } from "../shim/run/types.js";
import type { UsageRecord } from "../shim/run/usage.js";
import { checkChoice, checkModel } from "../shim/run/validate.js";
import { anonymous, type Visitors } from "./anonymous.js";
import type { Author, Identity } from "./identity.js";
import { missingMethods, type ThreadStore } from "./store/types.js";

const PERMISSIONS = [
  "system",
  "model",
  "mode",
  "includeRaw",
  "requests",
  "always",
  "history",
  "reasons",
  "cost",
  "tools",
] as const;

export type Permission = (typeof PERMISSIONS)[number];

/**
 * Makes the agent for one run, or refuses the run with a `Response`. The body of `request` has been read. A stored run whose own request
 * the process does not have gets one with no headers.
 */
export type AgentFactory = (
  request: Request,
  userId: string,
  context: {
    /** The JSON that the page posted, with the fields of its `body` option. It is not trusted. */
    // eslint-disable-next-line @typescript-eslint/no-explicit-any -- as `request.json()` gives it
    body: Record<string, any>;
    threadId: string | undefined;
    /** As `authorize` gave them. */
    author?: Author;
    // eslint-disable-next-line @typescript-eslint/no-explicit-any -- the app's own JSON
    context?: any;
    /** Nobody has asked for anything new: this is a takeover, a task, or a turn for a task's result. */
    isFollowUp?: true;
  },
) => Awaitable<Agent | Response>;

export interface FinishedRun {
  runId: string;
  userId: string;
  threadId: string | undefined;
  /** Set if this was a task's run, which wrote no reply. `result.messages` has only its call. */
  taskId?: string;
  /** Of the last step, if there was one. */
  model: string | undefined;
  usage: Usage;
  /** With errors unmasked. */
  result: Result;
  /** Why a stored run failed or was given up, unmasked. */
  error?: Failure;
}

/** Where an error happened, as far as that is known. */
export interface ErrorContext {
  userId?: string;
  threadId?: string;
  runId?: string;
}

/** Something in a posted history that this server did not sign, or signed too long ago. */
export interface UnverifiedRecord {
  userId: string;
  messageId: string;
  kind: "call" | "summary" | "provider-data";
  toolCallId?: string;
  reason: "invalid" | "expired";
}

export interface Feedback {
  userId: string;
  threadId: string | undefined;
  messageId: string;
  /** `null` when the user takes a rating back. */
  rating: Rating | null;
  /** Without a `store`, it is as the page posted it. */
  message: Message;
}

export interface HandlerOptions {
  /**
   * At least 32 random characters. It signs what the client must hand back unaltered. Of a list,
   * the first signs and all verify.
   */
  secret: string | readonly string[];
  /**
   * Gives the user's id or an `Identity`, `false` for a 401, or a `Response` to send as it is, such
   * as a 429. For a public page, it is `anonymous()`.
   */
  authorize(
    request: Request,
  ): Awaitable<string | Identity | Visitors | Response | false | null | undefined>;
  /**
   * What the client may set. Anything else that it asks for is ignored. `history` has a handler
   * with a `store` also serve pages that post their own, statelessly.
   */
  allow?: readonly Permission[];
  /** With `allow: ["model"]`, the models that the client may choose. Another is refused. */
  models?: readonly string[];
  /** Hears of each provider and tool error. Return a string to show that to the client. */
  onError?(error: MillraceError, context: ErrorContext): string | undefined | void;
  /** Awaited at the end of each run, however it ends, before the client hears of the end. */
  onFinish?(run: FinishedRun): unknown;
  /**
   * Awaited for each request that a provider may charge for. With a `store`, it is given a record
   * again, with the same values, until it returns.
   */
  onUsage?(record: UsageRecord & { userId: string }): unknown;
  /** Have a model name each thread after its first reply. A failure is silent, and a rename wins. */
  titles?: Titles;
  /** Hears of each `rateMessage`. */
  onFeedback?(feedback: Feedback): unknown;
  /** Hears of each record in a posted history that fails its check. */
  onUnverified?(record: UnverifiedRecord): unknown;
  /** Given a promise for each run, so that a serverless host stays alive until it settles. */
  waitUntil?(run: Promise<unknown>): unknown;
  /** The whole request. By default 10 MiB, and inline files may add 32 MiB to that. */
  maxBodyBytes?: number;
  /** In one conversation. Default 25,000. */
  maxMessages?: number;

  /** The major version of `ai` in the pages of `handler.aiSdk`. Default 7. */
  aiSdkVersion?: 5 | 6 | 7;

  /** Keeps the threads on the server, for `connect({threads: "server"})`. */
  store?: ThreadStore;
  /** How long a process may be silent before another takes over its runs. Default 15,000. */
  leaseMs?: number;
  /** How many replies one user may have under way, with a `store`. Default 20. */
  maxRuns?: number;
  /**
   * How long the host lets one request live. After half of it a run starts no step or tool here,
   * and is left for another request. At its end the run is left in any case.
   */
  maxRunMs?: number;
  /** Deletes a stored thread that has had no message for this long, and has no reminder. */
  retainMs?: number;
  /** A stored thread that has passed this size takes no more turns. Default 32 MiB. */
  maxThreadBytes?: number;
}

export type ErrorListener = (error: MillraceError) => string | undefined | void;

const MAX_TIMER_MS = 2 ** 31 - 1;

const DEFAULTS = {
  aiSdkVersion: 7,
  // The page is told nothing of an error, so without this nobody would be.
  onError: ((error) => console.error(error)) as NonNullable<HandlerOptions["onError"]>,
  allow: [] as readonly Permission[],
  maxBodyBytes: 10 * 2 ** 20,
  /** Inline file data that does not count towards `maxBodyBytes`. */
  fileAllowance: 32 * 2 ** 20,
  maxMessages: 25_000,
  leaseMs: 15_000,
  maxRuns: 20,
  maxThreadBytes: 32 * 2 ** 20,
};

/** The options, checked and with their defaults. */
export type Settings = HandlerOptions & typeof DEFAULTS;

export function settingsOf(options: HandlerOptions): Settings {
  const given = Object.entries(options ?? {}).filter(([, value]) => value !== undefined);
  const settings = { ...DEFAULTS, ...Object.fromEntries(given) } as Settings;
  // An app that sets the limit means the whole request.
  settings.fileAllowance = options?.maxBodyBytes === undefined ? DEFAULTS.fileAllowance : 0;
  const { authorize, allow, models = [] } = settings;
  check(
    typeof authorize === "function" && authorize !== (anonymous as unknown),
    "authorize",
    "a function that gives the signed-in user's id, or for a public page `anonymous()` from millrace/server",
  );
  check(Array.isArray(allow), "allow", "an array of names");
  for (const name of allow) checkChoice(name, "allow", PERMISSIONS);
  const areIds = Array.isArray(models) && models.every((id) => id && typeof id === "string");
  check(areIds, "models", "an array of model ids");
  for (const name of ["maxBodyBytes", "maxMessages", "maxRuns", "maxThreadBytes"] as const) {
    check(settings[name] > 0, name, "above 0");
  }
  check([5, 6, 7].includes(settings.aiSdkVersion), "aiSdkVersion", "5, 6 or 7");
  const { titles } = settings;
  if (typeof titles === "object" && titles?.model) checkModel(titles.model, "titles.");
  const { store, leaseMs } = settings;
  check(leaseMs >= 100 && leaseMs <= 86_400_000, "leaseMs", "from 100 to 86,400,000");
  if (store !== undefined) {
    const missing = missingMethods(store);
    check(
      missing.length === 0,
      "store",
      `a store, such as postgresStore(pool). It lacks ${missing.join(", ")}`,
    );
  }
  for (const name of ["maxRunMs", "retainMs"] as const) {
    const value = settings[name];
    if (value === undefined) continue;
    const limit = name === "maxRunMs" ? MAX_TIMER_MS : Number.MAX_SAFE_INTEGER;
    check(
      typeof value === "number" && value > 0 && value <= limit,
      name,
      `above 0, and at most ${limit}`,
    );
    check(store, name, "given only with a `store`");
  }
  return settings;
}

/** `onError`, for errors that happen in one place. */
export function errorListener({ onError }: Settings, context: ErrorContext = {}): ErrorListener {
  return (error) => onError?.(error, { ...context });
}
