import type { ReactiveControllerHost } from "lit";
import { internalsOf } from "../../conversation/chat/internals.js";
import type { Chat } from "../../conversation/chat/types.js";
import { type Message, textOf } from "../../shim/message.js";
import type { Thread } from "../../shim/run/state.js";
import { uniqueBy } from "../../shim/unique.js";

/** Without case or accents, so that `cafe` finds `Café`. */
const fold = (text: string): string =>
  text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase();

/** A pause in typing, after which a server is asked. */
const TYPING_MS = 150;
/** While threads are being read, the list is drawn again only this often. */
const REDRAW_MS = 100;

/** What a server's index gave for a query. */
interface Found {
  query: string;
  threads: Thread[];
  next?: string;
}

/** Finds threads by their title at once, and by their messages as those are read or a server answers. */
export class ThreadSearch {
  query = "";
  #chat: Chat | undefined;
  /** By id: each thread's folded text, as it was when the search began. */
  #texts = new Map<string, string>();
  #isReading = false;
  #found: Found | undefined;

  constructor(private readonly host: Pick<ReactiveControllerHost, "requestUpdate">) {}

  get isReading(): boolean {
    return this.#isReading;
  }

  /** Whether a server has more matches, or `undefined` if no server is being searched. */
  get hasMore(): boolean | undefined {
    return this.#found && !!this.#found.next;
  }

  async loadMore(): Promise<void> {
    const found = this.#found;
    const page =
      found &&
      this.#chat &&
      (await internalsOf(this.#chat)?.backend()?.search?.(found.query, found.next));
    if (page && found === this.#found) {
      this.#found = {
        query: found.query,
        threads: [...found.threads, ...(page.threads ?? [])],
        next: page.next,
      };
    }
  }

  /** The threads that have every word of the query. */
  filter(threads: Thread[], chat: Chat): Thread[] {
    const words = fold(this.query).split(/\s+/).filter(Boolean);
    if (words.length === 0 || chat !== this.#chat) {
      this.#chat = chat;
      this.#texts = new Map();
      this.#found = undefined;
    }
    if (words.length === 0) return threads;
    if (internalsOf(chat)?.backend()?.search) {
      if (this.#found?.query !== this.query && !this.#isReading) void this.#ask(chat);
      const listed = new Map(threads.map((thread) => [thread.id, thread]));
      const named = threads.filter(({ title = "" }) =>
        words.every((word) => fold(title).includes(word)),
      );
      const found = this.#found?.threads.map((thread) => listed.get(thread.id) ?? thread) ?? [];
      return uniqueBy([...named, ...found], ({ id }) => id).sort(
        (a, b) => (b.updatedAt ?? 0) - (a.updatedAt ?? 0),
      );
    }
    const unread = threads.filter(({ id }) => !this.#texts.has(id));
    if (unread.length > 0 && !this.#isReading) void this.#read(unread, chat);
    return threads.filter(({ id, title = "" }) => {
      const places = [fold(title), this.#texts.get(id) ?? ""];
      return words.every((word) => places.some((text) => text.includes(word)));
    });
  }

  async #ask(chat: Chat): Promise<void> {
    this.#isReading = true;
    await new Promise((resolve) => setTimeout(resolve, TYPING_MS));
    const { query } = this;
    // Without the server, the titles on show are still searched.
    const page = query.trim()
      ? await internalsOf(chat)
          ?.backend()
          ?.search?.(query)
          .catch(() => {})
      : undefined;
    if (chat === this.#chat)
      this.#found = { query, threads: page?.threads ?? [], next: page?.next };
    this.#isReading = false;
    this.host.requestUpdate();
  }

  /** Reads until it is time to show what was found. Drawing the list asks for the rest. */
  async #read(threads: Thread[], chat: Chat): Promise<void> {
    const texts = this.#texts;
    const redrawAt = performance.now() + REDRAW_MS;
    this.#isReading = true;
    for (const { id } of threads) {
      texts.set(id, await foldedTextOf(id, chat));
      if (texts !== this.#texts || performance.now() >= redrawAt) break;
    }
    this.#isReading = false;
    this.host.requestUpdate();
  }
}

async function foldedTextOf(threadId: string, chat: Chat): Promise<string> {
  try {
    const { messages } = JSON.parse(await chat.exportThread(threadId)) as { messages: Message[] };
    return fold(messages.map(textOf).join("\n"));
  } catch {
    // A backend that cannot export is searched by title.
    return "";
  }
}
