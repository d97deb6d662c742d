import { getBOMEncoding } from "@exodus/bytes/encoding-browser.js";

/** Reads by the byte-order mark, or else as `encoding`. Bytes that do not fit give `undefined`. */
export function decodeText(bytes: Uint8Array, encoding = "utf-8"): string | undefined {
  try {
    return new TextDecoder(getBOMEncoding(bytes) ?? encoding, { fatal: true }).decode(bytes);
  } catch {
    return undefined;
  }
}
