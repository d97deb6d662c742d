// In a browser, Rust's panics format a message that goes nowhere, and then trap.

/** Functions of Rust's own library that never return. */
const PANICS =
  /^<?(core|alloc)::(panicking::|str::slice_error_fail|slice::index::slice_index_fail|raw_vec::handle_error|alloc::handle_alloc_error|.*::(unwrap|expect|assert)_failed|.*::len_mismatch_fail)/;
/** Only panics format with `{:?}`. wasm-opt cannot tell, since these are called through a table. */
const DEBUG_FORMATTING = / as core::fmt::Debug>::fmt\b/;
/** The core keeps numbers as text, so serde_json's float printer is linked but never called. */
const FLOAT_PRINTING = /^<?zmij::/;
/** serde_json parses only numbers that our reader has passed, so it never has an error to place. */
const SERDE_JSON_ERRORS =
  /^<serde_json::(de::Deserializer<.*>>::(peek_)?error$|error::Error>::fix_position)/;

/** @param {string} name of a Rust function */
export function becomesTrap(name) {
  return [PANICS, DEBUG_FORMATTING, FLOAT_PRINTING, SERDE_JSON_ERRORS].some((pattern) =>
    pattern.test(name),
  );
}

/**
 * Makes each of them trap at once, so that wasm-opt can drop the formatting.
 * @param {string} module in wasm's text format, as wasm-dis writes it
 */
export function trapOnPanic(module) {
  return module.replace(/^ \(func \$(\S+).*\n(?: {2}\(local .*\n)*/gm, (head, name) =>
    becomesTrap(rustName(name)) ? `${head}  (unreachable)\n` : head,
  );
}

/**
 * Whether this is the file, line and column that a panic would print.
 * @param {Buffer} linked
 * @param {import("./references.mjs").Item} item
 */
export function isSourceLocation(linked, { address, start, end, uses }) {
  if (address === undefined || end - start !== 16 || uses.length !== 1) return false;
  return linked.toString("latin1", uses[0].start, uses[0].end).endsWith(".rs\0");
}

/**
 * Undoes the text format's escapes.
 * @param {string} name
 */
export function rustName(name) {
  return decodeURIComponent(name.replaceAll("\\", "%"));
}
