// What a chat offers to whatever keeps its threads.

import type { ChatState } from "../../../shim/run/state.js";
import type { ThreadHost, ThreadSnapshot } from "../../thread/backend.js";
import { isInTree, queuedIn } from "../../thread/queue.js";
import type { ThreadState } from "../../thread/state.js";
import { leafBelow } from "../../thread/tree.js";
import { isBusy, visibleThread } from "../machine/selectors.js";
import type { Conversation, Transition } from "../machine/state.js";
import type { Runtime } from "../runtime.js";
import { takeMerge } from "./merges.js";

const OVERTAKEN = "This was answered elsewhere first, so your answer was not used.";

export function hostOf(runtime: Runtime): ThreadHost {
  const { channel, listeners, activity } = runtime;

  function tell(take: (next: Transition) => void, openedId: string | undefined): void {
    runtime.dispatch(
      { type: "step", take },
      openedId === undefined ? undefined : blankFields(openedId),
    );
  }

  function tellOvertaken(): void {
    const notice = { text: OVERTAKEN, level: "warning" } as const;
    channel.update({ notices: [...channel.read().notices, notice] });
    listeners.emit({ type: "notice", ...notice });
  }

  return {
    display: channel,
    snapshot() {
      // Reading commits what a run has written.
      channel.read();
      return snapshotOf(runtime.state);
    },
    proposal() {
      const { phase } = runtime.state;
      const changed = phase.name === "acquiring" ? phase.plan.changed : new Set<string>();
      return { snapshot: snapshotOf(runtime.state, true), changed };
    },
    report(merge) {
      let isOvertaken = false;
      tell(
        (next) => (isOvertaken = takeMerge(next, merge, !!runtime.options.resumeQueue)),
        merge.openedId,
      );
      if (isOvertaken) tellOvertaken();
    },
    show: (thread, openedId) => tell((next) => show(next, thread), openedId),
    tellOvertaken,
    emit: listeners.emit,
    wantsRaw: () => listeners.listening === "raw",
    requestListener: () => (listeners.wantsRequests ? listeners.emit : undefined),
    adopt(drive, trigger = "send") {
      if (isBusy(runtime.state) || runtime.state.deferred.length > 0) return undefined;
      runtime.dispatch({ type: "command", command: { type: "adopt", drive, trigger } });
      return runtime.activeRun;
    },
    async stopRun() {
      const { name } = runtime.state.phase;
      if (name !== "running" && name !== "acquiring") return;
      runtime.dispatch({ type: "command", command: { type: "stop" } });
      await runtime.activeRun?.done;
    },
    async leave() {
      do {
        runtime.dispatch({ type: "leave" });
        await Promise.all([runtime.activeRun?.done, runtime.reads]);
      } while (runtime.activeRun);
    },
    track: activity.track,
    load: activity.load,
  };
}

/** What storage should hold. With `isProposal`, as if the awaited run had started. */
function snapshotOf(state: Conversation, isProposal = false): ThreadSnapshot {
  const { phase, senders, replies, traits, isClosed } = state;
  const thread = isProposal ? visibleThread(state) : state.thread;
  const { tree, selection, failure } = thread;
  const isRunning = isProposal || phase.name === "running";
  const last = tree.path.at(-1)?.id;
  // If the page dies before a regeneration has a reply, the thread reopens on the old one.
  const head = last && isRunning && !traits.reattaches ? leafBelow(tree, last) : last;
  const nextId = phase.name === "acquiring" && "id" in phase.intent && phase.intent.id;
  const unqueued = senders
    .map(({ draft }) => draft.message)
    .filter(({ id }) => !queuedIn(thread, id));
  const queue = [
    ...unqueued.filter(({ id }) => id === nextId),
    ...thread.queue.flatMap(({ message, isUnchecked }) => (isUnchecked ? [] : message)),
    ...unqueued.filter(({ id }) => id !== nextId),
  ].filter(({ id }) => !isInTree(tree, id));
  return { tree, head, queue, selection, failure, isRunning, replies, isClosed };
}

/** A server stores a run's messages only now and then, so the run on show keeps its own. */
function show(next: Transition, thread: ThreadState): void {
  const { tree, run } = next.thread;
  const isRunning = next.phase.name === "running";
  next.thread = isRunning ? { ...thread, tree, run } : thread;
  if (!isRunning) next.phase = { name: "idle" };
}

/** What a thread leaves behind in the state, and the next one must not inherit. */
function blankFields(threadId: string): Partial<ChatState> {
  const byCall = { messages: [], tasks: [], shell: {}, subagents: {} };
  return { threadId, goal: undefined, appState: undefined, notices: [], ...byCall };
}
