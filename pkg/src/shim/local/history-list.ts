import type { Message } from "../message.js";
import { historyFold } from "../run/fold.js";

interface Link<Item> {
  items: Item[];
  before: Link<Item> | undefined;
}

/** Makes a `flatMap` over messages that reads each only once. */
export function historyList<Item>(
  itemsIn: (message: Message, index: number) => Item[],
): (messages: readonly Message[]) => Item[] {
  const lastLinkIn = historyFold<Link<Item> | undefined>(undefined, (before, message, index) => {
    const items = itemsIn(message, index);
    return items.length > 0 ? { items, before } : before;
  });
  return (messages) => {
    const found: Item[] = [];
    for (let link = lastLinkIn(messages); link; link = link.before) {
      for (let at = link.items.length - 1; at >= 0; at--) found.push(link.items[at] as Item);
    }
    return found.reverse();
  };
}
