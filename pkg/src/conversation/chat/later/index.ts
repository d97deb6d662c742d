// What only a conversation with a reply in it needs. It loads with the first run.

import { check, fatal } from "../../../shim/error.js";
import { allToolParts, type Message } from "../../../shim/message.js";
import { callStateOf } from "../../../shim/run/call-state.js";
import { randomId } from "../../../shim/random.js";
import { checkJsonValue, type DraftInput, draftMessage } from "../../../shim/run/input.js";
import { applyReplies } from "../../../shim/run/pending.js";
import type { Reply } from "../../../shim/run/types.js";
import { loadExtras } from "../actions.js";
import { visibleThread } from "../machine/selectors.js";
import type { Effect, Intent } from "../machine/state.js";
import type { Runtime } from "../runtime.js";
import type { LaterActions, RequestOptions } from "../types.js";
import { mayGoOn } from "./may-go-on.js";
import { loadTaskActions } from "./open-tasks.js";
import { cutBy } from "./plans.js";
import { decided } from "./steps.js";

export { longerOf } from "../../thread/versions.js";
export { rehearse } from "./rehearse.js";
export { steps } from "./steps.js";
export { keeperOf, openTasks } from "./open-tasks.js";

export function resume(
  runtime: Runtime,
  fields: Partial<Intent & { type: "resume" }>,
): Promise<void> {
  return runtime.command({ type: "resume", when: "unfinished", spareId: randomId(), ...fields });
}

export function decide(runtime: Runtime, effect: Effect & { type: "decide" }): void {
  const tell = (isWanted: boolean): void =>
    runtime.dispatch({ type: "step", take: (next) => decided(next, effect, isWanted) });
  const answer = mayGoOn(runtime);
  if (typeof answer === "boolean") tell(answer);
  else void runtime.activity.track(answer.then(tell));
}

export function createActions(runtime: Runtime): LaterActions {
  const { options, activity, listeners, need } = runtime;
  const messages = (): Message[] => runtime.read().messages;

  function indexOf(id: string): number {
    const index = messages().findIndex((message) => message.id === id);
    check(index >= 0, "messageId", `the id of a visible message, not "${id}"`);
    return index;
  }

  async function reply(given: Reply, request: RequestOptions | undefined): Promise<void> {
    const call = allToolParts(messages().slice(-1)).find(
      (it) => it.toolCallId === given.toolCallId,
    );
    // A running tool may be about to defer.
    const isRunningHere = runtime.port.initial && call && callStateOf(call) === "running";
    if (isRunningHere || runtime.pageTasks || runtime.read().tasks.length > 0) {
      if (await (await activity.track(loadTaskActions())).answerTask(runtime, given, request))
        return;
    }
    // This throws for a call that does not exist, or for the wrong kind of answer.
    applyReplies(messages(), [given]);
    return runtime.command({ type: "reply", reply: given, options: request });
  }

  return {
    async regenerate({ messageId, ...request } = {}) {
      const replaced = messages().slice(messageId === undefined ? -1 : indexOf(messageId));
      if (replaced.some(({ role }) => role === "assistant"))
        need("regenerate", "regenerate a reply");
      return runtime.command({ type: "regenerate", messageId, options: request });
    },

    async editMessage(replacedId, input, request) {
      need("edit", "edit a message");
      const reading = runtime.reading.get(replacedId);
      if (reading) await reading.whole;
      const original = messages()[indexOf(replacedId)] as Message;
      check(original.role === "user", "messageId", "the id of a user message");
      const fields = (typeof input === "string" ? { text: input } : input) as DraftInput;
      const files = fields.parts ? [] : original.parts.filter((part) => part.type === "file");
      const draft = draftMessage({ files, ...fields, id: undefined }, options);
      const { id } = draft.message;
      return runtime.command({ type: "edit", id, replacedId, options: request }, draft);
    },

    async resumeStream(given) {
      const { continue: keepsText, ...options } = given ?? {};
      if (keepsText) return (await activity.track(loadExtras())).continueReply(runtime, options);
      const last = messages().at(-1);
      await resume(runtime, { rejoin: true, options });
      // Such a backend may still have had a run to join.
      if (cutBy(last) && runtime.wasSkipped) need("retry", "go on with a run that has ended");
    },

    async addToolApprovalResponse({ id, options: request, ...answer }) {
      if (answer.always && answer.approved && !runtime.read().abilities.always) {
        listeners.emit({
          type: "notice",
          text: "The backend has not allowed `always`, so it may ask again.",
        });
      }
      if (answer.input !== undefined) {
        checkJsonValue(answer.input, "input");
        // Another library's backend would run the call as the model wrote it.
        if (!runtime.port.continues)
          throw fatal("unsupported", "This backend cannot take `input`.");
      }
      // A task's call is in no message, and an approval that was answered is no longer pending.
      const call =
        runtime.read().pending.find((one) => one.id === id) ??
        allToolParts(messages()).find((part) => part.approval?.id === id);
      return reply({ ...answer, toolCallId: call?.toolCallId ?? id }, request);
    },

    async addToolOutput({ toolCallId, options: request, ...result }) {
      const { output, errorText } = result as { output?: unknown; errorText?: string };
      checkJsonValue(output, "output");
      return reply(
        { toolCallId, ...(errorText === undefined ? { output } : { errorText }) },
        request,
      );
    },

    async setGoal(text) {
      // Later actions wait until the goal is set, but not until that is saved.
      const setting = loadExtras().then(({ setGoal }) => setGoal(runtime, text));
      await (
        await activity.load(setting)
      ).saved;
    },

    cancelTask: async (id) => (await activity.track(loadTaskActions())).cancelTask(runtime, id),

    switchBranch(id, index) {
      const shown = messages();
      const { nodes } = visibleThread(runtime.state).tree;
      const node = nodes.get(id);
      const sibling = node && (index === undefined ? id : nodes.childrenOf(node.parentId)[index]);
      check(sibling, "switchBranch", "given a message and a sibling of it");
      if (shown.some((message) => message.id === sibling)) return;
      void runtime.command({ type: "switchBranch", id: sibling });
    },
  };
}
