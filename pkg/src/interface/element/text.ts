import { html, type TemplateResult } from "lit";
import { Directive, directive } from "lit/directive.js";
import { isObject } from "../../shim/run/input.js";
import { fill, type Labels } from "./labels.js";
import { revealed } from "./revealed.js";

const LONGEST_VALUE = 20_000;
const LONGEST_PREVIEW = 200;

class Growing extends Directive {
  readonly #node = document.createTextNode("");
  #text = "";

  render(text: string): Text {
    const before = this.#text;
    let same = text.startsWith(before) ? before.length : 0;
    while (same < before.length && before[same] === text[same]) same++;
    if (text !== before) this.#node.replaceData(same, before.length - same, text.slice(same));
    this.#text = text;
    return this.#node;
  }
}

/** Text that changes only where it differs. Lit would replace it whole, and lose the selection. */
export const growing: (text: string) => unknown = directive(Growing);

/**
 * A backend's parts are kept as they came, so any field may hold any JSON. Given an object, Lit may
 * throw, and then draws nothing more.
 */
export function toText(value: unknown, indent = 0): string {
  if (typeof value === "string") return value;
  try {
    return JSON.stringify(value, null, indent) ?? "";
  } catch (error) {
    // Nested more deeply than the stack allows.
    return String(error);
  }
}

/** Any JSON value, as text. It can take the focus because it scrolls. */
export function valueBlock(
  value: unknown,
  labels: Pick<Labels, "clipped">,
  longest = LONGEST_VALUE,
): TemplateResult {
  const text = toText(value, 2);
  const count = text.length - longest;
  const shown = count > 0 ? text.slice(0, longest) + fill(labels.clipped, { count }) : text;
  return html`<pre class="value" tabindex="0" dir="ltr">${growing(revealed(shown))}</pre>`;
}

/** One line that hints at a value: its fields' names, and what they hold without JSON's marks. */
export function preview(value: unknown): string {
  const fields = isObject(value)
    ? Object.entries(value).map(([name, field]) => `${name}: ${leaves(field)}`)
    : [leaves(value)];
  return revealed(fields.join(", ").slice(0, LONGEST_PREVIEW));
}

function leaves(value: unknown, depth = 0): string {
  if (typeof value !== "object" || value === null) return toText(value).slice(0, LONGEST_PREVIEW);
  if (depth > 3) return "…";
  const first = Object.values(value).slice(0, 8);
  return first.map((inner) => leaves(inner, depth + 1)).join(", ");
}

export function compact(count: number, locale: string | undefined): string {
  return count.toLocaleString(locale, { notation: "compact" });
}
