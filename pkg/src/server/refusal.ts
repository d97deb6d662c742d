import type { ErrorCode } from "../../generated/types.js";

/** A request that gets no run. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    readonly code: ErrorCode,
    message: string,
    private readonly headers?: Record<string, string>,
  ) {
    super(message);
  }

  get response(): Response {
    const { status, code, message, headers } = this;
    return Response.json({ error: { code, message } }, { status, headers });
  }
}
