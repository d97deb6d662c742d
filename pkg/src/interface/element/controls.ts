import { html, nothing, type TemplateResult } from "lit";
import { AsyncDirective, directive } from "lit/async-directive.js";
import { isSubmitKey } from "../controllers/keys.js";
import type { Labels } from "./labels.js";

const COPIED_MS = 2000;

/** Strokes on a grid of 16. */
const paths = {
  send: "M8 13V3M3.5 7.5 8 3l4.5 4.5",
  down: "M8 3v10M3.5 8.5 8 13l4.5-4.5",
  stop: "M4.5 4.5h7v7h-7z",
  plus: "M8 3v10M3 8h10",
  close: "m4 4 8 8m0-8-8 8",
  check: "m3 8.5 3.5 3.5L13 4.5",
  copy: "M5.5 5.5h8v8h-8zM10.5 3V2.5h-8v8H3",
  edit: "m2.5 13.5.7-3.2L11 2.5 13.5 5l-7.8 7.8z",
  again: "M13 9a5 5 0 1 1-1-4.2l1 1.2M13.5 2.5V6H10",
  previous: "M10 3.5 5.5 8l4.5 4.5",
  next: "M6 3.5 10.5 8 6 12.5",
  trash: "M2.5 4.5h11M6 4V2.5h4V4M4 5l.5 8.5h7L12 5",
  menu: "M2.5 4h11M2.5 8h11M2.5 12h11",
  file: "M3.5 2H9l3.5 3.5V14h-9zM9 2v3.5h3.5",
  image: "M2 3h12v10H2zM2 11l4-4 6 6M11 6v.01",
  download: "M8 2.5v8M4.5 7 8 10.5 11.5 7M3 13.5h10",
  upload: "M8 10.5v-8M4.5 6 8 2.5 11.5 6M3 13.5h10",
  like: "M5 7.5v6H2.5v-6zM5 7.5l2.5-5c1.2 0 1.8.8 1.6 2l-.4 2h3.6c.8 0 1.3.7 1.1 1.4l-1 4.5c-.2.7-.7 1.1-1.4 1.1H5z",
  dislike:
    "M5 8.5v-6H2.5v6zM5 8.5l2.5 5c1.2 0 1.8-.8 1.6-2l-.4-2h3.6c.8 0 1.3-.7 1.1-1.4l-1-4.5c-.2-.7-.7-1.1-1.4-1.1H5z",
  ring: "M8 2.5a5.5 5.5 0 1 0 .01 0z",
  current: "M8 2.5a5.5 5.5 0 1 0 .01 0zM8 7a1 1 0 1 0 .01 0z",
  busy: "M8 2.5A5.5 5.5 0 1 1 2.5 8",
  alert: "M8 2a6 6 0 1 0 .01 0zM8 5v3.5M8 11v.01",
  denied: "M8 2a6 6 0 1 0 .01 0zM4 4l8 8",
};

export type Icon = keyof typeof paths;

export function icon(name: Icon): TemplateResult {
  return html`<svg class="icon ${name}" viewBox="0 0 16 16" aria-hidden="true">
    <path d=${paths[name]}></path>
  </svg>`;
}

interface IconButtonOptions {
  isAvailable?: boolean;
  part?: string;
  /** Makes it a toggle. */
  isPressed?: boolean;
}

/** An unavailable button keeps the focus, which a disabled one would drop. */
export function iconButton(
  name: Icon,
  label: string,
  onClick: (event: Event) => void,
  { isAvailable = true, part = "", isPressed }: IconButtonOptions = {},
): TemplateResult {
  return html`<button
    type="button"
    class="plain square"
    part=${`button ${part}`.trim()}
    aria-label=${label}
    title=${label}
    aria-disabled=${isAvailable ? nothing : "true"}
    aria-pressed=${isPressed ?? nothing}
    @click=${isAvailable ? onClick : nothing}
  >
    ${icon(name)}
  </button>`;
}

export function button(label: string, onClick: () => void, kind = ""): TemplateResult {
  return html`<button type="button" class=${kind} part="button" @click=${onClick}>
    ${label}
  </button>`;
}

class CopyButton extends AsyncDirective {
  /** The latest: the text may grow while the button still shows its outcome. */
  #inputs!: [text: string, label: string, labels: Labels];
  #outcome: "copied" | "copyFailed" | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;

  render(...inputs: [text: string, label: string, labels: Labels]): TemplateResult {
    const [, label, labels] = (this.#inputs = inputs);
    const outcome = this.#outcome;
    if (!outcome) return iconButton("copy", label, this.#copy);
    return iconButton(outcome === "copied" ? "check" : "alert", labels[outcome], this.#copy);
  }

  readonly #copy = async (): Promise<void> => {
    try {
      await navigator.clipboard.writeText(this.#inputs[0]);
      this.#show("copied");
    } catch {
      this.#show("copyFailed");
    }
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#show(undefined), COPIED_MS);
  };

  #show(outcome: "copied" | "copyFailed" | undefined): void {
    this.#outcome = outcome;
    this.setValue(this.render(...this.#inputs));
  }
}

export const copyButton: (text: string, label: string, labels: Labels) => unknown =
  directive(CopyButton);

/** Enter submits the field's form, unless it breaks the line or ends an IME composition. */
export function submitOnEnter(event: KeyboardEvent): void {
  if (!isSubmitKey(event)) return;
  event.preventDefault();
  (event.target as HTMLTextAreaElement).form?.requestSubmit();
}

/** The second click of a double click, which was aimed at what the first one has taken away. */
export function isRepeatClick({ detail }: MouseEvent): boolean {
  return detail > 1;
}

/** Keeps the page from navigating, and gives what was entered. */
export function submitted(event: SubmitEvent): FormData {
  event.preventDefault();
  return new FormData(event.target as HTMLFormElement, event.submitter);
}

/** For `ref`: puts the caret at the end of a field that has just appeared. */
export function takeFocus(element: Element | undefined): void {
  const field = element as HTMLInputElement | undefined;
  queueMicrotask(() => {
    field?.focus();
    field?.setSelectionRange(field.value.length, field.value.length);
  });
}
