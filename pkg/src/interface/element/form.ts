// The form for an MCP server's question. Its schema is flat: text, numbers, switches and choices.

import { html, nothing, type TemplateResult } from "lit";
import type { Pending } from "../../../generated/types.js";
import { linkTarget } from "../markdown/urls.js";
import { submitted } from "./controls.js";
import { fill } from "./labels.js";
import { revealed } from "./revealed.js";
import { toText } from "./text.js";
import { own, type View } from "./view.js";

type Schema = Record<string, unknown>;

export interface Field {
  name: string;
  schema: Schema;
  isRequired: boolean;
  /** Its controls' name in the form. The server's own could be `submit` or `action`. */
  key: string;
}

const INPUT_TYPES = { email: "email", uri: "url", date: "date", "date-time": "datetime-local" };

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const numberOr = (value: unknown): number | typeof nothing =>
  typeof value === "number" ? value : nothing;

export function form(call: Pending, view: View): TemplateResult {
  const { labels, chat } = view;
  const { question, elicitation } = call.input as { question: unknown; elicitation: Schema };
  const { requestedSchema, url, server, problem } = elicitation;
  const { properties, required } = Object(requestedSchema) as Schema;
  const fields = Object.entries(Object(properties)).map(([name, schema], index): Field => {
    return {
      name,
      schema: Object(schema),
      isRequired: listOf(required).includes(name),
      key: `field-${index}`,
    };
  });
  const answer = (output: object): void => {
    view.focusComposer();
    view.act(() => chat.addToolOutput({ toolCallId: call.toolCallId, output }));
  };
  const accept = (event: SubmitEvent): void => {
    const entered = submitted(event);
    const values = fields.map((field) => [field.name, valueOf(field, entered)]);
    const content = Object.fromEntries(values.filter(([, value]) => value !== undefined));
    answer(url === undefined ? { action: "accept", content } : { action: "accept" });
  };
  const refusal = (action: "decline" | "cancel"): TemplateResult =>
    html`<button type="button" part="button" @click=${() => answer({ action })}>
      ${labels[action]}
    </button>`;
  const asker = fill(labels.question, { name: revealed(toText(server || call.toolName)) });
  return html`<form
    class="prompt stack"
    part="question"
    role="group"
    aria-label=${asker}
    @submit=${accept}
  >
    <p class="muted" dir="auto">${asker}</p>
    <p class="name verbatim" dir="auto" .textContent=${toText(question)}></p>
    ${url === undefined ? fields.map(control) : address(toText(url))}
    ${problem ? html`<p class="danger" role="alert">${toText(problem)}</p>` : nothing}
    <div class="row wrap">
      <button class="primary" part="button">${labels.accept}</button>
      ${refusal("decline")} ${refusal("cancel")}
    </div>
  </form>`;
}

/** The whole address shows, and nothing is fetched until the person follows it. */
function address(url: string): TemplateResult {
  const target = linkTarget(url);
  if (!target || !/^https?:/i.test(url)) return html`<p dir="ltr">${revealed(url)}</p>`;
  return html`<a href=${target.href} target="_blank" rel="noopener noreferrer" dir="ltr"
    >${target.href}</a
  >`;
}

export function control({ name, schema, isRequired, key }: Field): TemplateResult {
  const title = html`<span dir="auto"
    >${toText(schema.title || name)}${isRequired && schema.type !== "boolean" ? html`<span aria-hidden="true"> *</span>` : nothing}
    <small class="muted">${toText(schema.description)}</small></span
  >`;
  const choices = choicesOf(schema);
  if (schema.type === "boolean") {
    return html`<label class="option"
      ><input type="checkbox" name=${key} ?checked=${schema.default === true} />${title}</label
    >`;
  }
  if (schema.type === "array") {
    const boxes = choices.map(
      ([value, label], index) =>
        html`<label class="option"
          ><input
            type="checkbox"
            name=${key}
            value=${index}
            ?checked=${listOf(schema.default).includes(value)}
          /><span dir="auto">${label}</span></label
        >`,
    );
    return html`<fieldset class="field">
      <legend>${title}</legend>
      ${boxes}
    </fieldset>`;
  }
  if (choices.length > 0) {
    return html`<label class="field"
      >${title}<select name=${key} ?required=${isRequired}>
        <option value=""></option>
        ${choices.map(([value, label], index) => html`<option value=${index} ?selected=${value === schema.default}>${label}</option>`)}
      </select></label
    >`;
  }
  const isInteger = schema.type === "integer";
  const { minimum } = schema;
  return html`<label class="field"
    >${title}<input
      name=${key}
      type=${isNumeric(schema) ? "number" : (own(INPUT_TYPES, toText(schema.format)) ?? "text")}
      dir="auto"
      autocomplete="off"
      value=${initialText(schema)}
      step=${isInteger ? 1 : "any"}
      min=${numberOr(isInteger && typeof minimum === "number" ? Math.ceil(minimum) : minimum)}
      max=${numberOr(schema.maximum)}
      minlength=${numberOr(schema.minLength)}
      maxlength=${numberOr(schema.maxLength)}
      ?required=${isRequired}
  /></label>`;
}

/** `undefined` for a field that was left empty. */
export function valueOf({ schema, isRequired, key }: Field, entered: FormData): unknown {
  const texts = (entered.getAll(key) as string[]).filter(Boolean);
  const choices = choicesOf(schema);
  const chosen = texts.map((index) => choices[Number(index)]?.[0]);
  const [text] = texts;
  if (schema.type === "boolean") return text !== undefined;
  if (schema.type === "array")
    return text !== undefined || isRequired || schema.default ? chosen : undefined;
  if (text === undefined) return undefined;
  if (choices.length > 0) return chosen[0];
  if (isNumeric(schema)) return Number(text);
  return schema.format === "date-time" ? new Date(text).toISOString() : text;
}

/** MCP has had three ways to list them: `enum`, that with `enumNames`, and `const` with `title`. */
function choicesOf(schema: Schema): [value: unknown, label: string][] {
  const source = (schema.type === "array" ? Object(schema.items) : schema) as Schema;
  const titled = listOf(source.oneOf ?? source.anyOf).map((one) => Object(one) as Schema);
  if (titled.length > 0) return titled.map((one) => [one.const, toText(one.title ?? one.const)]);
  return listOf(source.enum).map((value, at) => [
    value,
    toText(listOf(source.enumNames)[at] ?? value),
  ]);
}

function isNumeric({ type }: Schema): boolean {
  return type === "number" || type === "integer";
}

/** The control for a date and time takes the reader's local time, with no zone. */
function initialText(schema: Schema): string {
  const text = toText(schema.default);
  const time = schema.format === "date-time" ? new Date(text) : undefined;
  if (!time || Number.isNaN(+time)) return text;
  return new Date(+time - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}
