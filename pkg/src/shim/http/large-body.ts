import type { Connection } from "../run/options.js";
import { endOfSlice, pacer } from "../run/pace.js";

type Fetch = NonNullable<Connection["fetch"]>;

/** In characters. */
const SLICE = 2 ** 20;

/**
 * The platform's `fetch`, or `send`, which calls it. A browser encodes and copies a text body in one
 * task, so a large one becomes a `Blob` first, a slice at a time.
 */
export function platformFetch(send: Fetch = fetch): Fetch {
  return (url, init) => {
    const { body } = init;
    // A `fetch` that an app or a test has put in its place may read the body as text.
    const isSliced =
      typeof body === "string" && body.length > SLICE && String(fetch).includes("[native code]");
    if (!isSliced) return send(url, init);
    return toBlob(body).then((blob) => send(url, { ...init, body: blob }));
  };
}

async function toBlob(text: string): Promise<Blob> {
  const pace = pacer();
  const slices: Blob[] = [];
  for (let start = 0, end; start < text.length; start = end) {
    await pace();
    end = endOfSlice(text, start + SLICE);
    slices.push(new Blob([text.slice(start, end)]));
  }
  return new Blob(slices);
}
