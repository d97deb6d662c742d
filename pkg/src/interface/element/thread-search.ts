import type { ReactiveControllerHost } from "lit";
import type { Chat } from "../../conversation/chat/types.js";
import { type Message, textOf } from "../../shim/message.js";
import type { Thread } from "../../shim/run/state.js";

/** Without case or accents, so that `cafe` finds `Café`. */
const fold = (text: string): string =>
  text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase();

/** Finds threads by their title at once, and by their messages as those are read. */
export class ThreadSearch {
  query = "";
  #chat: Chat | undefined;
  /** By id: each thread's folded text, as it was when the search began. */
  #texts = new Map<string, string>();
  #isReading = false;

  constructor(private readonly host: Pick<ReactiveControllerHost, "requestUpdate">) {}

  get isReading(): boolean {
    return this.#isReading;
  }

  /** The threads that have every word of the query. */
  filter(threads: Thread[], chat: Chat): Thread[] {
    const words = fold(this.query).split(/\s+/).filter(Boolean);
    if (words.length === 0 || chat !== this.#chat) {
      this.#chat = chat;
      this.#texts = new Map();
    }
    if (words.length === 0) return threads;
    const unread = threads.find(({ id }) => !this.#texts.has(id));
    if (unread && !this.#isReading) void this.#read(unread.id, chat);
    return threads.filter(({ id, title = "" }) => {
      const places = [fold(title), this.#texts.get(id) ?? ""];
      return words.every((word) => places.some((text) => text.includes(word)));
    });
  }

  /** One at a time: drawing the list again asks for the next. */
  async #read(id: string, chat: Chat): Promise<void> {
    const texts = this.#texts;
    this.#isReading = true;
    try {
      const { messages } = JSON.parse(await chat.exportThread(id)) as { messages: Message[] };
      texts.set(id, fold(messages.map(textOf).join("\n")));
    } catch {
      // A backend that cannot export is searched by title.
      texts.set(id, "");
    }
    this.#isReading = false;
    this.host.requestUpdate();
  }
}
