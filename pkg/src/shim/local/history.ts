// The core keeps the messages that it has read, from one request to the next and from one run of a
// conversation to the next. So a request gives it only the messages and parts that have changed.

import type { Message } from "../message.js";
import { sharedLength } from "../run/fold.js";
import { type Version, versionOf } from "../run/versions.js";
import type { compareContents, HeldContents } from "./contents.js";
import type { Passages } from "./passages.js";
import type { MessageChange, Payloads } from "./payloads.js";

/** In characters, as are the other sizes. A smaller history is read again in no time. */
const MIN_KEPT_SIZE = 2 ** 14;

interface HeldMessage {
  version: Version;
  parts: Version[];
  /** Set if other objects are known to come in its place. */
  contents?: HeldContents;
}

/** What the core holds of one conversation. */
export class CoreHistory {
  /** What stands in for the files and long texts of the messages that are held. */
  payloads: Payloads | undefined;
  /** These two come from a `Keeper`. */
  passages: Passages | undefined;
  compare: typeof compareContents | undefined;
  held: HeldMessage[] = [];
  /** What the core will hold once it has taken the last changes. */
  #offered: HeldMessage[] = [];
  #givenSize = 0;

  constructor(
    /** Without one, it is not kept after its run. */
    readonly key?: string,
    /** Its next run will have other objects for the same messages. */
    readonly isRemade?: boolean,
  ) {}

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
    const held = this.payloads?.rules === fresh.rules ? this.held : [];
    const changes: MessageChange[] = [];
    let isAnyKept = false;
    this.#offered = messages.map((message, index) => {
      const before = held[index];
      const version = versionOf(message);
      const isLast = index === messages.length - 1;
      if (before?.version === version && !isLast) {
        isAnyKept = true;
        return before;
      }
      const compare = before || this.isRemade ? this.compare : undefined;
      // Only the last message of a remade history comes again with the same parts.
      const parts = compare && this.isRemade && !isLast ? [] : message.parts.map(versionOf);
      const sameParts = sharedLength(parts, before?.parts ?? []);
      const compared = compare?.(message, sameParts, before?.contents);
      const keptParts = compared?.keptParts ?? sameParts;
      isAnyKept ||= compared?.isSame || keptParts > 0;
      if (!compared?.isSame || isLast)
        changes.push({ ...message, parts: message.parts.slice(keptParts), index, keptParts });
      return { version, parts, contents: compared?.contents };
    });
    if (!isAnyKept) {
      this.payloads = fresh;
      this.#givenSize = 0;
    }
    // A run that ends now may leave the core with only some of the changes.
    this.held = [];
    return { changes, payloads: this.payloads as Kind };
  }

  /** Counts JSON that the core is given. */
  count(json: string): void {
    this.#givenSize += json.length;
  }

  /** The core has built a request, and so has taken every change. Its passages are all here. */
  confirm(): void {
    this.held = this.#offered;
  }
}
