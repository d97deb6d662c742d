import { check } from "../shim/error.js";
import { pacedBody, unlessAborted } from "./body.js";
import { fromChunk, type RecordedExchange, type Recording } from "./recording.js";

const BODILESS = [204, 205, 304];

/**
 * A `fetch` that plays what `record` saved, read for read. A request gets the first unplayed
 * exchange with its method and the last segment of its path, so the base URL may differ.
 *
 * @example
 * const fetch = replay(JSON.parse(await readFile("hello.json", "utf8")));
 * const { text } = await createAgent({ model, baseURL, fetch }).send("Hello");
 */
export function replay(
  recording: Recording,
  { delayMs = 0 }: { /** The wait before each read. */ delayMs?: number } = {},
): (url: string, init?: RequestInit) => Promise<Response> {
  const isRecording = recording?.version === 1 && Array.isArray(recording.exchanges);
  check(isRecording, "recording", "the JSON of a recorder from record()");
  recording.exchanges.forEach((exchange, index) => {
    check(
      isPlayable(exchange),
      `recording.exchanges[${index}]`,
      "an exchange as record() saved it",
    );
  });
  const unplayed = new Set(recording.exchanges);

  return async (url, init = {}) => {
    const signal = init.signal ?? undefined;
    signal?.throwIfAborted();
    const route = routeOf(init.method ?? "GET", url);
    const next = [...unplayed].find(
      ({ request }) => routeOf(request.method, request.url) === route,
    );
    if (!next) {
      // Not thrown, since a client would retry that as a network fault.
      const message = `The recording has no exchange left for ${route}`;
      return Response.json({ error: { message } }, { status: 400 });
    }
    unplayed.delete(next);

    const { response, end } = next;
    const failure = new TypeError("The recorded connection failed");
    if (!response) {
      if (end === "failed") throw failure;
      return unlessAborted(new Promise<never>(() => {}), signal);
    }
    if (BODILESS.includes(response.status)) return new Response(null, response);
    const staysOpen = end === "open";
    const body = pacedBody(response.chunks.map(fromChunk), { delayMs, staysOpen, signal });
    if (end !== "failed") return new Response(body, response);
    const breaking = new TransformStream({ flush: (controller) => controller.error(failure) });
    return new Response(body.pipeThrough(breaking), response);
  };
}

/** A recording may have been edited, and a fault in it would otherwise pass for the network's. */
function isPlayable(exchange: RecordedExchange): boolean {
  try {
    const { request, response } = exchange;
    routeOf(request.method, request.url);
    response?.chunks.forEach(fromChunk);
    return !response || new Response(null, response).status === response.status;
  } catch {
    return false;
  }
}

function routeOf(method: string, url: string): string {
  return `${method.toUpperCase()} /${url
    .replace(/[?#].*/, "")
    .split("/")
    .at(-1)}`;
}
