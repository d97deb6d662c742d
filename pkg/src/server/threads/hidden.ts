// A page is sent no hidden message, so to a page what follows one follows what came before it.

import { isHidden, type SharedOperation } from "../../conversation/thread/actors.js";
import { nodeOf, type Tree } from "../../conversation/thread/tree.js";

/** This message or, if it is hidden, the nearest before it that is not. */
export function shownId(tree: Tree, id: string): string {
  for (let node = nodeOf(tree, id); node && isHidden(node.message); node = nodeOf(tree, id)) {
    id = node.parentId;
  }
  return id;
}

/** A page that goes on from a message means the hidden ones after it too. */
export function throughHidden(operation: SharedOperation, { path }: Tree): SharedOperation {
  function lastHiddenAfter(id: string): string {
    let index = path.findLastIndex((message) => message.id === id);
    if (index < 0 && id) return id;
    while (isHidden(path[index + 1])) index++;
    return path[index]?.id ?? "";
  }
  if (operation.op === "send" && operation.branch) {
    return { ...operation, parentId: lastHiddenAfter(operation.parentId) };
  }
  if (operation.op !== "resume" || operation.replies?.length) return operation;
  return { ...operation, messageId: lastHiddenAfter(operation.messageId) };
}
