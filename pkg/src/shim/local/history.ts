// The core keeps the messages that it has read, from one request to the next and from one run of a
// conversation to the next. So a request gives it only the messages and parts that have changed.

import type { AgentRun, KeptHistory } from "../../../generated/agent-bindings.js";
import type { Message } from "../message.js";
import type { ActiveRun } from "../run/active-run.js";
import { type Version, versionOf } from "../run/versions.js";
import type { MessageChange, Payloads } from "./payloads.js";

/** In characters, as are the other sizes. A smaller history is read again in no time. */
const MIN_KEPT_SIZE = 2 ** 14;
/** For all the conversations that an instance keeps between their runs. */
const MAX_KEPT_SIZE = 2 ** 23;

interface HeldMessage {
  version: Version;
  parts: Version[];
}

/** What the core holds of one conversation. */
export class CoreHistory {
  /** What stands in for the files and long texts of the messages that are held. */
  payloads: Payloads | undefined;
  #held: HeldMessage[] = [];
  /** What the core will hold once it has taken the last changes. */
  #offered: HeldMessage[] = [];
  #givenSize = 0;

  /** Without a `key`, it is not kept after its run. */
  constructor(readonly key?: string) {}

  /** An upper bound, since what was replaced still counts. */
  get size(): number {
    return this.#givenSize + (this.payloads?.size ?? 0);
  }

  get isLong(): boolean {
    return this.size >= MIN_KEPT_SIZE;
  }

  /**
   * The last message is always among the changes, since the core's history ends with it. `payloads`
   * are those to withhold them with: `fresh`, unless something that is kept has stand-ins of its own.
   */
  changesIn<Kind extends Payloads>(
    messages: readonly Message[],
    fresh: Kind,
  ): { changes: MessageChange[]; payloads: Kind } {
    const held = this.payloads?.rules === fresh.rules ? this.#held : [];
    const changes: MessageChange[] = [];
    let isAnyKept = false;
    this.#offered = messages.map((message, index) => {
      const before = held[index];
      const version = versionOf(message);
      if (before?.version === version && index < messages.length - 1) {
        isAnyKept = true;
        return before;
      }
      const parts = message.parts.map(versionOf);
      const firstNew = parts.findIndex((part, at) => part !== before?.parts[at]);
      const keptParts = firstNew < 0 ? parts.length : firstNew;
      isAnyKept ||= keptParts > 0;
      changes.push({ ...message, parts: message.parts.slice(keptParts), index, keptParts });
      return { version, parts };
    });
    if (!isAnyKept) {
      this.payloads = fresh;
      this.#givenSize = 0;
    }
    // A run that ends now may leave the core with only some of the changes.
    this.#held = [];
    return { changes, payloads: this.payloads as Kind };
  }

  /** Counts JSON that the core is given. */
  count(json: string): void {
    this.#givenSize += json.length;
  }

  /** The core has built a request, and so has taken every change. */
  confirm(): void {
    this.#held = this.#offered;
  }
}

interface Shelved {
  history: CoreHistory;
  kept: KeptHistory;
}

/** By instance, and then by conversation, the least recently used first. */
const shelves = new WeakMap<object, Map<string, Shelved>>();

/** Gives a new run of the core what the last run of its conversation held, if that is still kept. */
export function takeHistory(instance: object, core: AgentRun, key?: string): CoreHistory {
  const shelf = shelves.get(instance);
  const shelved = key ? shelf?.get(key) : undefined;
  if (!key || !shelved) return new CoreHistory(key);
  shelf?.delete(key);
  core.setHistory(shelved.kept);
  return shelved.history;
}

/** Keeps the history of a run that has ended, at the expense of those that were used longest ago. */
export function shelveHistory(instance: object, core: AgentRun, history: CoreHistory): void {
  const { key } = history;
  if (!key || !history.isLong || history.size > MAX_KEPT_SIZE) return;
  const shelf = shelves.get(instance) ?? new Map<string, Shelved>();
  shelves.set(instance, shelf);
  shelf.get(key)?.kept.free();
  shelf.delete(key);
  shelf.set(key, { history, kept: core.takeHistory() });

  let total = [...shelf.values()].reduce((sum, one) => sum + one.history.size, 0);
  for (const [oldKey, oldest] of shelf) {
    if (total <= MAX_KEPT_SIZE) break;
    total -= oldest.history.size;
    oldest.kept.free();
    shelf.delete(oldKey);
  }
}

/**
 * Only a chat, and a handler with a store, come back with the same objects. Two conversations that
 * share a key cost time and nothing else, since versions decide what is kept.
 */
export function historyKeyOf({ request, display }: ActiveRun): string | undefined {
  // A task's run asks no model, and must leave the history to the runs that do.
  if (request.lineage?.isTask) return undefined;
  if (request.surface !== "chat" && !request.isHistoryChecked) return undefined;
  return display.read().messages[0]?.id;
}
