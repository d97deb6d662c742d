// What refers to what in the linker's output, read from the relocations that `--emit-relocs` keeps.
// The format is in Linking.md of WebAssembly's tool conventions.
import { Cursor, SECTION, sectionsOf, segmentsOf } from "./binary.mjs";

const FUNCTION_NAMES = 1;
const SYMBOL_TABLE = 8;
const FUNCTION = 0;
const DATA = 1;
const SECTION_SYMBOL = 3;
const UNDEFINED = 0x10;
const EXPLICIT_NAME = 0x40;
const TABLE_INDEX_IN_CODE = 1;
const TABLE_INDEX_IN_DATA = 2;
const TYPE_INDEX = 6;
const WITH_ADDEND = [3, 4, 5, 8, 9, 11];

/**
 * A function, or a piece of data.
 * @typedef {object} Item
 * @property {string} name
 * @property {number} start in the binary
 * @property {number} end
 * @property {Item[]} uses
 * @property {number[]} slots those in the function table whose number it holds
 * @property {number} [address] in memory, for data that is never written to
 * @property {boolean} [isWritable]
 * @property {boolean} [isExported]
 */

/**
 * @param {Buffer} binary
 * @returns {Item[]}
 */
export function readReferences(binary) {
  const sections = sectionsOf(binary);
  const symbols = readSymbols(binary, sections);
  const items = [...new Set(symbols.filter((item) => item !== undefined))];
  for (const [id, name] of [
    [SECTION.code, "reloc.CODE"],
    [SECTION.data, "reloc.DATA"],
  ]) {
    const cursor = new Cursor(binary, sections.get(name).start);
    cursor.number();
    cursor.list(() => {
      const type = cursor.number();
      const offset = cursor.number();
      const index = cursor.number();
      if (WITH_ADDEND.includes(type)) cursor.number();
      if (type === TYPE_INDEX || !symbols[index]) return;
      const at = sections.get(id).start + offset;
      for (const user of items) {
        if (at < user.start || at >= user.end) continue;
        user.uses.push(symbols[index]);
        if (type === TABLE_INDEX_IN_CODE) user.slots.push(new Cursor(binary, at).number());
        if (type === TABLE_INDEX_IN_DATA) user.slots.push(binary.readUInt32LE(at));
      }
    });
  }
  return items;
}

/**
 * The item of each symbol that is a function or data, and is defined here.
 * @param {Buffer} binary
 * @param {ReturnType<typeof sectionsOf>} sections
 * @returns {(Item | undefined)[]}
 */
function readSymbols(binary, sections) {
  const functions = readFunctions(binary, sections);
  const segments = segmentsOf(binary);
  const linking = sections.get("linking");
  const cursor = subsection(binary, { ...linking, start: linking.start + 1 }, SYMBOL_TABLE);
  return cursor.list(() => {
    const kind = cursor.number();
    const flags = cursor.number();
    if (kind !== DATA) {
      const index = cursor.number();
      if (kind !== SECTION_SYMBOL && (!(flags & UNDEFINED) || flags & EXPLICIT_NAME)) cursor.text();
      return kind === FUNCTION ? functions.get(index) : undefined;
    }
    const name = cursor.text();
    if (flags & UNDEFINED) return undefined;
    const index = cursor.number();
    const offset = cursor.number();
    const size = cursor.number();
    // Zeroed data has no segment.
    if (!segments[index]) return undefined;
    const start = segments[index].start + offset;
    // The linker puts read-only data first.
    const address = index === 0 ? segments[0].address + offset : undefined;
    return { name, start, end: start + size, address, isWritable: index > 0, uses: [], slots: [] };
  });
}

/**
 * @param {Buffer} binary
 * @param {ReturnType<typeof sectionsOf>} sections
 * @returns {Map<number, Item>} by index
 */
function readFunctions(binary, sections) {
  const names = subsection(binary, sections.get("name"), FUNCTION_NAMES);
  const nameOf = new Map(names.list(() => [names.number(), names.text()]));
  const imports = WebAssembly.Module.imports(new WebAssembly.Module(binary));
  const first = imports.filter(({ kind }) => kind === "function").length;
  const code = new Cursor(binary, sections.get(SECTION.code).start);
  const exports = new Cursor(binary, sections.get(SECTION.export).start);
  const exported = exports
    .list(() => ({ name: exports.text(), kind: exports.number(), index: exports.number() }))
    .flatMap(({ kind, index }) => (kind === FUNCTION ? index : []));
  return new Map(
    code
      .list(() => code.range())
      .map((range, at) => {
        const index = first + at;
        const name = nameOf.get(index) ?? "";
        const isExported = exported.includes(index);
        return [index, { name, ...range, isExported, uses: [], slots: [] }];
      }),
  );
}

/**
 * @param {Buffer} binary
 * @param {{ start: number, end: number }} section
 * @param {number} wanted
 */
function subsection(binary, { start, end }, wanted) {
  const found = new Cursor(binary, start).sections(end).find(({ id }) => id === wanted);
  return new Cursor(binary, found.start);
}
