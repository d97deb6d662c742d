import { openDB } from "idb";
import { record, type Recorder, type Recording } from "millrace/testing";

const STORE = "exchanges";

const database = openDB("millrace-demo-recording", 2, {
  upgrade(opened, oldVersion) {
    // Version 1 did not say which chat an exchange was of, so it may hold deleted ones.
    if (oldVersion > 0) opened.deleteObjectStore(STORE);
    opened.createObjectStore(STORE);
  },
});

/** Arrays sort after every number. */
const keysOf = (threadId: string): IDBKeyRange => IDBKeyRange.bound([threadId], [threadId, []]);

/** Records one connection, thread by thread. What it keeps joins earlier ones', across reloads. */
export class KeptRecording {
  readonly #recorders = new Map<string, Recorder>();
  /** Sorts by time, and is this tab's own. */
  readonly #key = [Date.now(), Math.random()];

  constructor(
    private readonly threadOnShow: () => string,
    private readonly token: string | undefined,
  ) {}

  readonly fetch = (url: string, init: RequestInit): Promise<Response> => {
    const threadId = this.threadOnShow();
    const recorder = this.#recorders.get(threadId) ?? record();
    this.#recorders.set(threadId, recorder);
    return recorder(url, init);
  };

  async keep(): Promise<void> {
    const opened = await database;
    const writes = [...this.#recorders].map(([threadId, recorder]) =>
      opened.put(STORE, recorder.toJSON().exchanges, [threadId, ...this.#key]),
    );
    await Promise.all(writes);
  }

  /** Of the thread on show. */
  async whole(): Promise<Recording> {
    const keys = keysOf(this.threadOnShow());
    await this.keep();
    const exchanges: Recording["exchanges"] = (await (await database).getAll(STORE, keys)).flat();
    // The conversation may quote the token in a request from before it was entered.
    for (const { request } of exchanges) {
      if (this.token) request.body &&= request.body.replaceAll(this.token, "***");
    }
    return { version: 1, exchanges };
  }

  async discard(threadId = this.threadOnShow()): Promise<void> {
    this.#recorders.delete(threadId);
    await (await database).delete(STORE, keysOf(threadId));
  }
}
