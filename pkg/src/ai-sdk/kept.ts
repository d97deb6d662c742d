// Keeps the messages that an AI SDK chat has yet to deliver, so that they outlive a reload.

import type { ListedMessage } from "./requests.js";

/** Those of one user in one chat. Where `localStorage` is missing, blocked or full, it keeps none. */
export class KeptMessages {
  readonly #key: string;

  constructor(user: string, chatUrl: string) {
    this.#key = `millrace:unsent:${JSON.stringify([user, chatUrl])}`;
  }

  /** Oldest first. */
  read(): ListedMessage[] {
    try {
      return JSON.parse(localStorage.getItem(this.#key) ?? "[]") as ListedMessage[];
    } catch {
      return [];
    }
  }

  add(message: ListedMessage): void {
    const kept = this.read();
    if (!kept.some(({ id }) => id === message.id)) this.#write([...kept, message]);
  }

  remove(ids: string[]): void {
    this.#write(this.read().filter(({ id }) => !ids.includes(id)));
  }

  #write(messages: ListedMessage[]): void {
    try {
      if (messages.length > 0) localStorage.setItem(this.#key, JSON.stringify(messages));
      else localStorage.removeItem(this.#key);
    } catch {
      // The message is still delivered, for as long as the page stays open.
    }
  }
}
