// The requests of an AI SDK chat to `handler.aiSdk`, and what is made of their failures.

import type { ErrorCode } from "../../generated/types.js";
import { MillraceError, messageOf } from "../shim/error.js";

export type Fetch = (url: string, init?: RequestInit) => Promise<Response>;

/** As much of the AI SDK's `UIMessage` as is read here. */
export interface ListedMessage {
  id: string;
  role: string;
  parts: { type: string }[];
}

interface PostedRefusal {
  code?: ErrorCode;
  message?: string;
  reason?: string;
}

/** A gateway found no server, or the server found no database. */
const OUTAGE_STATUSES = [502, 503, 504];
/** The name of a history's header, and of the query parameter that hands its value back. */
const USER_FIELD = "millrace-user";

/** Rejects unless the request is accepted. The error is `retryable` only in an outage. */
export async function request(send: Fetch, url: string, init: RequestInit): Promise<Response> {
  const response = await send(url, init).catch(asNetworkError);
  if (response.ok) return response;
  const { status } = response;
  const body = (await response.json().catch(() => null)) as { error?: PostedRefusal } | null;
  const { code = "server_error", message, reason } = body?.error ?? {};
  // `sendAutomaticallyWhen` posts a stopped reply too. After an abort the chat is ready, and posts no more.
  if (reason === "stopped") throw new DOMException(message, "AbortError");
  throw new MillraceError({
    code,
    status,
    message: message ?? `The server answered with the status ${status}.`,
    retryable: OUTAGE_STATUSES.includes(status),
  });
}

/** `fetch` and its bodies report a lost connection as a `TypeError`. */
export function asNetworkError(error: unknown): never {
  if (!(error instanceof TypeError)) throw error;
  throw new MillraceError({ code: "network", message: messageOf(error), retryable: true });
}

/** The key that stands for the user whose history this is. */
export function userIn(history: Response): string | undefined {
  return history.headers.get(USER_FIELD) ?? undefined;
}

/** The key goes in the query, since a header of our own would need the route's CORS permission. */
export function withUser(url: string, user: string | undefined): string {
  if (!user) return url;
  return `${url}${url.includes("?") ? "&" : "?"}${USER_FIELD}=${encodeURIComponent(user)}`;
}

export function isOutage(error: unknown): boolean {
  return error instanceof MillraceError && error.retryable;
}

/**
 * The server has the history, and limits a request's size. So a post needs only the user's last
 * message, any reply to it, and the calls just before it, whose answers may be new.
 */
export function newIn(messages: ListedMessage[]): ListedMessage[] {
  const start = messages.findLastIndex(({ role }) => role === "user");
  const before = messages[start - 1];
  const rest = messages.slice(Math.max(start, 0));
  if (before?.role !== "assistant") return rest;
  const lastStep = before.parts.findLastIndex(({ type }) => type === "step-start");
  const calls = before.parts.slice(lastStep + 1).filter((part) => "toolCallId" in part);
  return [{ id: before.id, role: before.role, parts: calls }, ...rest];
}
