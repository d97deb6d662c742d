// A stored reply is what a page may see, which is usually no cost. But a sub-agent that another
// process takes over must know what it has spent of its own `maxCost`, so that is kept beside it.

import {
  allToolParts,
  mapToolParts,
  type Message,
  notesOf,
  toolNotesOf,
  withNotes,
  withToolNotes,
} from "../../shim/message.js";
import { isOpen } from "../../shim/run/call-state.js";
import type { HiddenErrors } from "../mask.js";

const keyOf = ({ id }: Message): string => `cost:${id}`;

/** Adds the cost so far of each sub-agent in the reply that has not ended. */
export function withHiddenCosts(
  hidden: HiddenErrors | undefined,
  reply: Message,
): HiddenErrors | undefined {
  const costs = allToolParts([reply]).flatMap((part) => {
    const last = isOpen(part) ? toolNotesOf(part).messages?.at(-1) : undefined;
    const cost = notesOf(last).usage?.cost;
    return last && cost !== undefined ? [[keyOf(last), String(cost)] as const] : [];
  });
  return costs.length > 0 ? { ...hidden, ...Object.fromEntries(costs) } : hidden;
}

export function revealCosts(reply: Message, hidden: HiddenErrors): Message {
  return mapToolParts(reply, (part) => {
    const { messages } = toolNotesOf(part);
    const last = messages?.at(-1);
    if (!messages || !last) return part;
    let revealed = revealCosts(last, hidden);
    if (Object.hasOwn(hidden, keyOf(last))) {
      const usage = { ...notesOf(last).usage, cost: Number(hidden[keyOf(last)]) };
      revealed = withNotes(revealed, { usage });
    }
    if (revealed === last) return part;
    return withToolNotes(part, { messages: [...messages.slice(0, -1), revealed] });
  });
}
