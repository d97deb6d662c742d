import { type IDBPDatabase, openDB } from "idb";
import type { Chat } from "millrace";
import { record, type Recorder, type Recording } from "millrace/testing";
import { promptOf } from "./chat.js";

const STORE = "exchanges";
/** How much of a reply a reload may take from its recording. */
const KEEP_MS = 200;

/** What the visitor had asked when a request was made, so that a playback can ask the same. */
interface Cue {
  prompt?: string;
  messageId?: string;
}

/** `promptAt` is where the prompt stands in the request's body, which has been masked. */
export type Exchange = Recording["exchanges"][number] & {
  promptAt?: [start: number, end: number];
  messageId?: string;
};
type Fetch = (url: string, init: RequestInit) => Promise<Response>;

export function promptIn({ request, promptAt }: Exchange): string | undefined {
  try {
    return promptAt && JSON.parse(`"${request.body?.slice(...promptAt)}"`);
  } catch {
    // The file has been edited.
    return undefined;
  }
}

let opening: Promise<IDBPDatabase | undefined> | undefined;

/** Nothing where storage is blocked. A recording then lasts as long as its connection. */
function database(): Promise<IDBPDatabase | undefined> {
  const open = async (): Promise<IDBPDatabase> =>
    openDB("millrace-demo-recording", 2, {
      upgrade(opened, oldVersion) {
        // Version 1 did not say which chat an exchange was of, so it may hold deleted ones.
        if (oldVersion > 0) opened.deleteObjectStore(STORE);
        opened.createObjectStore(STORE);
      },
    });
  return (opening ??= open().catch(() => undefined));
}

/** Arrays sort after every number. */
const keysOf = (threadId: string): IDBKeyRange => IDBKeyRange.bound([threadId], [threadId, []]);

/** Records one connection, thread by thread. What it keeps joins earlier ones', across reloads. */
export class KeptRecording {
  readonly #threads = new Map<string, { recorder: Recorder; cues: Cue[] }>();
  /** Sorts by time, and is this tab's own. */
  readonly #key = [Date.now(), Math.random()];
  #chat!: Chat;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly send: Fetch | undefined,
    private readonly token?: string,
  ) {}

  /** Keeps what the chat receives as it arrives, and erases that of a thread that is deleted. */
  follow(chat: Chat): void {
    this.#chat = chat;
    chat.listen(({ type, runId }) => {
      if (type === "step.done" || type === "run.done") void this.#keep();
      else if (runId) this.#timer ??= setTimeout(() => this.#keep(), KEEP_MS);
    });
    let listed = chat.getState().threads;
    chat.subscribe(({ threads }) => {
      if (threads === listed) return;
      const kept = new Set(threads.map(({ id }) => id));
      for (const { id } of listed) if (!kept.has(id)) void this.discard(id);
      listed = threads;
    });
  }

  readonly fetch: Fetch = (url, init) => {
    const { messages } = this.#chat.getState();
    const thread = this.#threads.get(this.#threadId) ?? { recorder: record(this.send), cues: [] };
    this.#threads.set(this.#threadId, thread);
    const messageId = messages.findLast(({ role }) => role === "user")?.id;
    thread.cues.push({ prompt: promptOf(messages), messageId });
    return thread.recorder(url, init);
  };

  /** Of the thread on show. */
  async whole(): Promise<Recording> {
    const threadId = this.#threadId;
    await this.#keep();
    const stored = await (await database())?.getAll(STORE, keysOf(threadId));
    const exchanges: Exchange[] = stored?.flat() ?? this.#exchangesOf(threadId);
    // The conversation may quote the token in a request from before it was entered.
    const { token } = this;
    for (const { request } of exchanges) {
      if (token) request.body &&= request.body.replaceAll(token, "*".repeat(token.length));
    }
    return { version: 1, exchanges };
  }

  async discard(threadId = this.#threadId): Promise<void> {
    this.#threads.delete(threadId);
    await (await database())?.delete(STORE, keysOf(threadId));
  }

  get #threadId(): string {
    return this.#chat.getState().threadId ?? "";
  }

  #exchangesOf(threadId: string): Exchange[] {
    const { recorder, cues = [] } = this.#threads.get(threadId) ?? {};
    const exchanges = recorder?.toJSON().exchanges ?? [];
    return exchanges.map((exchange, index): Exchange => {
      const { prompt = "", messageId } = cues[index] ?? {};
      const written = JSON.stringify(prompt).slice(1, -1);
      const start = exchange.request.body?.lastIndexOf(written) ?? -1;
      if (!prompt || start < 0) return { ...exchange, messageId };
      return { ...exchange, messageId, promptAt: [start, start + written.length] };
    });
  }

  async #keep(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const opened = await database();
    const writes = [...this.#threads.keys()].map((threadId) =>
      opened?.put(STORE, this.#exchangesOf(threadId), [threadId, ...this.#key]),
    );
    await Promise.all(writes);
  }
}
