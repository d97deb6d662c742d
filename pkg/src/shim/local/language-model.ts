// Puts an AI SDK model behind a `fetch`, so that it shares the timeouts, limits and events of any
// other. The core writes the call's options and reads its parts; this only carries them.

import { messageOf } from "../error.js";
import { filesIn } from "../files/places.js";
import type { Message } from "../message.js";
import type { LanguageModel } from "../run/models.js";
import type { Connection } from "../run/options.js";

/** Headers of the request that describe our body, and not the provider's. */
const OWN_HEADER = "content-type";

interface Part {
  type: string;
  data?: unknown;
  error?: unknown;
  output?: { type: string; value: Part[] };
}

interface CallError extends Partial<Error> {
  statusCode?: number;
  responseHeaders?: Record<string, string>;
  responseBody?: string;
  isRetryable?: boolean;
  type?: unknown;
  code?: unknown;
}

export interface CallHost {
  wantsRaw: boolean;
  /** Keeps the values of these headers out of events and errors. */
  hide(headers: Connection["headers"]): Promise<void>;
}

/** What the core needs to know of the model. */
export async function describe(
  model: LanguageModel,
  messages: readonly Message[],
): Promise<object> {
  const linked = filesIn(messages).filter(({ file }) => !/^data:/i.test(file.url));
  const supported = Object.entries(linked.length > 0 ? ((await model.supportedUrls) ?? {}) : {});
  const links = linked.flatMap(({ file: { url, mediaType } }) => {
    const isTaken = ([types, patterns]: [string, RegExp[]]): boolean =>
      `${mediaType}`.toLowerCase().startsWith(types.replace(/^\*\/\*$|\*$/, "")) &&
      patterns.some((pattern) => url.toLowerCase().search(pattern) >= 0);
    return URL.canParse(url) && supported.some(isTaken) ? [url] : [];
  });
  return { provider: model.provider, version: model.specificationVersion, links };
}

export function fetchThrough(model: LanguageModel, host: CallHost): Required<Connection>["fetch"] {
  // The specification hides a model's key, but the AI SDK's own packages all keep its header here.
  // Asking may mean signing in, so that waits until there is something to take the key out of.
  const { config } = model as { config?: Pick<Connection, "headers"> };
  const hideKey = (): Promise<void> => host.hide(config?.headers).catch(() => {});

  return async (url, { body, headers, signal }) => {
    const options = JSON.parse(body as string);
    for (const { content } of options.prompt) {
      if (Array.isArray(content)) reviveUrls(content, model);
    }
    const given = Object.entries(headers ?? {}).filter(([name]) => name !== OWN_HEADER);
    if (given.length > 0) options.headers = Object.fromEntries(given);
    options.abortSignal = signal;
    if (host.wantsRaw) {
      options.includeRawChunks = true;
      await hideKey();
    }
    try {
      if (url.endsWith("doGenerate")) {
        const result = await model.doGenerate(options as never);
        const { content, finishReason, usage, warnings, providerMetadata } = Object(result);
        const parts = await Promise.all(content.map(toPlain));
        return Response.json({ content: parts, finishReason, usage, warnings, providerMetadata });
      }
      const { stream } = Object(await model.doStream(options as never));
      return new Response(toRecords(stream, hideKey));
    } catch (error) {
      if (signal?.aborted) throw error;
      await hideKey();
      return responseFor(Object(error) as CallError);
    }
  };
}

function reviveUrls(parts: Part[], model: LanguageModel): void {
  for (const part of parts) {
    if (part.output?.type === "content") reviveUrls(part.output.value, model);
    const data = part.data as { url?: string } | undefined;
    if (!data?.url) continue;
    const url = new URL(data.url);
    part.data = model.specificationVersion === "v3" ? url : { type: "url", url };
  }
}

function toRecords(
  parts: ReadableStream<Part>,
  hideKey: () => Promise<void>,
): ReadableStream<Uint8Array> {
  const reader = parts.getReader();
  const encoder = new TextEncoder();
  const pull = async (controller: ReadableStreamDefaultController): Promise<void> => {
    let text = "";
    for (let isWaiting = true; isWaiting;) {
      const { done, value: part } = await reader.read();
      if (done) return controller.close();
      if (part.type === "error") await hideKey();
      text += recordOf(part.data || part.error ? await toPlain(part) : part);
      // The package sends this part by itself, so it must not end the wait for the first byte.
      isWaiting = part.type === "stream-start";
    }
    controller.enqueue(encoder.encode(text));
  };
  return new ReadableStream({ pull, cancel: () => reader.cancel() }, { highWaterMark: 0 });
}

function recordOf(part: Part): string {
  return `data: ${JSON.stringify(part)}\n\n`;
}

/** Bytes and errors have no JSON of their own. */
async function toPlain(part: Part): Promise<Part> {
  if (part.type === "error") return { type: "error", error: plainError(part.error) };
  const { data = part.data } = Object(part.data) as { data?: unknown };
  if (!(data instanceof Uint8Array)) return part;
  const { toBase64 } = await import("@exodus/bytes/base64.js");
  return { ...part, data: { type: "data", data: toBase64(data as Uint8Array<ArrayBuffer>) } };
}

/** Only these fields, since an error may also hold the whole request. */
function plainError(error: unknown): object {
  const { name, type, code, statusCode, isRetryable } = Object(error) as CallError;
  return { name, message: messageOf(error), type, code, statusCode, isRetryable };
}

/** A refusal is played as the response that caused it, so that the core can repair and retry it. */
function responseFor(error: CallError): Response {
  const { name, statusCode: status = 0, responseHeaders, responseBody, isRetryable } = error;
  if (status >= 300 && status < 600) {
    const advice = typeof isRetryable === "boolean" && { "x-should-retry": String(isRetryable) };
    const body = responseBody ?? JSON.stringify({ error: plainError(error) });
    return new Response(body || null, { status, headers: { ...advice, ...responseHeaders } });
  }
  const isUnreachable = name === "AI_APICallError" ? !status : name === "TypeError";
  if (isUnreachable) throw error;
  return new Response(recordOf({ type: "error", error: plainError(error) }));
}
