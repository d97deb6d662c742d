// Reads a binary that is inlined as text. scripts/lib/wasm/pack.mjs explains the format.

import merger from "../../../generated/merge.js";

const STREAMS = 8;
const PAGE_BYTES = 2 ** 16;

interface Merger {
  memory: WebAssembly.Memory;
  merge(at: number, end: number): void;
}

export async function unpack(text: string): Promise<Uint8Array<ArrayBuffer>> {
  // Fetching a `data:` URL would be shorter, but `connect-src 'self'` forbids it.
  const gzipped = new Response(decodeBase64(text));
  const inflated = gzipped.body?.pipeThrough(new DecompressionStream("gzip"));
  return mergeStreams(await new Response(inflated).arrayBuffer());
}

function mergeStreams(sorted: ArrayBuffer): Uint8Array<ArrayBuffer> {
  const { exports } = new WebAssembly.Instance(new WebAssembly.Module(decodeBase64(merger)));
  const { memory, merge } = exports as unknown as Merger;
  const places = new DataView(sorted);
  const length = sorted.byteLength;
  const start = places.getUint32(0, true);
  const end = places.getUint32(4 * STREAMS, true);
  memory.grow(Math.ceil((2 * length) / PAGE_BYTES));
  // The second copy's streams are overwritten, and what follows them stays.
  const bytes = new Uint8Array(memory.buffer);
  for (const at of [0, length]) bytes.set(new Uint8Array(sorted), at);
  merge(length + start, length + end);
  return bytes.subarray(length + start, 2 * length);
}

function decodeBase64(text: string): Uint8Array<ArrayBuffer> {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return bytes;
}
