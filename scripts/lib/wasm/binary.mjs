// Reads and writes wasm's binary format.

export const SECTION = { custom: 0, export: 7, code: 10, data: 11, dataCount: 12 };
const I32_CONST = 0x41;
const END = 0x0b;

export class Cursor {
  /**
   * @param {Buffer} bytes
   * @param {number} at
   */
  constructor(bytes, at = 0) {
    this.bytes = bytes;
    this.at = at;
  }

  /** Unsigned LEB128. A signed one has the same length, so this also skips it. */
  number() {
    let value = 0;
    let scale = 1 / 128;
    do value += (this.bytes[this.at] & 0x7f) * (scale *= 128);
    while (this.bytes[this.at++] >= 0x80);
    return value;
  }

  /** Bytes that follow their length. */
  range() {
    const length = this.number();
    return { start: this.at, end: (this.at += length) };
  }

  text() {
    const { start, end } = this.range();
    return this.bytes.toString("utf8", start, end);
  }

  /**
   * Items that follow their count.
   * @template Item
   * @param {() => Item} read
   */
  list(read) {
    return Array.from({ length: this.number() }, read);
  }

  /**
   * Sections or subsections, up to `end`.
   * @param {number} end
   */
  sections(end) {
    const sections = [];
    while (this.at < end) sections.push({ id: this.number(), ...this.range() });
    return sections;
  }
}

/**
 * A module's sections, by id or, for custom ones, by name. `start` is after any name.
 * @param {Buffer} binary
 * @returns {Map<number | string, { start: number, end: number }>}
 */
export function sectionsOf(binary) {
  const entries = new Cursor(binary, 8).sections(binary.length).map(({ id, start, end }) => {
    const cursor = new Cursor(binary, start);
    return [id === SECTION.custom ? cursor.text() : id, { start: cursor.at, end }];
  });
  return new Map(entries);
}

/**
 * The data segments, which must all be active and at a constant address.
 * @param {Buffer} binary
 */
export function segmentsOf(binary) {
  const cursor = new Cursor(binary, sectionsOf(binary).get(SECTION.data).start);
  return cursor.list(() => {
    const [, , address] = [cursor.number(), cursor.number(), cursor.number(), cursor.number()];
    return { address, ...cursor.range() };
  });
}

/**
 * The same module with other data, and no custom sections.
 * @param {Buffer} binary
 * @param {{ address: number, bytes: Uint8Array }[]} segments
 */
export function withSegments(binary, segments) {
  const kept = new Cursor(binary, 8)
    .sections(binary.length)
    .filter(({ id }) => ![SECTION.custom, SECTION.data, SECTION.dataCount].includes(id))
    .map(({ id, start, end }) => [id, ...sized(binary.subarray(start, end))]);
  const data = segments.flatMap(({ address, bytes }) => {
    return [0, I32_CONST, ...leb128(address), END, ...sized(bytes)];
  });
  const section = [SECTION.data, ...sized([...leb128(segments.length), ...data])];
  return Buffer.from([...binary.subarray(0, 8), ...kept.flat(), ...section]);
}

/** @param {Uint8Array | number[]} bytes */
function sized(bytes) {
  return [...leb128(bytes.length), ...bytes];
}

/**
 * Reads the same as signed and as unsigned.
 * @param {number} value
 * @returns {number[]}
 */
function leb128(value) {
  return value < 0x40 ? [value] : [(value & 0x7f) | 0x80, ...leb128(value >> 7)];
}
