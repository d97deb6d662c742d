// Splits a build into a primary module and parts. wasm-split moves the code, and this the data.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { capture, run } from "../commands.mjs";
import { config } from "../config.mjs";
import { segmentsOf, withSegments } from "./binary.mjs";
import { divideFunctions, divideItems } from "./ownership.mjs";
import { readReferences } from "./references.mjs";

/** Starting a new data segment costs about this many bytes. */
const SEGMENT_COST = 6;

/**
 * @param {{ linked: string, optimised: string, folder: string }} files the linker's output, the
 *   same after wasm-opt with its names, and where to keep the files in between
 * @param {{ parts: import("./ownership.mjs").Parts, base?: string }} build
 * @returns {Map<string, Buffer>} "primary", and each part
 */
export function split({ linked, optimised, folder }, { parts, base }) {
  const binary = readFileSync(linked);
  const all = readReferences(binary);
  const items = divideItems(binary, all, parts);
  const functions = divideFunctions(capture(["wasm-dis", optimised]), parts, items, base);
  const names = Object.keys(parts);
  const manifest = join(folder, "parts.txt");
  writeFileSync(
    manifest,
    names.map((name, at) => [name, ...functions[at]].join("\n")).join("\n\n"),
  );
  const output = ["--out-prefix", `${folder}/`, "-o", join(folder, "primary.wasm")];
  const mode = ["--multi-split", "--manifest", manifest];
  run(["wasm-split", ...config.flags.features, ...mode, ...output, optimised]);

  const memory = memoryOf(readFileSync(optimised));
  const [readOnly] = segmentsOf(binary);
  const owners = [items.primary, ...items.parts];
  return new Map(
    ["primary", ...names].map((name, at) => {
      const needed = new Uint8Array(memory.length);
      if (at === 0) needed.fill(1, readOnly.address + readOnly.end - readOnly.start);
      for (const { address, start, end } of owners[at]) {
        if (address !== undefined) needed.fill(1, address, address + end - start);
      }
      const code = readFileSync(join(folder, `${name}.wasm`));
      return [name, withSegments(code, segmentsFor(memory, needed))];
    }),
  );
}

/**
 * The memory as it is at the start.
 * @param {Buffer} binary
 */
function memoryOf(binary) {
  const segments = segmentsOf(binary);
  const memory = Buffer.alloc(Math.max(...segments.map((it) => it.address + it.end - it.start)));
  for (const { address, start, end } of segments) binary.copy(memory, address, start, end);
  return memory;
}

/**
 * Segments that cover the needed bytes. They take in short gaps with their true content, which is
 * safe at any time, since a part's data is all read-only.
 * @param {Buffer} memory
 * @param {Uint8Array} needed
 */
function segmentsFor(memory, needed) {
  /** @type {{ address: number, end: number }[]} */
  const runs = [];
  needed.forEach((isNeeded, at) => {
    const last = runs.at(-1);
    if (!isNeeded) return;
    if (last && at - last.end <= SEGMENT_COST) last.end = at + 1;
    else runs.push({ address: at, end: at + 1 });
  });
  return runs.map(({ address, end }) => ({ address, bytes: memory.subarray(address, end) }));
}
