import { onDestroy, untrack } from "svelte";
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
import { type MaybeGetter, read, tracked, withFields } from "../reactive.js";

/** The fields are reactive getters, so read them from the object. `text` can also be set. */
export interface UseComposer extends ComposerView, ComposerActions {
  /** To spread on the `<textarea>` or `<input>`. */
  fieldProps: {
    readonly value: string;
    oninput(event: Event): void;
    onkeydown(event: KeyboardEvent): void;
    onpaste(event: ClipboardEvent): void;
  };
  /** To spread on the `<form>`. */
  formProps: { onsubmit(event: Event): void };
  /** To spread on whatever files may be dropped on. */
  dropProps: Record<"ondragover" | "ondragleave" | "ondrop", (event: DragEvent) => void>;
}

export interface UseFollow extends Readonly<FollowState>, FollowActions {
  /** For `{@attach}` on the element that scrolls or, before Svelte 5.29, for `use:`. */
  ref: (scroller: Element) => (() => void) & { destroy(): void };
}

/**
 * The draft, its keys and its attachments, with no markup or styles.
 *
 * @example
 * ```svelte
 * <script lang="ts">
 *   const composer = useComposer(chat);
 * </script>
 * <form {...composer.formProps}><textarea {...composer.fieldProps}></textarea></form>
 * ```
 */
export function useComposer<M extends AnyMessage>(
  chat: MaybeGetter<Chat<M>>,
  options: MaybeGetter<ComposerOptions> = {},
): UseComposer {
  const binding = new ComposerBinding(
    () => untrack(() => read(chat)),
    () => untrack(() => read(options)),
  );
  const state = tracked(binding);
  const { onInput, onKeyDown, onSubmit, onPaste, onDrop, controller, actions } = binding;
  const { onDragOver, onDragLeave } = controller;
  try {
    onDestroy(binding.release);
  } catch {
    // Outside a component there is no end to wait for.
  }
  // Svelte skips a value that is the same as at its last render, whatever was typed in between.
  let typedIn: HTMLTextAreaElement | undefined;
  binding.subscribe(() => {
    const { text } = binding.getState();
    if (typedIn && typedIn.value !== text) typedIn.value = text;
  });
  function oninput(event: Event): void {
    typedIn = event.target as HTMLTextAreaElement;
    onInput(event);
  }
  const field = { oninput, onkeydown: onKeyDown, onpaste: onPaste };
  const props = {
    fieldProps: withFields(field, () => ({ value: state().text })),
    formProps: { onsubmit: onSubmit },
    dropProps: { ondragover: onDragOver, ondragleave: onDragLeave, ondrop: onDrop },
  };
  return withFields({ ...actions, ...props }, state, { text: actions.setText });
}

/**
 * Keeps an element scrolled to its end as it grows, until the reader scrolls up.
 *
 * @example
 * ```svelte
 * <script lang="ts">
 *   const log = useFollow();
 * </script>
 * <ol {@attach log.ref}>…</ol>
 * ```
 */
export function useFollow(): UseFollow {
  const controller = new FollowController();
  const { attach, follow, hold } = controller;
  let attached: Element | undefined;
  const ref: UseFollow["ref"] = (scroller) => {
    attach((attached = scroller));
    // After a transition, the element that leaves is destroyed later than its successor arrives.
    const destroy = (): void => void (attached === scroller && attach(null));
    return Object.assign(() => destroy(), { destroy });
  };
  return withFields({ ref, follow, hold }, tracked(controller));
}
