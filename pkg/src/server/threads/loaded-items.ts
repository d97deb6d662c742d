export interface LoadedItem {
  /** `null` if it was removed. */
  value: unknown;
  size: number;
  revision: number;
}

/** A copy takes this many items at most. Beyond that, they are first moved to the shared ones. */
const MAX_RECENT = 256;

/** A thread's items by key. Copies share the older ones, so a turn touches only those that are recent. */
export class LoadedItems {
  /** Never changed, since copies share it. */
  #older: ReadonlyMap<string, LoadedItem> = new Map();
  /** The highest among `#older`. */
  #olderRevision = 0;
  #recent = new Map<string, LoadedItem>();

  get(key: string): LoadedItem | undefined {
    return this.#recent.get(key) ?? this.#older.get(key);
  }

  has(key: string): boolean {
    return !!this.get(key);
  }

  set(key: string, item: LoadedItem): void {
    this.#recent.set(key, item);
  }

  /** Those that were written after this revision. */
  since(revision: number): [key: string, item: LoadedItem][] {
    const found: [string, LoadedItem][] = [];
    if (revision < this.#olderRevision) {
      for (const entry of this.#older) {
        if (entry[1].revision > revision && !this.#recent.has(entry[0])) found.push(entry);
      }
    }
    for (const entry of this.#recent) if (entry[1].revision > revision) found.push(entry);
    return found;
  }

  copy(): LoadedItems {
    if (this.#recent.size > MAX_RECENT) this.#share();
    const copy = new LoadedItems();
    copy.#older = this.#older;
    copy.#olderRevision = this.#olderRevision;
    copy.#recent = new Map(this.#recent);
    return copy;
  }

  #share(): void {
    const all = new Map(this.#older);
    for (const [key, item] of this.#recent) {
      all.set(key, item);
      this.#olderRevision = Math.max(this.#olderRevision, item.revision);
    }
    this.#older = all;
    this.#recent = new Map();
  }
}
