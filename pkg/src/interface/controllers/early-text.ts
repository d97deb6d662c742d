import { lastUser } from "../../conversation/storage/last-user.js";

/** `scope` is that of the last user whom this browser had confirmed, if any. */
type Kept = { text: string; scope?: string };

/**
 * What is typed or sent before a chat can store it: while the chat loads, or while its handler cannot
 * say who the user is. It waits in `sessionStorage`, so only this tab finds it after a reload. It is
 * shown again once the user is known, unless that is another than before.
 */
export class EarlyText {
  readonly #key: string;
  readonly #scopeKey: string;
  /** What an earlier page left. */
  #found: Kept | undefined;
  #sent: string[] = [];
  #written: string;
  #scope: string | undefined;

  constructor(private readonly storageName: string) {
    this.#key = `millrace.early ${JSON.stringify(storageName)}`;
    this.#scopeKey = `millrace.user ${JSON.stringify(storageName)}`;
    try {
      this.#found = (JSON.parse(sessionStorage.getItem(this.#key) ?? "null") as Kept) ?? undefined;
    } catch {
      // Where storage is blocked, nothing was kept either.
    }
    this.#written = this.#found?.text ?? "";
    this.#scope = this.#found?.scope ?? lastUser(this.#scopeKey);
  }

  noteSent(text: string): void {
    this.#sent.push(text);
  }

  /** Keeps what has been sent, and `typed`, which is still in the field. */
  keep(typed: string): void {
    const texts = new Set([this.#found?.text, ...this.#sent, typed]);
    this.#write([...texts].filter(Boolean).join("\n"));
  }

  /** The chat now stores this page's text under `scope`. Gives an earlier page's, if it is theirs. */
  release(scope: string): string {
    const isTheirs = (this.#found?.scope ?? scope) === scope;
    const text = (isTheirs && this.#found?.text) || "";
    if (scope !== this.#scope && scope !== this.storageName) lastUser(this.#scopeKey, scope);
    this.#scope = scope;
    this.#found = undefined;
    this.#sent = [];
    this.#write("");
    return text;
  }

  #write(text: string): void {
    if (text === this.#written) return;
    this.#written = text;
    try {
      if (text) sessionStorage.setItem(this.#key, JSON.stringify({ text, scope: this.#scope }));
      else sessionStorage.removeItem(this.#key);
    } catch {
      // It may be blocked or full. The text then lasts as long as the page.
    }
  }
}
