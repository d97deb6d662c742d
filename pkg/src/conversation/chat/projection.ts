// The fields of the public state that the machine owns.

import type { Message } from "../../shim/message.js";
import { shellsOf, subagentsOf } from "../../shim/run/derive.js";
import { sharedLength } from "../../shim/run/fold.js";
import { idOfChoice } from "../../shim/run/options.js";
import type { Port } from "../../shim/run/port.js";
import type { ChatState } from "../../shim/run/state.js";
import { branchesOf } from "../thread/tree.js";
import { errorOf, statusOf, visibleQueue, visibleThread } from "./machine/selectors.js";
import type { Conversation } from "./machine/state.js";

type Fields = Partial<ChatState>;
type ByCall<Value> = Record<string, Value>;

/** The fields to set after a step. A backend may set the queue, mode and model in between. */
export function project(
  shown: ChatState,
  before: Conversation,
  after: Conversation,
  { offer, initial = offer?.(), modelOf }: Port,
): Fields {
  const { tree, selection } = visibleThread(after);
  const fields: Fields = { status: statusOf(after), error: errorOf(after), messages: tree.path };
  const { nodes } = visibleThread(before).tree;
  if (tree.nodes !== nodes) fields.branches = branchesOf(tree, shown.branches);
  if (before.thread.queue.length + after.thread.queue.length > 0) {
    const old = visibleQueue(before);
    const queue = visibleQueue(after);
    const isSame = old.length === queue.length && old.every((one, at) => one === queue[at]);
    if (!isSame) fields.queue = queue;
  }
  if (selection !== before.thread.selection) {
    const { mode = initial?.mode, model: choice } = selection;
    const model = idOfChoice(choice);
    Object.assign(fields, { mode, model: model ?? (mode && modelOf?.(mode)) ?? initial?.model });
  }
  if (selection.goal || before.thread.selection.goal)
    fields.goal = after.later?.goalOf(selection.goal, tree.path, shown.goal);
  return fields;
}

/** Follows a change of messages with what their calls show: sub-agents and shell output. */
export function callFields(shown: ChatState, messages: readonly Message[]): Fields {
  const same = sharedLength(messages, shown.messages);
  const left = shown.messages.slice(same);
  const entered = messages.slice(same);
  const follow = <Value>(
    known: ByCall<Value>,
    read: (of: Message[]) => ByCall<Value>,
  ): ByCall<Value> => {
    const gone = read(left);
    const added = read(entered);
    if (Object.keys({ ...gone, ...added }).length === 0) return known;
    const kept = Object.entries(known).filter(([id]) => !Object.hasOwn(gone, id));
    return { ...Object.fromEntries(kept), ...added };
  };
  return { subagents: follow(shown.subagents, subagentsOf), shell: follow(shown.shell, shellsOf) };
}
