import { html, type TemplateResult } from "lit";
import { ref } from "lit/directives/ref.js";
import { repeat } from "lit/directives/repeat.js";
import type { FilePart } from "../../shim/message.js";
import type { ChatState } from "../../shim/run/state.js";
import { pastedIn } from "../controllers/clipboard.js";
import { isEscape } from "../controllers/keys.js";
import { directionOf } from "../markdown/direction.js";
import { editedFiles } from "./attachments.js";
import { button, submitOnEnter, submitted, takeFocus } from "./controls.js";
import type { Edit } from "./edits.js";
import type { View } from "./view.js";

/** An edit stays open, at the end of the conversation, when its message leaves the version on show. */
export function displacedEditors({ threadId, messages }: ChatState, view: View): unknown {
  return repeat(
    view.edits.displaced(threadId, messages),
    ({ message }) => message.id,
    (edit) => editor(edit, view),
  );
}

export function editor(edit: Edit, view: View): TemplateResult {
  const { labels, chat, act, edits } = view;
  const { message } = edit;
  const files = edit.files ?? message.parts.filter((part) => part.type === "file");
  const close = (): void => {
    view.focusComposer();
    edits.close(edit);
  };
  const remove = (file: FilePart | File): void =>
    edits.open({ ...edit, files: files.filter((other) => other !== file), wantsFocus: true });
  const attach = (added: File[]): void => {
    if (added.length > 0) edits.open({ ...edit, files: [...files, ...added] });
  };
  const onDrop = (event: DragEvent): void => {
    const dropped = Array.from(event.dataTransfer?.files ?? []);
    // The composer leaves alone a drop that has been dealt with.
    if (dropped.length > 0) event.preventDefault();
    attach(dropped);
  };
  const onPaste = (event: ClipboardEvent): void => {
    const pasted = pastedIn(event);
    if (!pasted.text) event.preventDefault();
    attach(pasted.files);
  };
  const save = async (event: SubmitEvent): Promise<void> => {
    const text = submitted(event).get("text") as string;
    if (!text.trim() && files.length === 0) return;
    const input = edit.files ? { text, files } : text;
    close();
    const isTaken = await act(() => {
      const isShown = chat.getState().messages.some(({ id }) => id === message.id);
      if (!isShown) chat.switchBranch(message.id);
      return chat.editMessage(message.id, input);
    });
    if (!isTaken) edits.open({ ...edit, wantsFocus: true });
  };
  const onInput = ({ target }: Event): void => {
    const field = target as HTMLTextAreaElement;
    edit.text = field.value;
    field.dir = directionOf(field.value);
  };
  const onKey = (event: KeyboardEvent): void => {
    if (!isEscape(event)) return submitOnEnter(event);
    event.preventDefault();
    close();
  };
  const focusOnce = (field: Element | undefined): void => {
    if (!field || !edit.wantsFocus) return;
    edit.wantsFocus = false;
    takeFocus(field);
  };
  return html`<form
    class="editor box"
    part="editor"
    @submit=${save}
    @drop=${onDrop}
    @paste=${onPaste}
  >
    ${editedFiles(files, labels, remove)}
    <textarea
      name="text"
      dir=${directionOf(edit.text)}
      aria-label=${labels.editing}
      .value=${edit.text}
      @input=${onInput}
      @keydown=${onKey}
      ${ref(focusOnce)}
    ></textarea>
    <div class="row end">
      ${button(labels.cancel, close)}
      <button class="primary" part="button">${labels.save}</button>
    </div>
  </form>`;
}
