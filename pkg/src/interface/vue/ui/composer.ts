import {
  computed,
  getCurrentScope,
  onScopeDispose,
  type MaybeRefOrGetter,
  reactive,
  toRaw,
  toValue,
  type WritableComputedRef,
} from "vue";
import {
  type ComposerActions,
  ComposerBinding,
  type ComposerOptions,
  type ComposerView,
  type FollowActions,
} from "../../bindings/composer.js";
import type { Chat } from "../../../conversation/chat/types.js";
import { FollowController, type FollowState } from "../../controllers/follow.js";
import type { AnyMessage } from "../../../shim/message.js";
import { type Refs, refsOf, useObservable } from "../refs.js";

export interface UseComposer extends Refs<Omit<ComposerView, "text">>, ComposerActions {
  text: WritableComputedRef<string>;
  /** For `v-bind` on the `<textarea>` or `<input>`. */
  fieldProps: {
    readonly value: string;
    onInput(event: Event): void;
    onKeydown(event: KeyboardEvent): void;
    onPaste(event: ClipboardEvent): void;
  };
  /** For `v-bind` on the `<form>`. */
  formProps: { onSubmit(event: Event): void };
  /** For `v-bind` on whatever files may be dropped on. */
  dropProps: Record<"onDragover" | "onDragleave" | "onDrop", (event: DragEvent) => void>;
}

export interface UseFollow extends Refs<FollowState>, FollowActions {
  /** For `:ref` on the element that scrolls. */
  ref: (scroller: unknown) => void;
}

/**
 * The draft, its keys and its attachments, with no markup or styles.
 *
 * @example
 * ```vue
 * <script setup lang="ts">
 * const { formProps, fieldProps } = useComposer(chat);
 * </script>
 * <template>
 *   <form v-bind="formProps"><textarea v-bind="fieldProps" /></form>
 * </template>
 * ```
 */
export function useComposer<M extends AnyMessage>(
  chat: MaybeRefOrGetter<Chat<M>>,
  options: MaybeRefOrGetter<ComposerOptions> = {},
): UseComposer {
  const binding = new ComposerBinding(
    () => toRaw(toValue(chat)),
    () => toValue(options),
  );
  const state = useObservable(binding);
  const { onInput, onKeyDown: onKeydown, onSubmit, onPaste, onDrop, controller, actions } = binding;
  const { onDragOver: onDragover, onDragLeave: onDragleave } = controller;
  if (getCurrentScope()) onScopeDispose(binding.release);
  const text = computed({ get: () => state.value.text, set: actions.setText });
  return {
    ...refsOf(state),
    ...actions,
    text,
    fieldProps: reactive({ value: text, onInput, onKeydown, onPaste }),
    formProps: { onSubmit },
    dropProps: { onDragover, onDragleave, onDrop },
  };
}

/**
 * Keeps an element scrolled to its end as it grows, until the reader scrolls up.
 *
 * @example
 * ```vue
 * <script setup lang="ts">
 * const { ref: scroller, isFollowing, follow } = useFollow();
 * </script>
 * <template>
 *   <ol :ref="scroller"><slot /></ol>
 *   <button :hidden="isFollowing" v-on:click="follow">Latest</button>
 * </template>
 * ```
 */
export function useFollow(): UseFollow {
  const controller = new FollowController();
  const { attach, follow, hold } = controller;
  // A ref on a component is given the instance.
  const ref = (scroller: unknown): void =>
    attach(((scroller as { $el?: Element } | null)?.$el ?? scroller) as Element | null);
  return { ...refsOf(useObservable(controller)), ref, follow, hold };
}
