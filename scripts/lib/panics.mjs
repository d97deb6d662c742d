// In a browser, Rust's panics format a message that goes nowhere, and then trap.

/** Functions of Rust's own library that never return. */
const PANICS =
  /^(core|alloc)[^:]*::(panicking::|str::slice_error_fail|slice::index::slice_index_fail|raw_vec::handle_error|(option|result)::(unwrap|expect)_failed)/;

/**
 * Makes each of them trap at once, so that wasm-opt can drop the formatting.
 * @param {string} module in wasm's text format, as wasm-dis writes it
 */
export function trapOnPanic(module) {
  return module.replace(/^ \(func \$(\S+).*\n(?: {2}\(local .*\n)*/gm, (head, name) =>
    PANICS.test(name) ? `${head}  (unreachable)\n` : head,
  );
}
