import { memoryStorage } from "millrace/storage";
import { chatWith } from "./chat-support.js";

/** A chat that has loaded. */
export async function openChat(storage, turns = [], options = {}) {
  const opened = chatWith(turns, { storage, ...options });
  await opened.chat.settled();
  return opened;
}

/** A storage that lists its writes, and throws `fault` while that is set. */
export function watchedStorage(inner = memoryStorage()) {
  const storage = { inner, writes: [], fault: undefined };
  for (const method of ["list", "read", "write"]) {
    storage[method] = async (...values) => {
      if (storage.fault) throw storage.fault;
      if (method === "write") storage.writes.push({ thread: values[1], items: values[2] });
      return storage.inner[method](...values);
    };
  }
  return storage;
}

export async function dump(storage, chatId = "default") {
  const threads = await storage.list(chatId);
  return Promise.all(threads.map(({ id }) => storage.read(chatId, id, 0)));
}

export async function storageWith(threads) {
  const storage = memoryStorage();
  for (const { thread, items } of threads) await storage.write("default", thread, items, 0);
  return storage;
}

/** What a page that died just now would have left behind. */
export const crashOf = async (storage) => storageWith(await dump(storage));
