// The JSON of a request to a backend. A message is written once, however often it is posted.

import type { Message } from "../message.js";
import { type Version, versionOf } from "../run/versions.js";

/** A body's `messages`, each as JSON already. */
class WrittenMessages {
  constructor(readonly items: string[]) {}
}

/** Gives the value for a body's field `messages`. */
export type HistoryWriter = (messages: readonly Message[]) => object;

/** `toWire` gives what a backend is sent for a message, and may depend on nothing else. */
/* @__NO_SIDE_EFFECTS__ */
export function historyWriter(toWire: (message: Message) => object[]): HistoryWriter {
  const written = new WeakMap<Version, string>();

  function write(message: Message): string {
    const version = versionOf(message);
    const json = written.get(version) ?? toWire(message).map(stringify).join();
    written.set(version, json);
    return json;
  }

  return (messages) => new WrittenMessages(messages.map(write).filter(Boolean));
}

export function toJson(body: object): string {
  const { messages, ...others } = body as { messages?: unknown };
  if (!(messages instanceof WrittenMessages)) return stringify(body);
  // With `messages` as the last field, the JSON ends in its empty list.
  const start = stringify({ ...others, messages: [] }).slice(0, -"]}".length);
  // `join` would copy the whole history, which `fetch` is about to do anyway.
  return `${messages.items.reduce((json, item, at) => json + (at ? "," : "") + item, start)}]}`;
}

/** Half an emoji becomes U+FFFD, since many servers refuse one. Only a lone half is ever escaped. */
function stringify(value: object): string {
  const escapes = /\\(?:\\|ud[89a-f]..)/g;
  return JSON.stringify(value).replace(escapes, (found) => (found.length > 2 ? "\uFFFD" : found));
}
