// Behind a handler, what a tool guardrail adds to a call's input is given to the tool alone. It is
// in no event or message, so a run that takes up an approved call has the guardrails add it again.

import { isObject } from "../run/input.js";

type Fields = Record<string, unknown>;

/** The rewritten input, less the fields and items that the model did not write. */
export function withoutAdded(rewritten: unknown, original: unknown): unknown {
  if (Array.isArray(rewritten) && Array.isArray(original)) {
    return rewritten.slice(0, original.length).map((item, at) => withoutAdded(item, original[at]));
  }
  if (!isObject(rewritten) || !isObject(original)) return rewritten;
  // What is added may be made of what is removed, which is then needed to make it again.
  const keepsRemoved = addsFields(rewritten, original);
  const fields = Object.entries(original).flatMap(([name, value]) => {
    if (Object.hasOwn(rewritten, name))
      return [[name, withoutAdded((rewritten as Fields)[name], value)]];
    return keepsRemoved ? [[name, value]] : [];
  });
  return Object.fromEntries(fields);
}

/** The values that were approved, with what the guardrails have added to them. */
export function withAdded(rewritten: unknown, approved: unknown): unknown {
  if (Array.isArray(rewritten) && Array.isArray(approved)) {
    const items = approved.map((item, at) => withAdded(rewritten[at], item));
    return [...items, ...rewritten.slice(approved.length)];
  }
  if (!isObject(rewritten) || !isObject(approved)) return approved;
  const fields = Object.entries(rewritten).map(([name, value]) => [
    name,
    Object.hasOwn(approved, name) ? withAdded(value, (approved as Fields)[name]) : value,
  ]);
  return { ...(!addsFields(rewritten, approved) && approved), ...Object.fromEntries(fields) };
}

function addsFields(rewritten: object, original: object): boolean {
  return Object.keys(rewritten).some((name) => !Object.hasOwn(original, name));
}
