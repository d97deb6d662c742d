// Gives a chat its stored threads, and another user's when the handler confirms another.

import { randomId } from "../../../shim/random.js";
import { StoredThreads } from "../../storage/threads.js";
import { UserStorage } from "../../storage/user-storage.js";
import { treeOf } from "../../thread/tree.js";
import type { Runtime } from "../runtime.js";
import { hostOf } from "./host.js";
import { callBackend, mayLeaveThread } from "./thread-actions.js";

/** Without a storage, the threads are kept in memory. */
export function openStored(runtime: Runtime): void {
  const { port, options } = runtime;
  const { storage } = options;
  const host = hostOf(runtime);
  const onOtherUser = (): void => void host.load(reopen());
  const confirmUser = runtime.isPerUser ? port.confirmUser : undefined;
  const userStorage = storage && confirmUser && new UserStorage(storage, confirmUser, onOtherUser);
  const threads = (runtime.backend = new StoredThreads(host, port, storage, userStorage));
  runtime.actOnThreads = (name, values) =>
    host[mayLeaveThread(name) ? "load" : "track"](
      threads.ready.then(() => callBackend(threads, name, values)),
    );

  async function reopen(): Promise<void> {
    await threads.close();
    host.report({ tree: treeOf([]), queue: [], selection: {}, openedId: randomId() });
    host.display.update({ threads: [] });
    openStored(runtime);
    await runtime.backend?.ready;
  }
}
