import type { Usage } from "../../generated/types.js";
import type { Awaitable } from "../agent/options.js";
import { checkChoice } from "../agent/validate.js";
import { check, type MillraceError } from "../error.js";
import type { Agent, Result } from "../run/types.js";

const PERMISSIONS = ["system", "model", "mode", "includeRaw", "always"] as const;

export type Permission = (typeof PERMISSIONS)[number];

/** Makes the agent for one run. The body of `request` has been read. */
export type AgentFactory = (
  request: Request,
  userId: string,
  context: {
    /** The JSON that the page posted, with the fields of its `body` option. It is not trusted. */
    // eslint-disable-next-line @typescript-eslint/no-explicit-any -- as `request.json()` gives it
    body: Record<string, any>;
    threadId: string | undefined;
  },
) => Awaitable<Agent>;

export interface FinishedRun {
  runId: string;
  userId: string;
  threadId: string | undefined;
  /** Of the last step, if there was one. */
  model: string | undefined;
  usage: Usage;
  /** With errors unmasked. */
  result: Result;
}

/** Something in a posted history that this server did not sign, or signed too long ago. */
export interface UnverifiedRecord {
  userId: string;
  messageId: string;
  kind: "call" | "summary" | "provider-data";
  toolCallId?: string;
  reason: "invalid" | "expired";
}

export interface HandlerOptions {
  /** Signs what the client must hand back unaltered. Of a list, the first signs and all verify. */
  secret: string | readonly string[];
  /**
   * Gives the user's id, `false` for a 401, or a `Response` to send as it is, such as a 429.
   * Without it, everyone is the same user.
   */
  authorize?(request: Request): Awaitable<string | Response | false | null | undefined>;
  /** What the client may set. Anything else that it asks for is ignored. */
  allow?: readonly Permission[];
  /** With `allow: ["model"]`, the models that the client may choose. Another is refused. */
  models?: readonly string[];
  /** Hears of each provider and tool error. Return a string to show that to the client. */
  onError?(error: MillraceError): string | undefined | void;
  /** Awaited at the end of each run, however it ends, before the client hears of the end. */
  onFinish?(run: FinishedRun): unknown;
  /** Hears of each record in a posted history that fails its check. */
  onUnverified?(record: UnverifiedRecord): unknown;
  /** Given a promise for each run, so that a serverless host stays alive until it settles. */
  waitUntil?(run: Promise<unknown>): unknown;
  /** Default 10 MiB. */
  maxBodyBytes?: number;
  /** In one conversation. Default 25,000. */
  maxMessages?: number;
}

const DEFAULTS = {
  allow: [] as readonly Permission[],
  maxBodyBytes: 10 * 2 ** 20,
  maxMessages: 25_000,
};

/** The options, checked and with their defaults. */
export type Settings = HandlerOptions & typeof DEFAULTS;

export function settingsOf(options: HandlerOptions): Settings {
  const given = Object.entries(options ?? {}).filter(([, value]) => value !== undefined);
  const settings = { ...DEFAULTS, ...Object.fromEntries(given) } as Settings;
  const { allow, models = [] } = settings;
  check(Array.isArray(allow), "allow", "an array of names");
  for (const name of allow) checkChoice(name, "allow", PERMISSIONS);
  const areIds = Array.isArray(models) && models.every((id) => id && typeof id === "string");
  check(areIds, "models", "an array of model ids");
  for (const name of ["maxBodyBytes", "maxMessages"] as const) {
    check(settings[name] > 0, name, "above 0");
  }
  return settings;
}
