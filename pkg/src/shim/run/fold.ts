// Answers a question about a whole history by reading only the messages that are new to it.

import type { Message } from "../message.js";
import { type Version, versionOf } from "./versions.js";

/** How many messages two lists begin with alike. It compares references, and reads no message. */
export function sharedLength(one: readonly object[], other: readonly object[]): number {
  let length = 0;
  while (length < one.length && one[length] === other[length]) length++;
  return length;
}

/**
 * Makes a `reduce` over messages that goes on from where its last call for the same conversation
 * left off. Every partial result is kept, so one that is changed in place changes for all branches.
 */
/* @__NO_SIDE_EFFECTS__ */
export function historyFold<Result>(
  initial: Result,
  add: (before: Result, message: Message, index: number) => Result,
): (messages: readonly Message[]) => Result {
  // By the first message, whose version is new whenever an app hands the history in again.
  const known = new WeakMap<Version, { messages: readonly Message[]; results: Result[] }>();
  return (messages) => {
    if (!messages[0]) return initial;
    const key = versionOf(messages[0]);
    const { messages: before = [], results = [initial] } = known.get(key) ?? {};
    for (let at = sharedLength(messages, before); at < messages.length; at++) {
      results[at + 1] = add(results[at] as Result, messages[at] as Message, at);
    }
    known.set(key, { messages, results });
    return results[messages.length] as Result;
  };
}

/** Makes a `some` over messages that tests each only once. */
/* @__NO_SIDE_EFFECTS__ */
export function historySome(
  test: (message: Message) => boolean,
): (messages: readonly Message[]) => boolean {
  return historyFold(false, (isFound, message) => isFound || test(message));
}
