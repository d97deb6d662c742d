import { randomId } from "../random.js";

/** A thread's attachments. Each is one item, however many messages and versions hold it. */
export class Files {
  /** The ids that storage has. */
  readonly stored = new Set<string>();
  readonly #urls = new Map<string, string>();
  readonly #ids = new Map<string, string>();

  readonly idOf = (url: string): string => this.#ids.get(url) ?? this.add(randomId(), url);

  readonly urlOf = (id: string): string | undefined => this.#urls.get(id);

  add(id: string, url: string): string {
    this.#urls.set(id, url);
    this.#ids.set(url, id);
    return id;
  }

  remove(id: string): void {
    this.#ids.delete(this.#urls.get(id) ?? "");
    this.#urls.delete(id);
    this.stored.delete(id);
  }
}
