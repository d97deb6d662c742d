import type { Awaitable } from "../agent/options.js";
import type { MillraceError } from "../error.js";

export const PERMISSIONS = ["system", "model", "mode", "includeRaw", "always"] as const;

export type Permission = (typeof PERMISSIONS)[number];

export interface HandlerOptions {
  /** Signs what the client must hand back unaltered. Of a list, the first signs and all verify. */
  secret: string | readonly string[];
  /** Gives the user's id, or `false` for a 401. Without it, everyone is the same user. */
  authorize?(request: Request): Awaitable<string | false | null | undefined>;
  /** What the client may set. Anything else that it asks for is ignored. */
  allow?: readonly Permission[];
  /** Hears of each provider and tool error. Return a string to show that to the client. */
  onError?(error: MillraceError): string | undefined | void;
  /** Default 10 MiB. */
  maxBodyBytes?: number;
}
