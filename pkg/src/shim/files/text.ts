import { getBOMEncoding } from "@exodus/bytes/encoding-browser.js";

/** Reads UTF-8, and UTF-16 that has its byte-order mark. Anything else gives `undefined`. */
export function decodeText(bytes: Uint8Array): string | undefined {
  try {
    return new TextDecoder(getBOMEncoding(bytes) ?? "utf-8", { fatal: true }).decode(bytes);
  } catch {
    return undefined;
  }
}
