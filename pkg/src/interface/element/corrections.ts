// What an approval shows of its terms, and the button that turns its input into a form.

import { html, nothing, render } from "lit";
import { ref } from "lit/directives/ref.js";
import type { Pending } from "../../../generated/types.js";
import { allToolParts, type Terms, toolNotesOf, type ToolPart } from "../../shim/message.js";
import { isObject } from "../../shim/run/input.js";
import { importLazily } from "../../shim/wasm/lazy.js";
import { EMPTY_DRAFT, promptDraftId } from "../controllers/drafts.js";
import { draftsOf } from "./draft-keeper.js";
import { toText } from "./text.js";
import type { View } from "./view.js";

const loadForm = /* @__PURE__ */ importLazily(
  () => import("./correction-form.js"),
  "correctionForm",
);

/** For each approval whose input is being corrected, the way to read it. */
const readers = new WeakMap<HTMLFormElement, () => object>();

export function termsOf({ toolCallId, terms }: Pending, { chat }: View): Terms {
  if (terms) return terms as Terms;
  const calls = allToolParts(chat.getState().messages.slice(-1));
  const part = calls.find((call) => call.toolCallId === toolCallId);
  return (part && toolNotesOf(part).terms) ?? {};
}

/** The Markdown of a call that submits a plan. */
export function planIn(part: ToolPart): string | undefined {
  return toolNotesOf(part).terms?.isPlan ? toText(Object(part.input).plan) : undefined;
}

export function whyAskedAgain({ cause, problem }: Terms, { labels }: View): unknown {
  if (!cause) return nothing;
  const text = { changed: labels.toolChanged, rewritten: labels.inputRewritten, invalid: problem };
  return html`<p class="danger" role="alert" dir="auto">${toText(text[cause])}</p>`;
}

export function correctionIn(form: HTMLFormElement): object | undefined {
  return readers.get(form)?.();
}

/** A call that is asked about again has another `id`, and starts from its own input. */
export function correctionDraftId({ id }: Pending, { chat }: View): string {
  return promptDraftId(chat.getState().threadId ?? "", `${id}\ninput`);
}

/**
 * It swaps the form's `.proposed` for controls in its `.corrected`, and back. What is entered is
 * kept as a draft is, since the person might otherwise come back and approve the first input.
 */
export function editButton(call: Pending, { schema }: Terms, view: View): unknown {
  const { input } = call;
  if (!schema || !isObject(input)) return nothing;
  if (Object.keys({ ...Object(schema.properties), ...input }).length === 0) return nothing;
  const drafts = draftsOf(view.chat);
  const draftId = correctionDraftId(call, view);

  async function show(button: HTMLButtonElement, isEditing: boolean): Promise<HTMLElement> {
    const { correctionForm } = await loadForm();
    const form = button.form as HTMLFormElement;
    const holder = form.querySelector(".corrected") as HTMLElement;
    const { text } = drafts.get(draftId);
    const values = (text ? JSON.parse(text) : input) as Record<string, unknown>;
    const { controls, read } = correctionForm(schema ?? {}, values);
    render(isEditing ? controls : nothing, holder);
    holder.hidden = !isEditing;
    (form.querySelector(".proposed") as HTMLElement).hidden = isEditing;
    button.setAttribute("aria-pressed", `${isEditing}`);
    const initial = new FormData(form);
    if (isEditing) readers.set(form, () => read(new FormData(form), initial));
    else readers.delete(form);
    holder.oninput = () => {
      if (form.matches(":valid"))
        drafts.set(draftId, { text: JSON.stringify(correctionIn(form)), files: [] });
    };
    return holder;
  }

  async function toggle(button: HTMLButtonElement): Promise<void> {
    const isEditing = !readers.has(button.form as HTMLFormElement);
    if (!isEditing) drafts.set(draftId, EMPTY_DRAFT);
    const holder = await show(button, isEditing);
    holder.querySelector<HTMLElement>("input, select, textarea")?.focus();
  }

  function reopen(element: Element | undefined): void {
    const button = element as HTMLButtonElement | undefined;
    if (button && drafts.get(draftId).text && !readers.has(button.form as HTMLFormElement))
      view.act(() => show(button, true));
  }

  const onClick = ({ target }: Event): unknown =>
    view.act(() => toggle(target as HTMLButtonElement));
  return html`<button
    type="button"
    part="button"
    aria-pressed="false"
    ${ref(reopen)}
    @click=${onClick}
  >
    ${view.labels.edit}
  </button>`;
}
