import type { Pending } from "../../generated/types.js";
import type { Chat } from "../chat/types.js";
import { type Draft, type Drafts, EMPTY_DRAFT, joinDrafts } from "./drafts.js";
import { isSubmitKey } from "./keys.js";
import { Observable } from "./observable.js";
import { outputFor, questionOf } from "./questions.js";

export interface ComposerState extends Draft {
  /** Files are being held over the drop zone. */
  isDropping: boolean;
}

export function isBlank({ text, files }: Draft): boolean {
  return !text.trim() && files.length === 0;
}

/** The first pending call that asks in words. */
export function openQuestion(pending: readonly Pending[]): Pending | undefined {
  return pending.find((call) => questionOf(call) !== undefined);
}

/** The message that is being written, and its attachments. It has no markup. */
export class ComposerController extends Observable<ComposerState> {
  /** Where the draft is kept, if each thread has its own. */
  #place: { drafts: Drafts; threadId: string } | undefined;

  constructor() {
    super({ ...EMPTY_DRAFT, isDropping: false });
  }

  readonly setText = (text: string): void => this.#edit({ text });

  /** Returns whether there were any files. */
  readonly attach = (files: ArrayLike<File> | null | undefined): boolean => {
    if (!files?.length) return false;
    this.#edit({ files: [...this.getState().files, ...Array.from(files)] });
    return true;
  };

  readonly detach = (file: File): void => {
    this.#edit({ files: this.getState().files.filter((other) => other !== file) });
  };

  /** Shows that thread's draft. What is typed while the chat has no thread yet joins its first. */
  showThread(drafts: Drafts, threadId: string | undefined): void {
    const before = this.#place;
    if (before?.drafts === drafts && before.threadId === threadId) return;
    this.#place = threadId === undefined ? undefined : { drafts, threadId };
    const kept = threadId === undefined ? EMPTY_DRAFT : drafts.get(threadId);
    if (before) this.#edit(kept);
    else if (this.#place) this.#edit(joinDrafts(kept, this.getState()));
  }

  /** Goes back to one draft for all threads. */
  leaveThread(): void {
    this.#place = undefined;
  }

  /**
   * Sends the draft. While a question waits, the text is its answer, and the files stay for the next
   * message. If the chat refuses, the draft comes back and this rejects.
   */
  async send(chat: Chat, question = openQuestion(chat.getState().pending)): Promise<void> {
    const { text, files } = this.getState();
    if (isBlank({ text, files })) return;
    const place = this.#place;
    const call = text.trim() ? question : undefined;
    const sent = { text, files: call ? [] : files };
    this.#edit({ text: "", files: call ? files : [] });
    try {
      await (call
        ? chat.addToolOutput({ toolCallId: call.toolCallId, output: outputFor(call, [text]) })
        : chat.sendMessage(sent));
    } catch (error) {
      if (!place || place === this.#place) this.#edit(joinDrafts(sent, this.getState()));
      else place.drafts.set(place.threadId, joinDrafts(sent, place.drafts.get(place.threadId)));
      throw error;
    }
  }

  /** For the field: returns whether the key asks to send, and then keeps it from breaking the line. */
  readonly takeSendKey = (event: KeyboardEvent): boolean => {
    if (!isSubmitKey(event)) return false;
    event.preventDefault();
    return true;
  };

  readonly onPaste = (event: ClipboardEvent): void => {
    // Office programs put a picture of the copied text beside it.
    if (event.clipboardData?.types.includes("text/rtf")) return;
    if (this.attach(event.clipboardData?.files)) event.preventDefault();
  };

  /** For the `change` event of a file input. */
  readonly onPick = ({ target }: Event): void => {
    const picker = target as HTMLInputElement;
    this.attach(picker.files);
    // Otherwise the same file could not be picked again.
    picker.value = "";
  };

  readonly onDragOver = (event: DragEvent): void => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    this.update({ isDropping: true });
  };

  readonly onDragLeave = (): void => this.update({ isDropping: false });

  readonly onDrop = (event: DragEvent): void => {
    this.update({ isDropping: false });
    if (this.attach(event.dataTransfer?.files)) event.preventDefault();
  };

  #edit(changes: Partial<Draft>): void {
    this.#place?.drafts.set(this.#place.threadId, { ...this.getState(), ...changes });
    this.update(changes);
  }
}
