// Turns a wasm binary into the text that is inlined. `unpack` in pkg/src/shim/wasm/unpack.ts reverses it.
//
// Opcodes, locals, constants and offsets each have their own statistics, so sorting a binary's
// bytes into one stream for each makes it an eighth smaller after gzip. A state machine picks the
// stream of each byte from the bytes before it. Unpacking runs the same machine, so a byte that it
// misjudges only compresses worse.
import { gzipSync } from "node:zlib";
import { gzipAsync } from "@gfx/zopfli";
import { SECTION, sectionsOf } from "./binary.mjs";

const STREAMS = 8;
/** A state's stream is the state modulo `STREAMS`, so the last three write among the opcodes. */
const [OPCODE, GET, SET, CONSTANT, OFFSET, LONG_OFFSET, LABEL, LONG_CONSTANT] =
  Array(STREAMS).keys();
const INDEX = STREAMS;
const ALIGNMENT = 2 * STREAMS;
const VECTOR_OPCODE = 3 * STREAMS;
const STATES = 4 * STREAMS;

/** @type {[firstOpcode: number, lastOpcode: number, operand: number][]} */
const OPERANDS = [
  [0x02, 0x04, INDEX], // block, loop, if
  [0x0c, 0x0d, LABEL], // br, br_if
  [0x10, 0x10, INDEX], // call
  [0x20, 0x20, GET],
  [0x21, 0x22, SET],
  [0x23, 0x24, INDEX], // globals
  [0x28, 0x3e, ALIGNMENT], // loads and stores
  [0x41, 0x41, CONSTANT],
  [0x42, 0x42, LONG_CONSTANT],
  [0xfc, 0xfc, INDEX],
  [0xfd, 0xfd, VECTOR_OPCODE],
];

/**
 * As 32 bits each, the place of each stream and of the end of the last. Then the machine's table,
 * the streams, and what follows the code. All that is gzipped before base64, since base64 of plain wasm compresses a third worse.
 * @param {Buffer} binary
 * @param {{ isQuick?: boolean }} [options] for a large binary, on which zopfli would take minutes
 */
export async function pack(binary, { isQuick } = {}) {
  const table = Uint8Array.from({ length: STATES * 256 }, (_, at) => nextState(at >> 8, at & 255));
  // What follows the code is mostly text, which is best left in order.
  const codeEnd = sectionsOf(binary).get(SECTION.code).end;
  /** @type {number[][]} */
  const streams = Array.from({ length: STREAMS }, () => []);
  let state = OPCODE;
  for (const byte of binary.subarray(0, codeEnd)) {
    streams[state % STREAMS].push(byte);
    state = table[state * 256 + byte];
  }
  const places = Buffer.alloc(4 * (STREAMS + 1));
  [...streams, []].reduce((start, { length }, index) => {
    places.writeUInt32LE(start, 4 * index);
    return start + length;
  }, places.length + table.length);
  const sorted = Buffer.concat([
    places,
    table,
    Buffer.from(streams.flat()),
    binary.subarray(codeEnd),
  ]);
  if (isQuick) return gzipSync(sorted, { level: 9 }).toString("base64");
  // Ordinary gzip, 4% smaller than zlib's best.
  const gzipped = await gzipAsync(sorted, { numiterations: 15, blocksplittingmax: 0 });
  return Buffer.from(gzipped).toString("base64");
}

/**
 * @param {number} state
 * @param {number} byte
 */
function nextState(state, byte) {
  if (state === OPCODE) {
    return OPERANDS.find(([first, last]) => first <= byte && byte <= last)?.[2] ?? OPCODE;
  }
  // Operands are LEB128, in which a set top bit means that more follows.
  if (byte >= 0x80) return state === OFFSET ? LONG_OFFSET : state;
  return state === VECTOR_OPCODE ? ALIGNMENT : state === ALIGNMENT ? OFFSET : OPCODE;
}
