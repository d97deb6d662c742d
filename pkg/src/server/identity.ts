import { check } from "../shim/error.js";
import type { Author } from "../shim/message.js";
import { Refusal } from "./refusal.js";

export type { Author };

/** What `authorize` knows of a request. */
export interface Identity {
  /** Whose threads these are. */
  userId: string;
  /** Who is acting on them, if that is worth recording. */
  author?: Author;
  /** The caller may look, and change nothing. */
  readOnly?: boolean;
  /** JSON for the factory. */
  context?: unknown;
}

/** Pages are shown the author, so nothing else of an app's own record is taken. */
export function authorOf(given: Author | undefined, field: string): Author | undefined {
  if (!given) return undefined;
  const { id, name, role } = given;
  const isText = (value: unknown): boolean => value === undefined || typeof value === "string";
  check(
    id && [id, name, role].every(isText),
    field,
    "an `id`, and a `name` and `role`, as strings",
  );
  return { id, name, role };
}

export function checkMayWrite({ readOnly }: Identity): void {
  if (readOnly)
    throw new Refusal(403, "unauthorized", "You may read this conversation, but not change it.");
}
