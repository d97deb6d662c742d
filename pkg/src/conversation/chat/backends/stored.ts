// Gives a chat its stored threads, and another user's when the handler confirms another.

import { isToolPart, toolNotesOf } from "../../../shim/message.js";
import { randomId } from "../../../shim/random.js";
import { taskScopeOf } from "../../storage/task-scope.js";
import { StoredThreads } from "../../storage/threads.js";
import { UserStorage } from "../../storage/user-storage.js";
import type { ThreadHost } from "../../thread/backend.js";
import { nodesOf, type Tree, treeOf } from "../../thread/tree.js";
import { openTasks } from "../later/open-tasks.js";
import type { Runtime } from "../runtime.js";
import { hostOf } from "./host.js";
import { callBackend, mayLeaveThread } from "./thread-actions.js";

/** Without a storage, the threads are kept in memory. */
export function openStored(runtime: Runtime): void {
  const { port, options } = runtime;
  const { storage } = options;
  const chatHost = hostOf(runtime);
  const host: ThreadHost = {
    ...chatHost,
    report(merge) {
      const isOpening = merge.openedId !== undefined;
      if ((isOpening || !runtime.pageTasks) && port.initial && hasTasks(merge.tree)) {
        const showing = openTasks(runtime).then((tasks) => tasks.show());
        // If the download fails, the next report or task tries again.
        host[isOpening ? "load" : "track"](showing).catch(() => {});
      }
      chatHost.report(merge);
    },
    async tasksOf(threadId, tree) {
      return port.initial && hasTasks(tree) ? (await openTasks(runtime)).read(threadId) : [];
    },
    emit(event) {
      if (event.type === "thread.deleted")
        void host.track(eraseTasks(runtime, event.threadId as string));
      chatHost.emit(event);
    },
  };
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

function hasTasks(tree: Tree): boolean {
  return nodesOf(tree)
    .values()
    .some(({ message }) =>
      message.parts.some((part) => isToolPart(part) && toolNotesOf(part).task),
    );
}

/** The thread may never have been open in this page. A storage that fails has said so for the thread. */
async function eraseTasks(runtime: Runtime, threadId: string): Promise<void> {
  const { options, port, pageTasks } = runtime;
  if (!port.initial) return;
  try {
    const scope = taskScopeOf(runtime.read().id);
    if (pageTasks ?? (await options.storage?.read(scope, threadId, 0)))
      await (await openTasks(runtime)).erase(threadId);
  } catch {
    // Nothing opens the tasks of a deleted thread.
  }
}
