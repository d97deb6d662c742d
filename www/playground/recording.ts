import { openDB } from "idb";
import { record, type Recording } from "millrace/testing";

const STORE = "exchanges";

const database = openDB("millrace-demo-recording", 1, {
  upgrade: (created) => void created.createObjectStore(STORE),
});

/** Records one connection. What it keeps joins the earlier connections', across reloads. */
export class KeptRecording {
  #recorder = record();
  /** Sorts by time, and is this tab's own. */
  readonly #key = [Date.now(), Math.random()];

  readonly fetch = (url: string, init: RequestInit): Promise<Response> => this.#recorder(url, init);

  async keep(): Promise<void> {
    const { exchanges } = this.#recorder.toJSON();
    if (exchanges.length > 0) await (await database).put(STORE, exchanges, this.#key);
  }

  async whole(): Promise<Recording> {
    await this.keep();
    return { version: 1, exchanges: (await (await database).getAll(STORE)).flat() };
  }

  async discard(): Promise<void> {
    this.#recorder = record();
    await (await database).clear(STORE);
  }
}
