// Decides which conversations are kept between their runs, and loads the code that keeps them.

import { allToolParts, type Message } from "../message.js";
import type { ActiveRun } from "../run/active-run.js";
import type { Instance } from "../wasm/instance.js";
import { importLazily } from "../wasm/lazy.js";
import { historyList } from "./history-list.js";
import { CoreHistory } from "./history.js";
import type { Keeper } from "./keeper.js";

const MAX_SEEN_KEYS = 1_000;
const KEY_LENGTH = 200;

export const callIdsIn: (messages: readonly Message[]) => string[] = historyList((message) =>
  allToolParts([message]).map(({ toolCallId }) => toolCallId),
);

const loadKeeperClass = importLazily(() => import("./keeper.js"), "Keeper");

/** By instance, once it has the part `written`. */
export const keepers: WeakMap<object, Keeper> = new WeakMap();

export async function loadKeeper(instance: Instance<unknown>): Promise<void> {
  const [{ Keeper }] = await Promise.all([loadKeeperClass(), instance.load("written")]);
  keepers.set(instance, keepers.get(instance) ?? new Keeper());
}

/** Of the latest conversations whose history was handed in. */
const seenKeys = new Set<string>();

/**
 * An empty history for a run. Two conversations that share a key cost time and nothing else, since
 * their messages decide what is kept.
 */
export function historyFor({ request, display }: ActiveRun): CoreHistory {
  const key = display.read().messages[0]?.id.slice(0, KEY_LENGTH);
  // A task's run asks no model, and must leave the history to the runs that do.
  if (!key || request.lineage?.isTask) return new CoreHistory();
  // Only a chat, and a handler with a store, come back with the same objects.
  if (request.surface === "chat" || request.isHistoryChecked) return new CoreHistory(key);
  // Any other may never come back, so nothing is kept of it until it has.
  if (seenKeys.has(key)) return new CoreHistory(key, true);
  if (seenKeys.size === MAX_SEEN_KEYS) seenKeys.clear();
  seenKeys.add(key);
  return new CoreHistory();
}
