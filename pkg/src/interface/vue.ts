import {
  computed,
  type ComputedRef,
  getCurrentInstance,
  getCurrentScope,
  type MaybeRefOrGetter,
  onMounted,
  onScopeDispose,
  shallowRef,
  toRaw,
  toValue,
  watch,
} from "vue";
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

export type { UseCompletionOptions, UseObjectOptions } from "./generation/types.js";
export { type UseCompletion, useCompletion, type UseObject, useObject } from "./vue/generation.js";

export type UseChat<M extends AnyMessage = Message> = {
  [Field in keyof ChatView<M>]-?: ComputedRef<ChatView<M>[Field]>;
} & ChatActions<M> & {
    /** For `useChatSelector` and the like, further down. */
    chat: ComputedRef<Chat<M>>;
  };

/**
 * Subscribes to a chat or, given options, owns one for each `id` until the scope ends.
 *
 * @example
 * const { messages, sendMessage } = useChat({ agent });
 * await sendMessage("Hello");
 * console.log(messages.value);
 */
export function useChat<M extends AnyMessage = Message>(
  source: MaybeRefOrGetter<ChatSource<M>>,
): UseChat<M> {
  const current = (): ChatSource<M> => toRaw(toValue(source));
  let owned: Chat<M> | undefined;
  function open(): Chat<M> {
    owned?.dispose();
    const given = current();
    owned = isChat(given) ? undefined : ownChat(current as () => ChatOptions<M>);
    return owned ?? (given as Chat<M>);
  }
  const chat = shallowRef(open());
  watch(
    () => identityOf(current()),
    () => (chat.value = open()),
    { flush: "sync" },
  );
  if (getCurrentScope()) onScopeDispose(() => owned?.dispose());

  const view = useChatSelector(chat, viewOf);
  const fields = fieldNames().map((name) => [name, computed(() => view.value[name])]);
  return {
    ...Object.fromEntries(fields),
    ...actionsOf(() => chat.value),
    chat: computed(() => chat.value),
  } as UseChat<M>;
}

/**
 * Triggers only when the selected value changes.
 *
 * @example
 * const isBusy = useChatSelector(chat, ({ status }) => status === "streaming");
 * console.log(isBusy.value);
 */
export function useChatSelector<M extends AnyMessage, Value>(
  source: MaybeRefOrGetter<Chat<M>>,
  selector: (state: ChatState<M>) => Value,
): ComputedRef<Value> {
  const current = (): Chat<M> => toRaw(toValue(source));
  const state = shallowRef(current().getState());
  const follow = (): unknown =>
    watch(
      current,
      (chat, _, onCleanup) => onCleanup(subscribeView(chat, (next) => (state.value = next))),
      {
        immediate: true,
        flush: "sync",
      },
    );
  // The first subscriber starts the chat, which would then differ from the server's HTML.
  const isHydrating = getCurrentInstance()?.vnode.el;
  if (isHydrating) onMounted(follow);
  else follow();
  return computed(() => selector(state.value));
}

/**
 * One message, by its id. It changes only when that message does.
 *
 * @example
 * const message = useMessage(chat, messageId);
 * console.log(message.value?.parts);
 */
export function useMessage<M extends AnyMessage>(
  chat: MaybeRefOrGetter<Chat<M>>,
  id: MaybeRefOrGetter<string>,
): ComputedRef<M | undefined> {
  return useChatSelector(chat, (state) => messageById(state, toValue(id)));
}

/**
 * The list that the model keeps with the `todos()` tool.
 *
 * @example
 * const list = useTodos(chat);
 * const left = list.value.filter(({ status }) => status !== "completed");
 */
export function useTodos<M extends AnyMessage>(
  chat: MaybeRefOrGetter<Chat<M>>,
): ComputedRef<Todo[]> {
  return useChatSelector(chat, (state) => state.todos);
}
