import type { ErrorCode } from "../../generated/types.js";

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
