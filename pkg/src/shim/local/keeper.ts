// Keeps a long conversation from one request to the next. It only saves time, so no request waits
// for this code.

import type { AgentRun, KeptHistory } from "../../../generated/agent-bindings.js";
import { compareContents } from "./contents.js";
import type { CoreHistory } from "./history.js";
import { Passages } from "./passages.js";

/** In characters, for all the conversations that an instance keeps between their runs. */
const MAX_SIZE = 2 ** 23;

export interface Shelved {
  history: CoreHistory;
  kept: KeptHistory;
  /** The ids of the conversation's calls, as its run left it. */
  callIds: string[];
  /** How many of those the core is sure to know. */
  knownCalls: number;
}

/** Holds the histories of one instance's runs that have ended. */
export class Keeper {
  /** By conversation, the least recently used first. */
  readonly #shelf = new Map<string | undefined, Shelved>();

  /** From now on it keeps passages, and compares new objects by what they hold. */
  equip(history: CoreHistory): void {
    history.passages ??= new Passages();
    history.compare = compareContents;
  }

  /** For a run whose conversation has these calls. An id whose call has gone must be free again. */
  take(key: string | undefined, callIds: string[]): Shelved | undefined {
    const shelved = this.#remove(key);
    if (shelved?.callIds.some((id, index) => id !== callIds[index])) shelved.knownCalls = 0;
    return shelved;
  }

  /** Keeps a history that can be used again, at the expense of those that were used longest ago. */
  put(history: CoreHistory, core: AgentRun, callIds: string[], knownCalls: number): void {
    const { key, isLong, size, isRemade, held } = history;
    if (!key || !isLong || size > MAX_SIZE || (isRemade && !held[0]?.contents)) return;
    this.equip(history);
    this.#remove(key)?.kept.free();
    this.#shelf.set(key, { history, kept: core.takeHistory(), callIds, knownCalls });

    let total = [...this.#shelf.values()].reduce((sum, one) => sum + one.history.size, 0);
    for (const [oldKey, oldest] of this.#shelf) {
      if (total <= MAX_SIZE) break;
      total -= oldest.history.size;
      this.#remove(oldKey)?.kept.free();
    }
  }

  #remove(key: string | undefined): Shelved | undefined {
    const shelved = this.#shelf.get(key);
    this.#shelf.delete(key);
    return shelved;
  }
}
