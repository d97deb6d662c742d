// Tells whether a value has the JSON that it had, without writing that. A snapshot shares the value's
// strings, so it is small, and a string that was not replaced is compared in no time.

/** Equal to nothing. It stands for an object that may write itself otherwise each time, as a `Date` may. */
const UNKNOWN = {};

/** An object's keys and values by turns, in their order. */
class Fields {
  constructor(readonly entries: unknown[]) {}
}

export type Snapshot = unknown;

export function snapshotOf(value: unknown): Snapshot {
  try {
    return copyOf(value);
  } catch {
    // It holds itself, or a getter throws. Writing its JSON gives the error that names the cause.
    return UNKNOWN;
  }
}

function copyOf(value: unknown): Snapshot {
  if (typeof value === "function") return UNKNOWN;
  if (typeof value !== "object" || value === null) return value;
  if (!isPlain(value)) return UNKNOWN;
  if (Array.isArray(value)) return value.map(copyOf);
  const entries: unknown[] = [];
  for (const key in value) entries.push(key, copyOf(value[key as keyof object]));
  return new Fields(entries);
}

export function matches(value: unknown, snapshot: Snapshot): boolean {
  if (typeof value !== "object" || value === null) return value === snapshot;
  if (!isPlain(value)) return false;
  if (Array.isArray(value)) {
    if (!Array.isArray(snapshot) || snapshot.length !== value.length) return false;
    for (let at = 0; at < value.length; at++) if (!matches(value[at], snapshot[at])) return false;
    return true;
  }
  if (!(snapshot instanceof Fields)) return false;
  const { entries } = snapshot;
  let at = 0;
  for (const key in value) {
    if (key !== entries[at] || !matches(value[key as keyof object], entries[at + 1])) return false;
    at += 2;
  }
  return at === entries.length;
}

/** Whether its fields are all that its JSON is made from. */
function isPlain(value: object): boolean {
  if ("toJSON" in value) return false;
  return Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype;
}
