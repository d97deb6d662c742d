// Requests to a route made with the AI SDK. They need no wasm.

import type { ErrorCode } from "../../../generated/types.js";
import { fatal, MillraceError, toFailure } from "../../shim/error.js";
import { gatherCredentials } from "../../shim/http/credentials.js";
import { Exchange, retryAfterMs } from "../../shim/http/exchange.js";
import { masker } from "../../shim/http/mask.js";
import { gatherRefusal } from "../../shim/http/refusal.js";
import { SseReader } from "../../shim/http/sse.js";
import type { Connection } from "../../shim/run/options.js";
import type { TextSink } from "./types.js";

export interface Sent {
  connection: Connection;
  /** Of this one request. */
  headers?: HeadersInit;
  signal: AbortSignal;
}

const MAX_ERROR_CHARACTERS = 10_000;
/** As `limits.maxReplyBytes` and `limits.maxResponseBytes` are for an agent. */
const MAX_TEXT_CHARACTERS = 16 * 2 ** 20;
const MAX_BODY_BYTES = 128 * 2 ** 20;
const WHOLE: unknown[] = ["stop", "tool-calls"];
/** As in src/error/classify.rs. A test holds the two alike. */
const CODES: Record<number, ErrorCode> = {
  401: "unauthorized",
  402: "quota_exceeded",
  403: "forbidden",
  404: "not_found",
  408: "timeout",
  429: "rate_limited",
};

export function cutShort(reason: string): MillraceError {
  return fatal("truncated", `The reply was cut short (${reason.slice(0, 80)}).`);
}

function checkLength(characters: number): void {
  if (characters > MAX_TEXT_CHARACTERS)
    throw fatal("limit", "The reply is over the limit of 16 MiB.");
}

/** For `toTextStreamResponse()`. */
export function postForText(url: string, body: unknown, sent: Sent, sink: TextSink): Promise<void> {
  let length = 0;
  function append(text: string): void {
    length += text.length;
    checkLength(length);
    sink.append(text);
  }
  return post(url, body, sent, { append });
}

async function post(
  url: string,
  body: unknown,
  sent: Sent,
  sink: Pick<TextSink, "append">,
  refresh = false,
): Promise<void> {
  const { connection, signal } = sent;
  const { headers, secrets } = await gatherCredentials(connection, url, refresh, sent.headers);
  signal.throwIfAborted();
  const init: RequestInit = {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body: JSON.stringify(body),
    ...(connection.credentials && { credentials: connection.credentials }),
  };
  try {
    await readBody(url, init, sent, sink);
  } catch (error) {
    const failure = toFailure(error, "invalid_response");
    if (failure.status === 401 && !refresh && typeof connection.token === "function") {
      return post(url, body, sent, sink, true);
    }
    failure.message = masker(secrets, () => "[redacted]")(failure.message);
    throw new MillraceError(failure);
  }
}

/** For `toUIMessageStreamResponse()`, of which only the text counts. */
export async function postForUiStream(
  url: string,
  body: unknown,
  sent: Sent,
  sink: TextSink,
): Promise<void> {
  let hasRecords = false;
  let isFinished = false;
  let text = "";
  let beforeStep = "";
  function readData(data: string): void {
    hasRecords = true;
    if (data === "[DONE]") isFinished = true;
    if (data === "[DONE]" || !data) return;
    const { type, delta, errorText, finishReason } = parseRecord(data);
    if (type === "text-delta" && typeof delta === "string") {
      checkLength(text.length + delta.length);
      text += delta;
      sink.append(delta);
    } else if (type === "start-step") beforeStep = text;
    else if (type === "reset-step") {
      text = beforeStep;
      sink.replace(text);
    } else if (type === "finish") {
      // Older routes give no reason.
      if (finishReason && !WHOLE.includes(finishReason)) throw cutShort(String(finishReason));
      isFinished = true;
    } else if (type === "error") throw fatal("provider_error", String(errorText));
    else if (type === "abort") throw fatal("truncated", "The route stopped the reply.");
  }
  const reader = new SseReader(({ data }) => readData(data.trim()));
  await post(url, body, sent, { append: (piece) => reader.read(piece) });
  const last = reader.end()?.trim();
  // The last record counts without its blank line, unless it was cut.
  if (last === "[DONE]" || (last && isJson(last))) readData(last);
  if (isFinished) return;
  if (!hasRecords && last === undefined) {
    const advice = 'If the route answers with plain text, set `streamProtocol: "text"`.';
    throw fatal("invalid_response", `The response is not a UI message stream. ${advice}`);
  }
  const message = "The stream ended before the reply was finished.";
  throw new MillraceError({ code: "truncated", message, retryable: true });
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

function parseRecord(data: string): Record<string, unknown> {
  try {
    return Object(JSON.parse(data)) as Record<string, unknown>;
  } catch {
    throw fatal("invalid_response", `A record of the stream is not JSON: ${data.slice(0, 80)}`);
  }
}

function readBody(
  url: string,
  init: RequestInit,
  { connection, signal }: Sent,
  sink: Pick<TextSink, "append">,
): Promise<void> {
  const decoder = new TextDecoder();
  let received = 0;
  return new Promise((resolve, reject) => {
    function fail(error: unknown): void {
      exchange.close();
      reject(error);
    }
    const receiver = gatherRefusal({
      accepts: (response) => response.ok,
      refused: (response, body) => fail(errorFor(response, body)),
      bytes(bytes) {
        received += bytes.length;
        if (received > MAX_BODY_BYTES) {
          return fail(fatal("limit", "The response is over the limit of 128 MiB."));
        }
        try {
          sink.append(decoder.decode(bytes, { stream: true }));
        } catch (error) {
          fail(error);
        }
      },
      end: (failure) => (failure ? reject(new MillraceError(failure)) : resolve()),
    });
    const exchange = new Exchange(receiver);
    signal.addEventListener("abort", () => fail(signal.reason));
    void exchange.open(connection.fetch ?? fetch, url, init);
  });
}

/** The message is the body, as in the AI SDK, since apps show or parse it. */
function errorFor({ status, headers }: Response, body: string): MillraceError {
  return new MillraceError({
    code: CODES[status] ?? (status >= 500 ? "server_error" : "bad_request"),
    message: body.slice(0, MAX_ERROR_CHARACTERS) || `The route answered with status ${status}.`,
    status,
    retryable: [408, 409, 429].includes(status) || status >= 500,
    retryAfterMs: retryAfterMs(headers),
  });
}
