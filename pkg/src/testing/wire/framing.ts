export interface WireFrame {
  event?: string;
  /** A string is sent as it is, and anything else as JSON. */
  data: unknown;
  /** Whether it carries content. A cut stream ends at the last frame that does. */
  isDelta?: boolean;
}

export interface Framing {
  contentType: string;
  encode: (frame: WireFrame) => Uint8Array;
}

export const serverSentEvents: Framing = {
  contentType: "text/event-stream",
  encode({ event, data }) {
    const text = typeof data === "string" ? data : JSON.stringify(data);
    return utf8(`${event ? `event: ${event}\n` : ""}data: ${text}\n\n`);
  },
};

/** AWS's binary framing: two lengths and their CRC, headers, payload, and a CRC of it all. */
export const awsEventStream: Framing = {
  contentType: "application/vnd.amazon.eventstream",
  encode({ event = "", data }) {
    const headers = [
      ...stringHeader(":event-type", event),
      ...stringHeader(":content-type", "application/json"),
      ...stringHeader(":message-type", "event"),
    ];
    const payload = utf8(JSON.stringify(data));
    const end = 12 + headers.length + payload.length;
    const bytes = new Uint8Array(end + 4);
    const view = new DataView(bytes.buffer);
    view.setUint32(0, bytes.length);
    view.setUint32(4, headers.length);
    view.setUint32(8, crc32(bytes.subarray(0, 8)));
    bytes.set(headers, 12);
    bytes.set(payload, 12 + headers.length);
    view.setUint32(end, crc32(bytes.subarray(0, end)));
    return bytes;
  },
};

/** `name` and `value` are ASCII, and shorter than 256 bytes. */
function stringHeader(name: string, value: string): number[] {
  const stringType = 7;
  return [name.length, ...utf8(name), stringType, 0, value.length, ...utf8(value)];
}

function crc32(bytes: Uint8Array): number {
  let crc = ~0;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc >>> 0;
}

function utf8(text: string): Uint8Array {
  return new TextEncoder().encode(text);
}
