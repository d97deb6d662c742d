import type { Message } from "../../shim/message.js";

export interface TreeNode {
  message: Message;
  /** `""` for a first message. */
  parentId: string;
  /** Sorts siblings, oldest first. */
  order: number;
}

export type ReadonlyNodes = Omit<Nodes, "put" | "delete">;

/**
 * The nodes of a tree, by id and by parent. A copy costs one array of references, since all copies
 * share the two indexes. Those only grow, so what one copy adds to them means nothing to another.
 */
export class Nodes {
  size = 0;
  /** Above that of every node. */
  nextOrder = 1;
  /** Stays the same object for as long as no node moves, leaves or gains a sibling. */
  layout: object = {};
  #nodes: (TreeNode | undefined)[] = [];
  /** Where each id is in `#nodes`. */
  #slots = new Map<string, number>();
  /** By parent, every id that any copy has put under it. */
  #childIds = new Map<string, Set<string>>();

  constructor(nodes: Iterable<TreeNode> = []) {
    for (const node of nodes) this.put(node);
  }

  copy(): Nodes {
    const copy = Object.assign(new Nodes(), this);
    copy.#nodes = this.#nodes.slice();
    copy.#slots = this.#slots;
    copy.#childIds = this.#childIds;
    return copy;
  }

  get(id: string): TreeNode | undefined {
    return this.#nodes[this.#slots.get(id) as number];
  }

  has(id: string): boolean {
    return !!this.get(id);
  }

  values(): TreeNode[] {
    return this.#nodes.filter((node) => !!node);
  }

  /** Their ids, oldest first. */
  childrenOf(parentId: string): string[] {
    const nodes = Array.from(this.#childIds.get(parentId) ?? [], (id) => this.get(id));
    const children = nodes.filter((node): node is TreeNode => node?.parentId === parentId);
    return inOrder(children).map(({ message }) => message.id);
  }

  put(node: TreeNode): void {
    const { message, parentId, order } = node;
    const { id } = message;
    const old = this.get(id);
    const siblings = this.#childIds.get(parentId) ?? new Set();
    this.#childIds.set(parentId, siblings.add(id));
    if (old ? old.parentId !== parentId || old.order !== order : siblings.size > 1)
      this.layout = {};
    if (!old) this.size++;
    if (order >= this.nextOrder) this.nextOrder = order + 1;
    const slot = this.#slots.get(id) ?? this.#slots.size;
    this.#slots.set(id, slot);
    this.#nodes[slot] = node;
  }

  delete(id: string): void {
    if (!this.has(id)) return;
    this.#nodes[this.#slots.get(id) as number] = undefined;
    this.size--;
    this.layout = {};
  }
}

/** Oldest first. Two tabs can give the same `order`, so the id decides a tie. */
export function inOrder<Node extends { message: Message; order: number }>(nodes: {
  values(): Iterable<Node>;
}): Node[] {
  return [...nodes.values()].sort(
    (one, other) => one.order - other.order || (one.message.id < other.message.id ? -1 : 1),
  );
}
