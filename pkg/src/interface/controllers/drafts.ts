/** A message that has not been sent. */
export interface Draft {
  text: string;
  files: readonly File[];
}

export const EMPTY_DRAFT: Draft = { text: "", files: [] };

export function joinDrafts(first: Draft, second: Draft): Draft {
  const text = [first.text, second.text].filter(Boolean).join("\n");
  return { text, files: [...first.files, ...second.files] };
}

/**
 * A draft for each of a chat's threads. Given a `scope`, their text is also kept in `localStorage`,
 * which writes at once, so a reload in the middle of a word loses nothing.
 */
export class Drafts {
  readonly #drafts = new Map<string, Draft>();

  constructor(private readonly scope?: string) {}

  get(threadId: string): Draft {
    const stored = (): string => this.#stored(threadId, (key) => localStorage.getItem(key)) ?? "";
    return this.#drafts.get(threadId) ?? { text: stored(), files: [] };
  }

  set(threadId: string, { text, files }: Draft): void {
    if (text || files.length > 0) this.#drafts.set(threadId, { text, files });
    else this.#drafts.delete(threadId);
    this.#stored(threadId, (key) =>
      text ? localStorage.setItem(key, text) : localStorage.removeItem(key),
    );
  }

  #stored<Value>(threadId: string, use: (key: string) => Value): Value | undefined {
    if (this.scope === undefined) return undefined;
    try {
      return use(`millrace.draft ${JSON.stringify([this.scope, threadId])}`);
    } catch {
      // `localStorage` may be missing, blocked or full. The draft then lasts as long as the page.
      return undefined;
    }
  }
}
