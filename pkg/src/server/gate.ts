// The factory is asked before every run, and refuses one with a `Response` or a `ToolError`.

import type { ErrorCode, Failure } from "../../generated/types.js";
import { ToolError } from "../shim/error.js";
import { retryAfterMs } from "../shim/http/exchange.js";
import { Refusal } from "./refusal.js";

const MAX_WORDS = 2_000;
const CODES: Record<number, ErrorCode> = {
  400: "bad_request",
  401: "unauthorized",
  402: "quota_exceeded",
  404: "not_found",
  408: "timeout",
  429: "rate_limited",
};

/** The app's own answer. A stateless page is sent it as it is. */
export class FactoryRefusal extends Refusal {
  constructor(private readonly given: Response) {
    const { status } = given;
    super(status, CODES[status] ?? (status >= 500 ? "server_error" : "forbidden"), "Refused.");
  }

  override get response(): Response {
    return this.given;
  }

  /** For a run on a stored thread, which has no response of its own. */
  async toFailure(): Promise<Failure> {
    const { status, code, given } = this;
    const words = wordsIn(await given.text().catch(() => "")).slice(0, MAX_WORDS);
    return {
      code,
      message: words || `The server refused the request, with status ${status}.`,
      status,
      retryable: status === 408 || status === 409 || status === 429 || status >= 500,
      retryAfterMs: retryAfterMs(given.headers),
    };
  }
}

/** A body is plain text, or JSON with a `message` or an `error`. */
function wordsIn(body: string): string {
  try {
    const { error, message } = JSON.parse(body) as {
      error?: { message?: unknown };
      message?: unknown;
    };
    const words = [error?.message, message, error].find((value) => typeof value === "string");
    return (words as string | undefined) ?? body;
  } catch {
    return body.trim();
  }
}

/** A `ToolError` from the factory is a refusal in words alone. */
export function refusalIn(error: unknown): Refusal | undefined {
  if (error instanceof ToolError) {
    const body = { error: { code: "forbidden", message: error.message } };
    return new FactoryRefusal(Response.json(body, { status: 403 }));
  }
  return error instanceof Refusal ? error : undefined;
}
