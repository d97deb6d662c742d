// The way to a chat's tasks, whose own code loads only once a thread has one.

import type { TaskKeeper } from "../../../shim/run/task.js";
import { importLazily } from "../../../shim/wasm/lazy.js";
import type { ChatTasks, Runtime } from "../runtime.js";
import type * as TaskActions from "../task-actions.js";

const loadPageTasks = importLazily(() => import("../page-tasks/index.js"), "PageTasks");
export const loadTaskActions: () => Promise<typeof TaskActions> = importLazily(
  () => import("../task-actions.js"),
  "answerTask",
);

export function openTasks(runtime: Runtime): Promise<ChatTasks> {
  return (runtime.pageTasks ??= runtime.activity.track(
    loadPageTasks().then(
      ({ PageTasks }) => {
        // Cancelling or answering a task needs no network, so its code must be here before that goes.
        loadTaskActions().catch(() => {});
        return new PageTasks(runtime);
      },
      (error: unknown) => {
        runtime.pageTasks = undefined;
        throw error;
      },
    ),
  ));
}

export function keeperOf(runtime: Runtime, isBeginning: boolean): Promise<TaskKeeper> | undefined {
  return (isBeginning ? openTasks(runtime) : runtime.pageTasks)?.then((tasks) => tasks.keeper());
}
