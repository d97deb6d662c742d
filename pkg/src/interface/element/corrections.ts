// What an approval shows of its terms, and the button that turns its input into a form.

import { html, nothing, render } from "lit";
import type { Pending } from "../../../generated/types.js";
import { allToolParts, type Terms, toolNotesOf, type ToolPart } from "../../shim/message.js";
import { isObject } from "../../shim/run/input.js";
import { importLazily } from "../../shim/wasm/lazy.js";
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

/** It swaps the form's `.proposed` for controls in its `.corrected`, and back. */
export function editButton({ input }: Pending, { schema }: Terms, view: View): unknown {
  if (!schema || !isObject(input)) return nothing;
  if (Object.keys({ ...Object(schema.properties), ...input }).length === 0) return nothing;

  async function toggle(button: HTMLButtonElement): Promise<void> {
    const { correctionForm } = await loadForm();
    const form = button.form as HTMLFormElement;
    const holder = form.querySelector(".corrected") as HTMLElement;
    const isEditing = !readers.delete(form);
    const { controls, read } = correctionForm(schema ?? {}, input as Record<string, unknown>);
    render(isEditing ? controls : nothing, holder);
    holder.hidden = !isEditing;
    (form.querySelector(".proposed") as HTMLElement).hidden = isEditing;
    button.setAttribute("aria-pressed", `${isEditing}`);
    if (!isEditing) return;
    const initial = new FormData(form);
    readers.set(form, () => read(new FormData(form), initial));
    holder.querySelector<HTMLElement>("input, select, textarea")?.focus();
  }
  const onClick = ({ target }: Event): unknown =>
    view.act(() => toggle(target as HTMLButtonElement));
  return html`<button type="button" part="button" aria-pressed="false" @click=${onClick}>
    ${view.labels.edit}
  </button>`;
}
