// The part of a storage that belongs to the user whom our handler confirms. Until it has confirmed
// one, every call fails, and the chat goes on in memory as it does when any storage fails.

import { MillraceError, toFailure } from "../../shim/error.js";
import { VISITOR_KEY } from "../thread/protocol.js";
import { VERSION } from "./format.js";
import { lastUser } from "./last-user.js";
import type {
  ChatStorage,
  ItemRecord,
  Note,
  SharedTabs,
  StoredThread,
  Tabs,
  ThreadRecord,
} from "./types.js";

/** A tombstone among the chat's own threads, whose title names the first user confirmed. */
const OWNER_ID = "millrace-owner";
/** How long a handler's refusal stands, so that each attempt to save does not ask again. */
const REFUSAL_MS = 10_000;

export class UserStorage implements ChatStorage {
  readonly tabs: SharedTabs | undefined;
  user: string | undefined;
  #scope: Promise<string> | undefined;
  #refusedUntil = 0;
  #isClosed = false;

  constructor(
    private readonly storage: ChatStorage,
    private readonly confirmUser: () => Promise<string>,
    /** The user has signed out, or another has signed in. */
    private readonly onOtherUser: () => void,
  ) {
    const { tabs } = storage;
    this.tabs = tabs && { name: tabs.name, join: (chatId, hear) => this.#join(tabs, chatId, hear) };
    globalThis.document?.addEventListener("visibilitychange", this.#confirmAgain);
  }

  async list(chatId: string): Promise<ThreadRecord[]> {
    const records = await this.storage.list(await this.#scopeOf(chatId));
    return records.filter((record) => record?.id !== OWNER_ID);
  }

  async read(chatId: string, threadId: string, since: number): Promise<StoredThread | undefined> {
    return this.storage.read(await this.#scopeOf(chatId), threadId, since);
  }

  async write(
    chatId: string,
    thread: ThreadRecord,
    items: ItemRecord[],
    expected: number,
  ): Promise<boolean> {
    return this.storage.write(await this.#scopeOf(chatId), thread, items, expected);
  }

  /** A reply, or another tab, has named this user. */
  compare(user: string | undefined): void {
    if (user && user !== this.user) this.#confirmAgain();
  }

  close(): void {
    this.#isClosed = true;
    globalThis.document?.removeEventListener("visibilitychange", this.#confirmAgain);
  }

  #scopeOf(chatId: string): Promise<string> {
    if (this.#refusedUntil > 0 && this.#refusedUntil <= Date.now()) {
      this.#refusedUntil = 0;
      this.#scope = undefined;
    }
    this.#scope ??= this.#findScope(chatId).catch((error: unknown) => {
      const isRefusal = error instanceof MillraceError && (error.status ?? 500) < 500;
      this.#refusedUntil = Date.now() + (isRefusal ? REFUSAL_MS : 0);
      if (!(error instanceof MillraceError)) throw error;
      throw new MillraceError({ ...toFailure(error, "storage"), retryable: true });
    });
    return this.#scope;
  }

  /** Threads that were stored before any user was confirmed go to the first. */
  async #findScope(chatId: string): Promise<string> {
    const user = (this.user ??= await this.#findUser(chatId));
    const ownerOf = async (): Promise<string | undefined> =>
      (await this.storage.read(chatId, OWNER_ID, 0))?.thread.title;
    const claim = { version: VERSION, id: OWNER_ID, revision: 1, deleted: true, title: user };
    let owner = await ownerOf();
    owner ??= (await this.storage.write(chatId, claim, [], 0)) ? user : await ownerOf();
    return owner === user ? chatId : `${chatId}:${user}`;
  }

  /** A visitor's threads belong to the browser, so they open even if the handler cannot be reached. */
  async #findUser(chatId: string): Promise<string> {
    const key = `millrace:${JSON.stringify([this.storage.tabs?.name, chatId])}:last-user`;
    try {
      const user = await this.confirmUser();
      lastUser(key, user);
      return user;
    } catch (error) {
      const last = lastUser(key);
      const isOutage = ((error as MillraceError).status ?? 500) >= 500;
      if (isOutage && last?.startsWith(VISITOR_KEY)) return last;
      throw error;
    }
  }

  /** All users' tabs share a channel, since it is joined before the user is known. */
  #join(shared: SharedTabs, chatId: string, hear: (note: Note) => void): Tabs {
    const tabs = shared.join(chatId, (note) => {
      if (note.type !== "saved" || (this.user && note.user === this.user)) hear(note);
      else this.compare(note.user);
    });
    return {
      get hasLocks() {
        return tabs.hasLocks;
      },
      lock: (threadId, options) => tabs.lock(threadId, options),
      isRunning: (threadId) => tabs.isRunning(threadId),
      whenFree: (threadId, signal) => tabs.whenFree(threadId, signal),
      post: (note) => tabs.post(note.type === "saved" ? { ...note, user: this.user } : note),
      close: () => tabs.close(),
    };
  }

  readonly #confirmAgain = (): void => {
    if (globalThis.document?.hidden) return;
    if (!this.user) return void (this.#refusedUntil &&= Date.now());
    const take = (user: string | undefined): void => {
      if (user !== this.user && !this.#isClosed) this.onOtherUser();
    };
    // A handler that cannot be reached has said nothing about the user.
    this.confirmUser().then(
      take,
      (error: MillraceError) => error.status === 401 && take(undefined),
    );
  };
}
