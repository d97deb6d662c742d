// What the three framework bindings have in common.

import type { Failure } from "../../../generated/types.js";
import { createChat } from "../../conversation/chat/create.js";
import type { Chat, ChatActions, ChatOptions } from "../../conversation/chat/types.js";
import { MillraceError } from "../../shim/error.js";
import type { AnyMessage } from "../../shim/message.js";
import { portOf } from "../../shim/run/port.js";
import { type ChatState, emptyState } from "../../shim/run/state.js";

export type ChatSource<M extends AnyMessage> = Chat<M> | ChatOptions<M>;

export type ChatView<M extends AnyMessage> = Omit<ChatState<M>, "error"> & {
  error: MillraceError | undefined;
};

type OptionalKey<Fields> = {
  [Key in keyof Fields]-?: object extends Pick<Fields, Key> ? Key : never;
}[keyof Fields];

const CALLBACKS = [
  "onEvent",
  "onToolCall",
  "onData",
  "onError",
  "onFinish",
  "sendAutomaticallyWhen",
  "prepareFile",
];
/** With those of `emptyState`, every field of the state. The compiler refuses a list that lacks one. */
const OPTIONAL_FIELDS: Record<OptionalKey<ChatState>, true> = {
  error: true,
  storageError: true,
  goal: true,
  memory: true,
  workspace: true,
  appState: true,
  subagentModels: true,
  modelLoading: true,
  threadId: true,
  hasMoreThreads: true,
  autoReply: true,
  readOnly: true,
  role: true,
  mode: true,
  model: true,
  models: true,
};
const NOT_ACTIONS = ["getState", "subscribe", "listen", "settled", "dispose"];

const errors = /* @__PURE__ */ new WeakMap<Failure, MillraceError>();

export function isChat<M extends AnyMessage>(source: ChatSource<M>): source is Chat<M> {
  return "getState" in source;
}

/** What tells one chat from another: the chat itself, or the `id` in its options. */
export function identityOf<M extends AnyMessage>(source: ChatSource<M>): unknown {
  return isChat(source) ? source : source.id;
}

/** A chat that looks up its callbacks and request settings in the latest options when it needs them. */
export function ownChat<M extends AnyMessage>(latest: () => ChatOptions<M>): Chat<M> {
  const options = { ...latest() };
  options.agent = portOf(options.agent).follow?.(latest) ?? options.agent;
  for (const name of [...CALLBACKS, "whenBusy"]) {
    Object.defineProperty(options, name, { get: () => latest()[name as keyof ChatOptions] });
  }
  return createChat(options);
}

export function viewOf<M extends AnyMessage>(state: ChatState<M>): ChatView<M> {
  const { error: failure } = state;
  if (failure && !errors.has(failure)) errors.set(failure, new MillraceError(failure));
  return { ...state, error: failure && errors.get(failure) };
}

/** Every field of the state, those that may be absent included. */
export function fieldNames(): (keyof ChatState)[] {
  return Object.keys({ ...emptyState(""), ...OPTIONAL_FIELDS }) as (keyof ChatState)[];
}

/** Actions that go to whichever chat is current when they are called. */
export function actionsOf<M extends AnyMessage>(current: () => Chat<M>): ChatActions<M> {
  type Actions = Record<string, (...values: unknown[]) => unknown>;
  const names = Object.keys(current()).filter((name) => !NOT_ACTIONS.includes(name));
  const forward = (name: string): [string, Actions[string]] => [
    name,
    (...values) => (current() as unknown as Actions)[name]?.(...values),
  ];
  return Object.fromEntries(names.map(forward)) as unknown as ChatActions<M>;
}

export function messageById<M extends AnyMessage>(state: ChatState<M>, id: string): M | undefined {
  return state.messages.findLast((message) => message.id === id);
}
