import type { ErrorCode } from "../../generated/types.js";
import { MillraceError } from "../shim/error.js";

/** A request that gets no run. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    readonly code: ErrorCode,
    message: string,
    private readonly headers?: Record<string, string>,
    /** The limit that was passed, if the page can fit its request to it. */
    private readonly limit?: { bytes: number } | { messages: number },
  ) {
    super(message);
  }

  get response(): Response {
    const { status, code, message, headers, limit } = this;
    return Response.json({ error: { code, message, limit } }, { status, headers });
  }
}

/** Throws for server code what a page would have been answered with. */
export function asError(error: unknown): never {
  if (!(error instanceof Refusal)) throw error;
  const { status, code, message } = error;
  throw new MillraceError({ code, message, status, retryable: [409, 429, 503].includes(status) });
}
