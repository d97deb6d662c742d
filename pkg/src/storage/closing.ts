// A chat that is disposed of and made again, as on a remount, must find its predecessor's last save.

import type { ChatStorage } from "./types.js";

/** A save that hangs must not keep the next chat from opening. */
const PATIENCE_MS = 1000;

/** By storage, what a new chat waits for. */
export const closing: WeakMap<ChatStorage, Promise<unknown>> = new WeakMap();

export function announceClosing(storage: ChatStorage, saved: Promise<void>): void {
  const done = new Promise((resolve) => {
    const timer = setTimeout(resolve, PATIENCE_MS);
    void saved.finally(() => resolve(clearTimeout(timer)));
  });
  closing.set(storage, Promise.all([closing.get(storage), done]));
}
