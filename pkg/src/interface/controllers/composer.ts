import type { Pending } from "../../../generated/types.js";
import type { PendingCall } from "../../shim/message.js";
import type { Chat } from "../../conversation/chat/types.js";
import { fatal } from "../../shim/error.js";
import { type Attachment, AttachmentList, blocksSending } from "./attachments.js";
import { pastedIn } from "./clipboard.js";
import { isStandIn } from "./draft-files.js";
import { type ComposerDraft, type Drafts, EMPTY_DRAFT, joinDrafts } from "./drafts.js";
import { isSubmitKey } from "./keys.js";
import { Observable } from "./observable.js";
import { outputFor, questionOf } from "./questions.js";

export interface ComposerState extends ComposerDraft {
  /** How each of the `files` stands. */
  attachments: readonly Attachment[];
  /** Files are being held over the drop zone. */
  isDropping: boolean;
}

export function isBlank({ text, files }: ComposerDraft): boolean {
  return !text.trim() && files.length === 0;
}

/** The first pending call that asks in words. While a task asks, the user goes on chatting. */
export function openQuestion(pending: readonly PendingCall[]): Pending | undefined {
  return pending.find((call) => !call.taskId && !call.deferred && questionOf(call) !== undefined);
}

/** The message that is being written, and its attachments. It has no markup. */
export class ComposerController extends Observable<ComposerState> {
  /** Where the draft is kept, if each thread has its own. */
  #place: { drafts: Drafts; threadId: string } | undefined;
  readonly #attachments = new AttachmentList(() => this.#edit({}));
  /** A send is waiting for `prepareFile`, or for a file of an earlier page. */
  #isWaiting = false;

  constructor() {
    super({ ...EMPTY_DRAFT, attachments: [], isDropping: false });
  }

  /** Files are read with this chat's options, and checked against its model. Call it at each change. */
  use(chat: Chat): void {
    const { files } = this.getState();
    this.#attachments.use(chat, files);
    if (files.length > 0) this.#edit({});
  }

  readonly setText = (text: string): void => this.#edit({ text });

  /** Returns whether there were any files. */
  readonly attach = (files: ArrayLike<File> | null | undefined): boolean => {
    if (!files?.length) return false;
    this.#edit({ files: [...new Set([...this.getState().files, ...Array.from(files)])] });
    return true;
  };

  /** Removes a file, and cancels its upload. */
  readonly detach = (file: File): void => {
    this.#attachments.forget(file);
    this.#edit({ files: this.getState().files.filter((other) => other !== file) });
  };

  /** Reads and prepares a file again. */
  readonly retry = (file: File): void => {
    this.#attachments.forget(file);
    this.#edit({});
  };

  /**
   * Shows that thread's draft. With `movesText`, or if the field belongs to no thread yet, what is in
   * the field joins it.
   */
  showThread(drafts: Drafts, threadId: string, { movesText }: { movesText: boolean }): void {
    const before = this.#place;
    const kept = drafts.get(threadId);
    if (movesText) before?.drafts.set(before.threadId, EMPTY_DRAFT);
    // A send that fails finds its way back by this object, so that moves with the text.
    this.#place = Object.assign((movesText && before) || {}, { drafts, threadId });
    this.#edit(before && !movesText ? kept : joinDrafts(kept, this.getState()));
  }

  /** Goes back to one draft for all threads. */
  leaveThread({ keepsText }: { keepsText: boolean }): void {
    this.#place = undefined;
    if (!keepsText) this.#edit(EMPTY_DRAFT);
  }

  /** For the window's `storage` event, by which another tab may have sent the draft. */
  readonly onStorage = (event: StorageEvent): void => {
    if (!this.#place) return;
    const { drafts, threadId } = this.#place;
    drafts.hear(event);
    const { text, files } = drafts.get(threadId);
    const shown = this.getState();
    if (text !== shown.text || files.length !== shown.files.length) this.#edit({ text, files });
  };

  /**
   * Sends the draft. While a question waits, the text is its answer, and the files stay for the next
   * message. If the chat refuses, or a file could not be read or prepared, the draft comes back and
   * this rejects.
   */
  async send(chat: Chat, question = openQuestion(chat.getState().pending)): Promise<void> {
    this.use(chat);
    const mustWait = this.#attachments.arePrepared || this.getState().files.some(isStandIn);
    const isPreparing = mustWait && this.#isWorking();
    if (isPreparing && !question && !(await this.#waitForFiles(chat))) return;
    const { text, files } = this.getState();
    if (isBlank({ text, files })) return;
    const place = this.#place;
    const call = text.trim() ? question : undefined;
    const sent = { text, files: call ? [] : files };
    place?.drafts.markSent(place.threadId);
    this.#edit({ text: "", files: call ? files : [] });
    try {
      await (call
        ? chat.addToolOutput({ toolCallId: call.toolCallId, output: outputFor(call, [text]) })
        : this.#sendMessage(chat, sent));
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
    const { text, files } = pastedIn(event);
    if (this.attach(files) && !text) event.preventDefault();
  };

  /** For a paste anywhere around the field. Returns whether it was added to the draft. */
  readonly takeStrayPaste = (event: ClipboardEvent): boolean => {
    const [target] = event.composedPath() as HTMLElement[];
    const isInField = target?.isContentEditable || target?.matches?.("input, textarea");
    if (isInField || event.defaultPrevented) return false;
    const { text, files } = pastedIn(event);
    event.preventDefault();
    this.setText(this.getState().text + text);
    return this.attach(files) || text !== "";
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
    if (!event.defaultPrevented && this.attach(event.dataTransfer?.files)) event.preventDefault();
  };

  #isWorking(): boolean {
    return this.getState().attachments.some(({ status }) => status === "working");
  }

  /** The draft stays on show meanwhile, where an upload can be cancelled. That calls the send off. */
  async #waitForFiles(chat: Chat): Promise<boolean> {
    if (this.#isWaiting) return false;
    const { files } = this.getState();
    const { threadId } = chat.getState();
    this.#isWaiting = true;
    await this.#attachments.settled(files);
    this.#isWaiting = false;
    return files === this.getState().files && isStillOn(chat, threadId) && !this.#isWorking();
  }

  async #sendMessage(chat: Chat, { text, files }: ComposerDraft): Promise<void> {
    if (files.length > 0) {
      const { threadId } = chat.getState();
      await this.#attachments.checkUnchanged(files);
      const problems = this.#attachments.list(files).filter(blocksSending);
      const reasons = problems.map(({ problem }) => problem?.text);
      if (!isStillOn(chat, threadId))
        reasons.push("The thread was left before the message was sent.");
      if (reasons.length > 0) throw fatal("invalid_options", reasons.join(" "));
    }
    return chat.sendMessage({ text, files: this.#attachments.toSend(files) });
  }

  #edit({
    text = this.getState().text,
    files = this.getState().files,
  }: Partial<ComposerDraft>): void {
    const before = this.getState().attachments;
    const now = this.#attachments.list(files);
    const isSame = now.length === before.length && now.every((one, at) => one === before[at]);
    this.#place?.drafts.set(this.#place.threadId, { text, files });
    this.update({ text, files, attachments: isSame ? before : now });
  }
}

/** A chat that was still loading has only now found its thread. */
function isStillOn(chat: Chat, threadId: string | undefined): boolean {
  return threadId === undefined || threadId === chat.getState().threadId;
}
