import { randomId } from "../../shim/random.js";
import { changeFiles, deleteFiles, restoreFiles, stillListed } from "./draft-files.js";

/** A message that has not been sent. */
export interface ComposerDraft {
  text: string;
  files: readonly File[];
}

export const EMPTY_DRAFT: ComposerDraft = { text: "", files: [] };

/** Written to a record just before it is removed, to tell other tabs that its text was sent. */
const SENT = "";

/** A draft that this page shows or has shown, and the record in `localStorage` that has its text. */
interface Entry extends ComposerDraft {
  key?: string;
  /** It was typed in this tab. Otherwise this tab only shows what it found. */
  isOwn?: boolean;
  /** The record that this tab found and then edited. Its tab, if still open, has written it again. */
  editedKey?: string;
}

/** Takes a thread's place in `Drafts`, for what is typed in answer to one of its calls. */
export function promptDraftId(threadId: string, callId: string): string {
  return `${threadId}\n${callId}`;
}

function keysFrom(prefix: string): string[] {
  return Object.keys(localStorage).filter((key) => key.startsWith(prefix));
}

export function joinDrafts(first: ComposerDraft, second: ComposerDraft): ComposerDraft {
  const text = [...new Set([first.text, second.text])].filter(Boolean).join("\n");
  return { text, files: [...new Set([...first.files, ...second.files])] };
}

/**
 * A draft for each of a chat's threads. Given a `scope`, their text is also kept in `localStorage`,
 * which writes at once, so a reload in the middle of a word loses nothing. So are their files.
 *
 * Each page writes records of its own, so two tabs never overwrite each other. A tab with no draft
 * for a thread shows one that another left, and takes it over at the first edit.
 */
export class Drafts {
  readonly #entries = new Map<string, Entry>();
  #pageId: string | undefined;

  constructor(readonly scope?: string) {}

  get(threadId: string): ComposerDraft {
    const { text, files } = this.#entryOf(threadId);
    return { text, files };
  }

  set(threadId: string, { text, files }: ComposerDraft): void {
    const before = this.#entryOf(threadId);
    const entry = { ...before, text, files };
    this.#entries.set(threadId, entry);
    this.#withStorage(() => changeFiles(this.#filesKeyOf(threadId), before.files, files));
    if (text === before.text) return;
    this.#store(threadId, entry);
    const { key } = before;
    if (key !== undefined && key !== entry.key) {
      entry.editedKey = key;
      this.#withStorage(() => localStorage.removeItem(key));
    }
    if (!text) entry.editedKey = undefined;
  }

  /** Makes every tab drop its copy of a draft that is about to be sent. */
  markSent(threadId: string): void {
    const { text, key, editedKey } = this.#entryOf(threadId);
    this.#withStorage(() => {
      for (const candidate of [key, editedKey]) {
        const stored = candidate && localStorage.getItem(candidate);
        if (!stored || !text.includes(stored)) continue;
        localStorage.setItem(candidate, SENT);
        localStorage.removeItem(candidate);
      }
    });
  }

  /** Drops every tab's draft for a thread, and those for its prompts. */
  delete(threadId: string): void {
    this.#entries.delete(threadId);
    const promptPrefix = this.#prefixOf(promptDraftId(threadId, "")).slice(0, -'"]'.length);
    this.#withStorage(() => {
      const keys = [...this.#keysOf(threadId), ...keysFrom(promptPrefix)];
      for (const key of keys) localStorage.removeItem(key);
      deleteFiles(this.#filesKeyOf(threadId));
    });
  }

  /** Follows another tab's change to a record. */
  hear({ key, newValue }: StorageEvent): void {
    for (const [threadId, entry] of this.#entries) {
      if (key === this.#filesKeyOf(threadId))
        entry.files = this.#withStorage(() => stillListed(key, entry.files)) ?? entry.files;
      if (entry.key !== key) continue;
      if (newValue === null && entry.isOwn) this.#store(threadId, entry);
      else entry.text = newValue ?? "";
    }
  }

  #entryOf(threadId: string): Entry {
    const known = this.#entries.get(threadId);
    if (known) return known;
    const found = this.#withStorage((): Entry | undefined => {
      const keys = this.#keysOf(threadId);
      const ownKey = keys.find((key) => key === sessionStorage.getItem(this.#prefixOf(threadId)));
      const key = ownKey ?? keys[0];
      if (key === undefined) return undefined;
      return { text: localStorage.getItem(key) ?? "", files: [], key, isOwn: key === ownKey };
    });
    const files = this.#withStorage(() => restoreFiles(this.#filesKeyOf(threadId))) ?? [];
    const entry = { ...EMPTY_DRAFT, ...found, files };
    this.#entries.set(threadId, entry);
    return entry;
  }

  #store(threadId: string, entry: Entry): void {
    this.#withStorage(() => {
      const prefix = this.#prefixOf(threadId);
      const key = `${prefix} ${(this.#pageId ??= randomId())}`;
      if (entry.text) {
        localStorage.setItem(key, entry.text);
        // This is how the tab knows its own record after a reload.
        sessionStorage.setItem(prefix, key);
      } else {
        localStorage.removeItem(key);
        sessionStorage.removeItem(prefix);
      }
      entry.key = key;
      entry.isOwn = true;
    });
  }

  #prefixOf(threadId: string): string {
    return `millrace.draft ${JSON.stringify([this.scope, threadId])}`;
  }

  #filesKeyOf(threadId: string): string {
    return `millrace.files ${JSON.stringify([this.scope, threadId])}`;
  }

  #keysOf(threadId: string): string[] {
    return keysFrom(this.#prefixOf(threadId));
  }

  #withStorage<Value>(use: () => Value): Value | undefined {
    if (this.scope === undefined) return undefined;
    try {
      return use();
    } catch {
      // `localStorage` may be missing, blocked or full. The draft then lasts as long as the page.
      return undefined;
    }
  }
}
