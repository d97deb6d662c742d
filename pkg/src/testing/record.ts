import { gatherCredentials } from "../shim/http/credentials.js";
import { masker, withoutUserInfo } from "../shim/http/mask.js";
import {
  fromBinary,
  type RecordedExchange,
  type Recording,
  toBinary,
  toChunk,
} from "./recording.js";

type Fetch = (url: string, init?: RequestInit) => Promise<Response>;

/** A `fetch` that remembers what passes through it. */
export interface Recorder extends Fetch {
  /** What has passed so far. `JSON.stringify` calls this. */
  toJSON(): Recording;
}

interface Heard extends Omit<RecordedExchange, "response"> {
  response?: { status: number; headers: [string, string][]; reads: string[] };
}

/** Those that a client acts on. Any other could identify an account. */
const KEPT_HEADER =
  /^(content-type|(x-amz-)?retry-after(-ms)?|x-should-retry|x-vercel-ai-.*|x-millrace-.*)$/;

/**
 * Wraps a `fetch`, to save its exchanges for `replay`. Request headers are not kept, and their
 * values are masked wherever else they appear, as are `secrets`.
 *
 * @example
 * const recorder = record();
 * await createAgent({ model, baseURL, token, fetch: recorder }).send("Hello");
 * await writeFile("hello.json", JSON.stringify(recorder));
 */
export function record(
  fetch: (url: string, init: RequestInit) => Promise<Response> = globalThis.fetch,
  options: { secrets?: readonly string[] } = {},
): Recorder {
  const heard: Heard[] = [];
  const secrets = new Set(options.secrets);

  async function recorder(url: string, init: RequestInit = {}): Promise<Response> {
    const credentials = await gatherCredentials({ headers: init.headers }, url, false);
    for (const secret of credentials.secrets) secrets.add(secret);
    const body = typeof init.body === "string" ? init.body : undefined;
    const request = { method: init.method ?? "GET", url: withoutUserInfo(url), body };
    const exchange: Heard = { request, end: "open" };
    heard.push(exchange);
    const fail = (error: unknown): never => {
      if (!init.signal?.aborted) exchange.end = "failed";
      throw error;
    };

    const response = await fetch(url, init).catch(fail);
    const headers = [...response.headers].filter(([name]) => KEPT_HEADER.test(name));
    const reads: string[] = [];
    exchange.response = { status: response.status, headers, reads };
    const reader = response.body?.getReader();
    if (!reader) {
      exchange.end = "complete";
      return response;
    }
    const copy = new ReadableStream<Uint8Array>({
      async pull(controller) {
        const { done, value } = await reader.read().catch(fail);
        if (done) {
          // This throws if it was the client that ended the body.
          controller.close();
          exchange.end = "complete";
        } else {
          reads.push(toBinary(value));
          controller.enqueue(value);
        }
      },
      cancel: (reason) => reader.cancel(reason),
    });
    return new Response(copy, response);
  }

  const toJSON = (): Recording => {
    // Reads are kept with one character for each byte.
    const forms = [...secrets].flatMap((one) => [one, toBinary(new TextEncoder().encode(one))]);
    const mask = masker(forms);
    return { version: 1, exchanges: heard.map((exchange) => save(exchange, mask)) };
  };
  return Object.assign(recorder, { toJSON });
}

function save({ request, response, end }: Heard, mask: (text: string) => string): RecordedExchange {
  const { method, url, body } = request;
  const saved = { request: { method, url: mask(url), ...(body && { body: mask(body) }) }, end };
  if (!response) return saved;
  // A secret may lie across reads. The mask has its length, so the reads can be cut apart again.
  const whole = mask(response.reads.join(""));
  let at = 0;
  const chunks = response.reads.map(({ length }) =>
    toChunk(fromBinary(whole.slice(at, (at += length)))),
  );
  const headers = Object.fromEntries(response.headers.map(([name, value]) => [name, mask(value)]));
  return { ...saved, response: { status: response.status, headers, chunks } };
}
