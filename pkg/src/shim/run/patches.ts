import type { Key, Patch } from "../../../generated/types.js";
import { historyFold } from "./fold.js";
import type { ChatState } from "./state.js";

type Container = Record<Key, unknown>;

/** It may hold the ids of other branches too, so it tells only that a message is not there. */
const idsSeenIn = historyFold<Set<string> | undefined>(undefined, (ids = new Set(), { id }) =>
  ids.add(id),
);

/** Applies patches without touching `state`. Each object on a changed path is copied once. */
export function applyPatches(state: ChatState, patches: readonly Patch[]): ChatState {
  const copies = new Set<unknown>();

  function writable(value: unknown): Container {
    if (copies.has(value)) return value as Container;
    const copy = Array.isArray(value) ? value.slice() : { ...(isContainer(value) && value) };
    copies.add(copy);
    return copy as Container;
  }

  let root = state;
  for (const { op, id, path, value } of patches) {
    let keys = path;
    if (id !== undefined) {
      const mayAdd = path.length === 0 && root.messages === state.messages;
      const isNew = mayAdd && !idsSeenIn(state.messages)?.has(id);
      let index = isNew ? -1 : root.messages.length - 1;
      while (index >= 0 && root.messages[index]?.id !== id) index--;
      if (index < 0 && (op !== "set" || path.length > 0)) continue;
      keys = ["messages", index < 0 ? root.messages.length : index, ...path];
    }
    if (op === "remove" && keys.reduce(get, root) === undefined) continue;

    let parent = writable(root);
    root = parent as unknown as ChatState;
    const last = keys[keys.length - 1] as Key;
    for (let depth = 0; depth < keys.length - 1; depth++) {
      const key = keys[depth] as Key;
      const child = writable(get(parent, key));
      put(parent, key, child);
      parent = child;
    }
    if (op === "set") put(parent, last, value);
    else if (op === "append") put(parent, last, `${get(parent, last) ?? ""}${value}`);
    else if (!Array.isArray(parent)) delete parent[last];
    else if (op === "insert") parent.splice(last as number, 0, value);
    else parent.splice(last as number, 1);
  }
  return root;
}

function isContainer(value: unknown): value is Container {
  return typeof value === "object" && value !== null;
}

function get(parent: unknown, key: Key): unknown {
  return isContainer(parent) && Object.hasOwn(parent, key) ? parent[key] : undefined;
}

function put(parent: Container, key: Key, value: unknown): void {
  // Assigning to this key would replace the prototype.
  if (key === "__proto__") {
    const field = { value, writable: true, enumerable: true, configurable: true };
    Object.defineProperty(parent, key, field);
  } else {
    parent[key] = value;
  }
}
