import { onDestroy, untrack } from "svelte";
import { createSubscriber } from "svelte/reactivity";
import { type Readable, toStore } from "svelte/store";
import type { Todo } from "../../generated/types.js";
import {
  actionsOf,
  type ChatSource,
  type ChatView,
  fieldNames,
  identityOf,
  isChat,
  messageById,
  ownChat,
  viewOf,
} from "./bindings/shared.js";
import { subscribeView } from "./bindings/subscribe.js";
import type { Chat, ChatActions, ChatOptions } from "../conversation/chat/types.js";
import type { AnyMessage, Message } from "../shim/message.js";
import type { ChatState } from "../shim/run/state.js";
import { type MaybeGetter, read } from "./svelte/reactive.js";

export type { UseCompletionOptions, UseObjectOptions } from "./generation/types.js";
export {
  type UseCompletion,
  useCompletion,
  type UseObject,
  useObject,
} from "./svelte/generation.js";

/** Reactive through `current`, and also a store. */
export type Selected<Value> = Readable<Value> & { readonly current: Value };

/** The fields are reactive getters, so read them from the object rather than destructuring it. */
export type UseChat<M extends AnyMessage = Message> = Readonly<ChatView<M>> &
  ChatActions<M> &
  Readable<ChatView<M>> & {
    /** For `useChatSelector` and the like, further down. */
    readonly chat: Chat<M>;
  };

/**
 * Subscribes to a chat or, given options, owns one for each `id` until the component is destroyed.
 *
 * @example
 * const view = useChat({ agent });
 * await view.sendMessage("Hello");
 * console.log(view.messages);
 */
export function useChat<M extends AnyMessage = Message>(
  source: MaybeGetter<ChatSource<M>>,
): UseChat<M> {
  let owned: { identity: unknown; chat: Chat<M> } | undefined;
  function disown(): void {
    const chat = owned?.chat;
    owned = undefined;
    // This can run during a render, where the state must not change.
    if (chat) queueMicrotask(chat.dispose);
  }
  function current(): Chat<M> {
    const given = read(source);
    if (owned && owned.identity !== identityOf(given)) disown();
    if (isChat(given)) return given;
    const latest = (): ChatOptions<M> => untrack(() => read(source) as ChatOptions<M>);
    owned ??= { identity: given.id, chat: ownChat(latest) };
    return owned.chat;
  }
  try {
    onDestroy(() => owned?.chat.dispose());
  } catch {
    // Outside a component there is no end to wait for.
  }

  const view = select(current, viewOf);
  const result = { ...actionsOf(() => untrack(current)), subscribe: view.subscribe };
  for (const name of fieldNames()) {
    const field = select(current, (state) => viewOf(state)[name]);
    Object.defineProperty(result, name, { enumerable: true, get: () => field.current });
  }
  return Object.defineProperty(result, "chat", { get: current }) as UseChat<M>;
}

/**
 * Invalidates only when the selected value changes.
 *
 * @example
 * const isBusy = useChatSelector(chat, ({ status }) => status === "streaming");
 * console.log(isBusy.current);
 */
export function useChatSelector<M extends AnyMessage, Value>(
  chat: MaybeGetter<Chat<M>>,
  selector: (state: ChatState<M>) => Value,
): Selected<Value> {
  return select(() => read(chat), selector);
}

/**
 * One message, by its id. It changes only when that message does.
 *
 * @example
 * const message = useMessage(chat, messageId);
 * console.log(message.current?.parts);
 */
export function useMessage<M extends AnyMessage>(
  chat: MaybeGetter<Chat<M>>,
  id: MaybeGetter<string>,
): Selected<M | undefined> {
  return useChatSelector(chat, (state) => messageById(state, read(id)));
}

/**
 * The list that the model keeps with the `todos()` tool.
 *
 * @example
 * const list = useTodos(chat);
 * const left = list.current.filter(({ status }) => status !== "completed");
 */
export function useTodos<M extends AnyMessage>(chat: MaybeGetter<Chat<M>>): Selected<Todo[]> {
  return useChatSelector(chat, (state) => state.todos);
}

function select<M extends AnyMessage, Value>(
  current: () => Chat<M>,
  selector: (state: ChatState<M>) => Value,
): Selected<Value> {
  /** Calls `onChange` with each selection that differs from the one before. */
  function watch(chat: Chat<M>, onChange: (value: Value) => void): () => void {
    let last: { value: Value } | undefined;
    return subscribeView(chat, (state) => {
      const before = last;
      const value = untrack(() => selector(state));
      last = { value };
      if (before && !Object.is(before.value, value)) onChange(value);
    });
  }

  let tracked: { chat: Chat<M>; track: () => void } | undefined;
  return {
    get current() {
      const chat = current();
      if (tracked?.chat !== chat) {
        tracked = { chat, track: createSubscriber((update) => watch(chat, update)) };
      }
      tracked.track();
      return selector(chat.getState());
    },
    subscribe(run) {
      let stopWatching: (() => void) | undefined;
      // The selector may read reactive values of its own, such as an id.
      const inputs = toStore(() => [current(), selector(current().getState())] as const);
      const stopFollowing = inputs.subscribe(([chat]) => {
        stopWatching?.();
        stopWatching = watch(chat, run);
        run(selector(chat.getState()));
      });
      return () => {
        stopFollowing();
        stopWatching?.();
      };
    },
  };
}
