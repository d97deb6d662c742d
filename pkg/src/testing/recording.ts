/** Plain JSON, without credentials. */
export interface Recording {
  version: 1;
  exchanges: RecordedExchange[];
}

export interface RecordedExchange {
  request: { method: string; url: string; body?: string };
  /** Absent if none came. */
  response?: { status: number; headers: Record<string, string>; chunks: Chunk[] };
  /** `open` if the client stopped reading first. */
  end: "complete" | "failed" | "open";
}

/** One read of the body: as text where it is whole UTF-8. */
export type Chunk = string | { base64: string };

/** One character for each byte. */
export function toBinary(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => String.fromCharCode(byte)).join("");
}

export function fromBinary(binary: string): Uint8Array {
  return Uint8Array.from(binary, (character) => character.charCodeAt(0));
}

export function toChunk(bytes: Uint8Array): Chunk {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return { base64: btoa(toBinary(bytes)) };
  }
}

export function fromChunk(chunk: Chunk): Uint8Array {
  return typeof chunk === "string"
    ? new TextEncoder().encode(chunk)
    : fromBinary(atob(chunk.base64));
}
