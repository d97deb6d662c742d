// The difference between two versions of a message, so that a save writes only what changed.

import type { Key, Patch } from "../../../generated/types.js";

/** Patches that turn `before` into `after`. What kept its identity is not looked into. */
export function diff(
  before: unknown,
  after: unknown,
  path: Key[] = [],
  found: Patch[] = [],
): Patch[] {
  if (before === after) return found;
  if (after === undefined) {
    found.push({ op: "remove", path });
  } else if (typeof before === "string" && typeof after === "string" && after.startsWith(before)) {
    found.push({ op: "append", path, value: after.slice(before.length) });
  } else if (Array.isArray(before) && Array.isArray(after) && after.length >= before.length) {
    // JSON has `null` where an array has `undefined`.
    for (const [at, item] of after.entries()) {
      if (item !== before[at] || at >= before.length)
        diff(before[at], item ?? null, [...path, at], found);
    }
  } else if (isPlain(before) && isPlain(after)) {
    for (const key of new Set([...Object.keys(before), ...Object.keys(after)])) {
      diff(fieldOf(before, key), fieldOf(after, key), [...path, key], found);
    }
  } else {
    found.push({ op: "set", path, value: after });
  }
  return found;
}

/** Whatever the order of their keys, which a database need not keep. */
export function isSameJson(one: unknown, other: unknown): boolean {
  return diff(one, other).length === 0;
}

/** Whether a patch of a message takes back a part or its text, which storage must then not keep. */
export function erasesText({ op, path }: Patch): boolean {
  return op !== "append" && path[0] === "parts" && (path.length === 1 || path[2] === "text");
}

function isPlain(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && !!value && !Array.isArray(value) && !("toJSON" in value);
}

function fieldOf(object: Record<string, unknown>, key: string): unknown {
  return Object.hasOwn(object, key) ? object[key] : undefined;
}
