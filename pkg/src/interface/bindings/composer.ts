// What `useComposer` and `useFollow` have in common in the three frameworks.

import type { Chat } from "../../conversation/chat/types.js";
import { blocksSending } from "../controllers/attachments.js";
import { ComposerController, type ComposerState, isBlank } from "../controllers/composer.js";
import type { FollowController } from "../controllers/follow.js";
import { Observable } from "../controllers/observable.js";
import { callSafely, MillraceError, toFailure } from "../../shim/error.js";
import type { AnyMessage } from "../../shim/message.js";
import { subscribeView } from "./subscribe.js";

export interface ComposerOptions {
  /** A message is on its way. Pass `follow` from `useFollow`, to go to the end. */
  onSend?(): unknown;
}

export interface ComposerView extends ComposerState {
  /** There is some text or a file, and no file that could not be read or prepared. */
  canSend: boolean;
  /** Why the last message was refused. Its draft is back in the field. */
  error: MillraceError | undefined;
}

export interface ComposerActions extends Pick<
  ComposerController,
  "setText" | "attach" | "detach" | "retry"
> {
  /** Sends the draft or, while a question waits, answers it. Never rejects. */
  send(): Promise<void>;
  /** Opens the browser's file dialog, and attaches what is chosen. */
  pickFiles(options?: { accept?: string }): void;
}

export type FollowActions = Pick<FollowController, "follow" | "hold">;

/** The element's composer controller, joined to a chat and to the DOM's events. */
export class ComposerBinding<M extends AnyMessage> extends Observable<ComposerView> {
  readonly controller: ComposerController;
  readonly actions: ComposerActions;
  readonly onPaste: ComposerController["onPaste"];
  readonly onDrop: ComposerController["onDrop"];
  #picker: HTMLInputElement | undefined;
  #watched: { chat: Chat; stop: () => void } | undefined;

  constructor(
    private readonly chat: () => Chat<M>,
    private readonly options: () => ComposerOptions,
  ) {
    const controller = new ComposerController();
    super({ ...controller.getState(), canSend: false, error: undefined });
    this.controller = controller;
    controller.subscribe(() => {
      const state = controller.getState();
      this.update({ ...state, canSend: !isBlank(state) && !state.attachments.some(blocksSending) });
      this.#watch(state.files.length > 0 ? this.#chat : undefined);
    });
    const { setText, detach, retry } = controller;
    const attach = this.#withChat(controller.attach);
    this.onPaste = this.#withChat(controller.onPaste);
    this.onDrop = this.#withChat(controller.onDrop);
    this.actions = { setText, attach, detach, retry, send: this.#send, pickFiles: this.#pickFiles };
  }

  /** For when the component is gone. */
  readonly release = (): void => this.#watch(undefined);

  readonly onInput = ({ target }: Event): void => {
    this.controller.setText((target as HTMLTextAreaElement).value);
  };

  readonly onKeyDown = (event: KeyboardEvent): void => {
    // The app may have used the key, as for a menu of commands.
    if (!event.defaultPrevented && this.controller.takeSendKey(event)) void this.#send();
  };

  readonly onSubmit = (event: Event): void => {
    event.preventDefault();
    void this.#send();
  };

  readonly #send = async (): Promise<void> => {
    if (isBlank(this.getState())) return;
    this.update({ error: undefined });
    const sending = this.controller.send(this.#chat);
    callSafely(this.options().onSend);
    await sending.catch((error: unknown) => {
      this.update({ error: new MillraceError(toFailure(error, "invalid_options")) });
    });
  };

  readonly #pickFiles: ComposerActions["pickFiles"] = ({ accept = "" } = {}) => {
    // It is kept, since Safari collects an input that nothing holds while its dialog is open.
    this.#picker = Object.assign(document.createElement("input"), {
      type: "file",
      multiple: true,
      accept,
      onchange: this.#withChat(this.controller.onPick),
    });
    this.#picker.click();
  };

  get #chat(): Chat {
    return this.chat() as unknown as Chat;
  }

  /** A file is read with the options of the chat that is current when it is attached. */
  #withChat<Given, Result>(attach: (given: Given) => Result): (given: Given) => Result {
    return (given) => (this.controller.use(this.#chat), attach(given));
  }

  /** While there are files, another model means checking them again. */
  #watch(chat: Chat | undefined): void {
    if (this.#watched?.chat === chat) return;
    this.#watched?.stop();
    this.#watched = undefined;
    if (!chat) return;
    let { model } = chat.getState();
    const stop = subscribeView(chat, (state) => {
      if (model === state.model) return;
      ({ model } = state);
      this.controller.use(chat);
    });
    this.#watched = { chat, stop };
  }
}
