import type { ErrorCode, Failure } from "../../generated/types.js";
import type { Result } from "./result.js";

/**
 * Every failure that Millrace reports. `code` is stable; `message` is for people.
 *
 * @example
 * try {
 *   await agent.send("Hello");
 * } catch (error) {
 *   if (error instanceof MillraceError) console.log(error.code, error.status, error.retryable);
 * }
 */
export class MillraceError extends Error {
  override readonly name = "MillraceError";
  readonly code: ErrorCode;
  /** The HTTP status, if a server refused the request. */
  declare readonly status?: number;
  /** Whether the same request may succeed later. */
  readonly retryable: boolean;
  /** How long a backend that refused the request asks the client to wait. */
  declare readonly retryAfterMs?: number;
  /** From a handler: the trouble is the app's or the provider's, though its code may blame the user. */
  declare readonly fault?: Failure["fault"];
  /** What the run had produced. Absent if no run was started. */
  declare readonly result?: Result;

  constructor(failure: Failure, result?: Result) {
    super(failure.message);
    this.code = failure.code;
    this.retryable = failure.retryable;
    if (failure.status !== undefined) this.status = failure.status;
    if (failure.retryAfterMs !== undefined) this.retryAfterMs = failure.retryAfterMs;
    if (failure.fault) this.fault = failure.fault;
    if (result) this.result = result;
  }
}

/**
 * A tool's error whose message is safe to show. A handler masks any other.
 *
 * @example
 * const response = await fetch("https://shop.example/orders/17");
 * if (response.status === 404) throw new ToolError("There is no order with that number.");
 */
export class ToolError extends Error {
  override readonly name = "ToolError";
}

export function fatal(code: ErrorCode, message: string): MillraceError {
  return new MillraceError({ code, message, retryable: false });
}

/** Throws unless `isValid`, naming the field and what was expected of it. */
export function check(isValid: unknown, field: string, expected: string): asserts isValid {
  if (!isValid) throw fatal("invalid_options", `\`${field}\` must be ${expected}.`);
}

export function messageOf(error: unknown): string {
  try {
    const message = (error as { message?: unknown } | null)?.message ?? error;
    return (typeof message === "object" ? JSON.stringify(message) : `${message}`) || "Error";
  } catch {
    return "An error that cannot be put into words";
  }
}

/** A thrown value as plain JSON. One that is not ours gets `code`. */
export function toFailure(error: unknown, code: ErrorCode): Failure {
  if (!(error instanceof MillraceError)) {
    return { code, message: messageOf(error), retryable: false };
  }
  const { message, status, retryable, retryAfterMs, fault } = error;
  return {
    code: error.code,
    message,
    retryable,
    ...(status !== undefined && { status }),
    ...(retryAfterMs !== undefined && { retryAfterMs }),
    ...(fault && { fault }),
  };
}

export function report(error: unknown): void {
  console.error("[millrace] A callback threw:", error);
}

/** Calls the app's code, which may throw or reject without disturbing anything else. */
export function callSafely<Arguments extends unknown[]>(
  callback: ((...values: Arguments) => unknown) | undefined,
  ...values: Arguments
): void {
  try {
    const returned = callback?.(...values);
    if (returned instanceof Promise) returned.catch(report);
  } catch (error) {
    report(error);
  }
}
