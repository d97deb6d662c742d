// Reads a binary that is inlined as text. scripts/lib/wasm/pack.mjs explains the format.

const STREAMS = 8;
const TABLE_START = 4 * STREAMS;
const STREAMS_START = TABLE_START + 4 * STREAMS * 256;

export async function unpack(text: string): Promise<Uint8Array<ArrayBuffer>> {
  // Fetching a `data:` URL would be shorter, but `connect-src 'self'` forbids it.
  const gzipped = new Response(decodeBase64(text));
  const inflated = gzipped.body?.pipeThrough(new DecompressionStream("gzip"));
  return mergeStreams(await new Response(inflated).arrayBuffer());
}

function mergeStreams(sorted: ArrayBuffer): Uint8Array<ArrayBuffer> {
  const table = new Uint8Array(sorted, TABLE_START);
  const streams = new Uint8Array(sorted, STREAMS_START);
  const binary = streams.slice();
  const positions = new Int32Array(STREAMS + 1).map((_, index) =>
    index > 0 ? new DataView(sorted).getInt32(4 * index - 4) : 0,
  );
  for (let at = 0, state = 0, end = positions[STREAMS] as number; at < end; at++) {
    const byte = (binary[at] = streams[(positions[state & 7] as number)++] as number);
    state = table[(state << 8) | byte] as number;
  }
  return binary;
}

function decodeBase64(text: string): Uint8Array<ArrayBuffer> {
  const { fromBase64 } = Uint8Array as { fromBase64?: typeof decodeBase64 };
  if (fromBase64) return fromBase64(text);
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return bytes;
}
