// Works out which code and data only one part of a build can use.
//
// A part holds its entry points, and all that can be reached only through them. So the primary
// module runs without it until one of those is called.
import { ScriptError } from "../commands.mjs";
import { becomesTrap, isSourceLocation, rustName } from "./panics.mjs";

/** @typedef {Record<string, string[]>} Parts patterns for the names of each part's entry points */
/** @typedef {import("./references.mjs").Item} Item */

const NAME = /(?<=\$)[^\s)]+/g;

/**
 * What the primary module needs, and what each part needs besides. Only the linker's output tells
 * an address or a table's slot from any other number.
 * @param {Buffer} linked
 * @param {Item[]} items
 * @param {Parts} parts
 */
export function divideItems(linked, items, parts) {
  const entries = entriesAmong(items, parts, (item) => item.name);
  // Data that is written to stays where it is, and so must all that it points to.
  const roots = items.filter((item) => item.isExported || item.isWritable);
  /** @param {Item} item */
  const usesOf = (item) =>
    becomesTrap(item.name) ? [] : item.uses.filter((used) => !isSourceLocation(linked, used));
  return divide(roots, entries, usesOf);
}

/**
 * The names of the optimised functions that move to each part.
 * @param {string} module in wasm's text format, with names, as wasm-dis writes it
 * @param {Parts} parts
 * @param {ReturnType<typeof divideItems>} items
 * @param {string} [base] a part that is linked whenever any other is, and so can hold what they share
 */
export function divideFunctions(module, parts, items, base) {
  const calls = new Map(
    [...module.matchAll(/^ \(func \$(\S+)[^]*?^ \)/gm)].map(([text, name]) => [
      name,
      text.match(/(?<=call \$)[^\s)]+/g) ?? [],
    ]),
  );
  /** @param {string} kind */
  const namesIn = (kind) =>
    (module.match(new RegExp(`^ \\(${kind} .*`, "gm")) ?? []).flatMap(
      (line) => line.slice(line.indexOf("func ")).match(NAME) ?? [],
    );
  // Slot 0 is the null pointer.
  const table = ["", ...namesIn("elem")];
  if (!module.includes(` ${table.length} ${table.length} funcref)`)) {
    throw new ScriptError("The function table has gaps, so its slots cannot be told apart.");
  }
  /** @param {Set<Item>} users */
  const pointedToBy = (users) => [...users].flatMap(({ slots }) => slots.map((at) => table[at]));

  const entries = entriesAmong([...calls.keys()], parts, rustName);
  const roots = [...namesIn("export"), ...pointedToBy(items.primary)];
  const pointers = items.parts.map(pointedToBy);
  const divided = divide(roots, entries, (name) => calls.get(name) ?? [], pointers);
  const basePart = divided.parts[Object.keys(parts).indexOf(base)];
  /** @param {string} name */
  const ownerOf = (name) => {
    const users = divided.parts.filter((part) => part.has(name));
    // Whatever several parts use stays in the primary module, unless the base is one of them.
    return users.length === 1 ? users[0] : users.find((part) => part === basePart);
  };
  return divided.parts.map((own) =>
    [...own].filter((name) => calls.has(name) && ownerOf(name) === own),
  );
}

/**
 * @template Node
 * @param {Node[]} roots
 * @param {Node[][]} entries of each part
 * @param {(node: Node) => Node[]} usesOf
 * @param {Node[][]} [extras] what else each part uses
 */
function divide(roots, entries, usesOf, extras = []) {
  /**
   * @param {Node[]} from
   * @param {Set<Node>} excluded
   */
  function reachable(from, excluded) {
    const found = new Set(from.filter((node) => !excluded.has(node)));
    for (const node of found) {
      for (const used of usesOf(node)) if (!excluded.has(used)) found.add(used);
    }
    return found;
  }
  const primary = reachable(roots, new Set(entries.flat()));
  const parts = entries.map((own, index) => {
    const foreign = entries.flat().filter((entry) => !own.includes(entry));
    return reachable([...own, ...(extras[index] ?? [])], new Set([...primary, ...foreign]));
  });
  return { primary, parts };
}

/**
 * @template Node
 * @param {Node[]} nodes
 * @param {Parts} parts
 * @param {(node: Node) => string} nameOf
 */
function entriesAmong(nodes, parts, nameOf) {
  return Object.values(parts).map((patterns) =>
    patterns.flatMap((pattern) => {
      const found = nodes.filter((node) => new RegExp(pattern).test(nameOf(node)));
      if (found.length > 0) return found;
      throw new ScriptError(`No function matches "${pattern}". Was it renamed, or inlined?`);
    }),
  );
}
