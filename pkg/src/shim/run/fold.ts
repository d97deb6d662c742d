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
  // By the first message, so that nothing here outlives that.
  const known = new WeakMap<Message, [Version, readonly Message[], Result[]]>();
  return (messages) => {
    const [first] = messages;
    if (!first) return initial;
    const version = versionOf(first);
    const [lastVersion, last = [], results = [initial]] = known.get(first) ?? [];
    // The version is new whenever an app hands the history in again.
    const before = version === lastVersion ? last : [];
    for (let at = sharedLength(messages, before); at < messages.length; at++) {
      results[at + 1] = add(results[at] as Result, messages[at] as Message, at);
    }
    known.set(first, [version, messages, results]);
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
