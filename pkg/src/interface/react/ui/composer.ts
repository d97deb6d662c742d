import { type SyntheticEvent, useEffect, useState, useSyncExternalStore } from "react";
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
import { useLatest } from "../latest.js";

type Handlers<Name extends string> = Record<Name, (event: SyntheticEvent) => void>;

export interface UseComposer extends ComposerView, ComposerActions {
  /** For the `<textarea>` or `<input>`. */
  fieldProps: Handlers<"onChange" | "onKeyDown" | "onPaste"> & { value: string };
  /** For the `<form>`. */
  formProps: Handlers<"onSubmit">;
  /** For whatever files may be dropped on. */
  dropProps: Handlers<"onDragOver" | "onDragLeave" | "onDrop">;
}

export interface UseFollow extends FollowState, FollowActions {
  /** For the element that scrolls. */
  ref: (scroller: Element | null) => void;
}

/**
 * The draft, its keys and its attachments, with no markup or styles.
 *
 * @example
 * const { formProps, fieldProps, canSend } = useComposer(chat);
 * const form = (
 *   <form {...formProps}>
 *     <textarea {...fieldProps} />
 *     <button disabled={!canSend}>Send</button>
 *   </form>
 * );
 */
export function useComposer<M extends AnyMessage>(
  chat: Chat<M>,
  options: ComposerOptions = {},
): UseComposer {
  const latestChat = useLatest(chat);
  const latestOptions = useLatest(options);
  const [binding] = useState(() => new ComposerBinding(latestChat, latestOptions));
  const state = useSyncExternalStore(binding.subscribe, binding.getState, binding.getState);
  useEffect(() => binding.release, [binding]);
  const { onDragOver, onDragLeave } = binding.controller;
  const { onInput: onChange, onKeyDown, onSubmit, onPaste, onDrop } = binding;
  return {
    ...state,
    ...binding.actions,
    fieldProps: { value: state.text, ...forReact({ onChange, onKeyDown, onPaste }) },
    formProps: forReact({ onSubmit }),
    dropProps: forReact({ onDragOver, onDragLeave, onDrop }),
  };
}

/**
 * Keeps an element scrolled to its end as it grows, until the reader scrolls up.
 *
 * @example
 * const { ref, isFollowing, follow } = useFollow();
 * const log = <ol ref={ref} style={{ overflowY: "auto" }} />;
 * const button = <button hidden={isFollowing} onClick={follow}>Latest</button>;
 */
export function useFollow(): UseFollow {
  const [{ subscribe, getState, attach, follow, hold }] = useState(() => new FollowController());
  return { ...useSyncExternalStore(subscribe, getState, getState), ref: attach, follow, hold };
}

/** React's own events lack fields, such as `isComposing`. */
function forReact<Name extends string>(
  handlers: Record<Name, (event: never) => void>,
): Handlers<Name> {
  const entries = Object.entries<(event: never) => void>(handlers).map(([name, handle]) => [
    name,
    (event: SyntheticEvent) => handle(event.nativeEvent as never),
  ]);
  return Object.fromEntries(entries) as Handlers<Name>;
}
