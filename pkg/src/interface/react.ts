"use client";

import {
  useCallback,
  useEffect,
  useInsertionEffect,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
  useSyncExternalStore,
} from "react";
import type { Todo } from "../../generated/types.js";
import {
  actionsOf,
  type ChatSource,
  type ChatView,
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

export type { UseCompletionOptions, UseObjectOptions } from "./generation/types.js";
export {
  type UseCompletion,
  useCompletion,
  type UseObject,
  useObject,
} from "./react/generation.js";

export type UseChat<M extends AnyMessage = Message> = ChatView<M> &
  ChatActions<M> & {
    /** For `useChatSelector` and the like, further down. */
    chat: Chat<M>;
  };

interface Held<M extends AnyMessage> {
  identity: unknown;
  chat: Chat<M>;
  source: ChatSource<M>;
  mounts: number;
  isDisposed?: boolean;
}

/** React 18 warns of a layout effect on a server. */
const useBeforePaint = typeof document === "undefined" ? useEffect : useLayoutEffect;

/**
 * Subscribes to a chat or, given options, owns one for each `id` until it unmounts.
 *
 * @example
 * const { messages, status, sendMessage, stop } = useChat({ agent });
 * const button = <button onClick={() => sendMessage("Hello")}>Say hello</button>;
 */
export function useChat<M extends AnyMessage = Message>(source: ChatSource<M>): UseChat<M> {
  const chat = useHeldChat(source);
  // React subscribes only after it has painted. By then, the chat's code can be on its way.
  useBeforePaint(() => subscribeView(chat, () => {})(), [chat]);
  const state = useSyncExternalStore(useSubscribe(chat), chat.getState, chat.getState);
  const actions = useMemo(() => actionsOf(() => chat), [chat]);
  return useMemo(() => ({ ...viewOf(state), ...actions, chat }), [state, actions, chat]);
}

/**
 * Renders again only when the selected value changes.
 *
 * @example
 * const isBusy = useChatSelector(chat, ({ status }) => status === "streaming");
 */
export function useChatSelector<M extends AnyMessage, Value>(
  chat: Chat<M>,
  selector: (state: ChatState<M>) => Value,
  isEqual: (before: Value, after: Value) => boolean = Object.is,
): Value {
  const last = useRef<{ state: ChatState<M>; selector: unknown; value: Value }>(undefined);
  const select = useCallback((): Value => {
    const state = chat.getState();
    const known = last.current;
    if (known?.state === state && known.selector === selector) return known.value;
    const fresh = selector(state);
    const value = known && isEqual(known.value, fresh) ? known.value : fresh;
    last.current = { state, selector, value };
    return value;
  }, [chat, selector, isEqual]);
  return useSyncExternalStore(useSubscribe(chat), select, select);
}

/**
 * One message, by its id. It changes only when that message does.
 *
 * @example
 * const message = useMessage(chat, messageId);
 * console.log(message?.parts);
 */
export function useMessage<M extends AnyMessage>(chat: Chat<M>, id: string): M | undefined {
  return useChatSelector(chat, (state) => messageById(state, id));
}

/**
 * The list that the model keeps with the `todos()` tool.
 *
 * @example
 * const list = useTodos(chat);
 * const left = list.filter(({ status }) => status !== "completed");
 */
export function useTodos<M extends AnyMessage>(chat: Chat<M>): Todo[] {
  return useChatSelector(chat, (state) => state.todos);
}

function useSubscribe<M extends AnyMessage>(chat: Chat<M>): (onChange: () => void) => () => void {
  return useCallback((onChange) => subscribeView(chat, onChange), [chat]);
}

function hold<M extends AnyMessage>(source: ChatSource<M>, messages?: M[]): Held<M> {
  const held = { identity: identityOf(source), source, mounts: 0 } as Held<M>;
  const latest = (): ChatOptions<M> => {
    const options = held.source as ChatOptions<M>;
    return messages ? { ...options, messages } : options;
  };
  held.chat = isChat(source) ? source : ownChat(latest);
  return held;
}

function useHeldChat<M extends AnyMessage>(source: ChatSource<M>): Chat<M> {
  const [stored, store] = useState(() => hold(source));
  const held = stored.identity === identityOf(source) ? stored : hold(source);
  if (held !== stored) store(held);

  useInsertionEffect(() => {
    held.source = source;
  });
  useEffect(() => {
    if (isChat(held.source)) return;
    // React keeps the state of a hidden Activity, and runs its effects again when it is shown.
    if (held.isDisposed) return store(hold(held.source, held.chat.getState().messages));
    held.mounts++;
    return () => {
      held.mounts--;
      // StrictMode unmounts and mounts again before this runs.
      queueMicrotask(() => {
        if (held.mounts > 0) return;
        held.isDisposed = true;
        held.chat.dispose();
      });
    };
  }, [held]);
  return held.chat;
}
