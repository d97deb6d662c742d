// The one assertion of `checkStorage` and `checkStore`.

import { fatal } from "../../shim/error.js";

/** Throws, naming the rule, unless both have the same JSON. */
export function same(rule: string, actual: unknown, expected: unknown): void {
  const [got, wanted] = [actual, expected].map((value) => JSON.stringify(value, sortKeys));
  if (got !== wanted) throw fatal("storage", `${rule}: expected ${wanted}, but got ${got}.`);
}

/** A database need not keep the order of keys. */
function sortKeys(_: string, value: unknown): unknown {
  if (typeof value !== "object" || !value || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([one], [other]) => (one < other ? -1 : 1)));
}
