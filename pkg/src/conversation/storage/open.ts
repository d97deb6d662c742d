// Gives a chat its stored threads, and another user's when the handler confirms another.

import { randomId } from "../../shim/random.js";
import type { ChatPort, ThreadBackend, ThreadHost } from "../thread/backend.js";
import { treeOf } from "../thread/tree.js";
import { StoredThreads } from "./threads.js";
import type { ChatStorage } from "./types.js";
import { UserStorage } from "./user-storage.js";

export interface Opening {
  host: ThreadHost;
  port: ChatPort;
  storage: ChatStorage | undefined;
  isPerUser: boolean;
  /** Makes this the chat's backend. */
  keep(backend: ThreadBackend): unknown;
}

export function openStoredThreads(opening: Opening): StoredThreads {
  const { host, port, storage, isPerUser, keep } = opening;
  const confirmUser = isPerUser ? port.confirmUser : undefined;
  const onOtherUser = (): void => void host.load(reopen());
  const userStorage = storage && confirmUser && new UserStorage(storage, confirmUser, onOtherUser);
  const threads = new StoredThreads(host, port, storage, userStorage);
  keep(threads);

  async function reopen(): Promise<void> {
    await threads.close();
    host.report({ tree: treeOf([]), queue: [], selection: {}, openedId: randomId() });
    host.display.update({ threads: [] });
    await openStoredThreads(opening).ready;
  }
  return threads;
}
