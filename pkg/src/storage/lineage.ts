import type { TreeNode } from "../chat/tree.js";

/**
 * Makes every node reachable from the top. One whose parent is lost, or is its own descendant,
 * goes under the nearest node before it that is sound. Returns the ids of those that moved.
 */
export function reattach(nodes: Map<string, TreeNode>): string[] {
  const sound = new Set([""]);
  const moved: string[] = [];
  let previous = "";
  for (const id of nodes.keys()) {
    const trail = new Set<string>();
    let [at, top] = [id, id];
    while (!sound.has(at) && !trail.has(at) && nodes.has(at)) {
      trail.add((top = at));
      at = (nodes.get(at) as TreeNode).parentId;
    }
    if (!sound.has(at)) {
      nodes.set(top, { ...(nodes.get(top) as TreeNode), parentId: previous });
      moved.push(top);
    }
    for (const member of trail) sound.add(member);
    previous = id;
  }
  return moved;
}
