// A chat that is disposed of and made again, as on a remount, must find its predecessor's last save.

import type { ChatStorage } from "./types.js";

/** A save that hangs must not keep the next chat from opening. */
const PATIENCE_MS = 1000;

/** By storage, the saves of disposed chats. Each resolves to whether all is now stored. */
const closing = new WeakMap<ChatStorage, Set<() => Promise<boolean>>>();

export function announceClosing(storage: ChatStorage, save: () => Promise<boolean>): void {
  const saves = closing.get(storage) ?? new Set();
  const attempt = async (): Promise<boolean> => (await save()) && saves.delete(attempt);
  closing.set(storage, saves.add(attempt));
  void attempt();
}

/** Also tries again a last save that failed. */
export async function awaitClosing(storage: ChatStorage): Promise<void> {
  const saves = [...(closing.get(storage) ?? [])];
  if (saves.length === 0) return;
  let timer: ReturnType<typeof setTimeout> | undefined;
  const timeout = new Promise((resolve) => (timer = setTimeout(resolve, PATIENCE_MS)));
  await Promise.race([Promise.all(saves.map((save) => save())), timeout]);
  clearTimeout(timer);
}
