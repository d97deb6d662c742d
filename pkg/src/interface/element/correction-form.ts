// The form in which a person corrects a call's input. It loads when they first ask for one.

import { html, type TemplateResult } from "lit";
import { control, type Field, valueOf } from "./form.js";
import { toText } from "./text.js";

type Fields = Record<string, unknown>;

const FLAT_TYPES: unknown[] = ["string", "number", "integer", "boolean"];

export interface CorrectionForm {
  controls: TemplateResult[];
  /** The input as it has been entered. A field that still reads as in `initial` keeps its value. */
  read(entered: FormData, initial: FormData): Fields;
}

export function correctionForm(schema: Fields, input: Fields): CorrectionForm {
  const properties = Object(schema.properties) as Fields;
  const required: unknown[] = Array.isArray(schema.required) ? schema.required : [];
  const fields = Object.keys({ ...properties, ...input }).map((name, index): Field => {
    const value = Object.hasOwn(input, name) ? input[name] : undefined;
    // A control for a format would refuse or round some values that the tool takes.
    const own = {
      type: typeof value,
      ...Object(properties[name]),
      format: undefined,
      default: value,
    };
    const isRequired = required.includes(name) && value !== "";
    return { name, schema: own, isRequired, key: `field-${index}` };
  });
  return {
    controls: fields.map((field) => (isFlat(field) ? control(field) : textArea(field))),
    read(entered, initial) {
      const values = fields.map((field) => {
        const isSame = `${entered.getAll(field.key)}` === `${initial.getAll(field.key)}`;
        if (isSame) return [field.name, field.schema.default];
        return [field.name, isFlat(field) ? valueOf(field, entered) : textValueOf(field, entered)];
      });
      return Object.fromEntries(values.filter(([, value]) => value !== undefined));
    },
  };
}

/** Whether one of the controls for an MCP question can hold the value. */
function isFlat({ schema }: Field): boolean {
  const { type, default: value, anyOf, oneOf } = schema;
  if (anyOf || oneOf || value === null || `${value}`.includes("\n")) return false;
  return FLAT_TYPES.includes(type) || Array.isArray(schema.enum);
}

function isText({ schema }: Field): boolean {
  return typeof schema.default === "string";
}

/** Text of several lines as it is, and anything else as JSON. */
function textArea(field: Field): TemplateResult {
  const { name, schema, key } = field;
  const text = isText(field)
    ? toText(schema.default)
    : (JSON.stringify(schema.default, null, 2) ?? "");
  const checkJson = ({ target }: Event): void => {
    const area = target as HTMLTextAreaElement;
    try {
      if (!isText(field) && area.value.trim()) JSON.parse(area.value);
      area.setCustomValidity("");
    } catch (error) {
      area.setCustomValidity((error as Error).message);
    }
  };
  return html`<label class="field"
    ><span dir="auto"
      >${toText(schema.title || name)}
      <small class="muted">${toText(schema.description)}</small></span
    ><textarea
      name=${key}
      rows=${Math.min(text.split("\n").length + 1, 12)}
      dir=${isText(field) ? "auto" : "ltr"}
      .value=${text}
      @input=${checkJson}
    ></textarea>
  </label>`;
}

function textValueOf(field: Field, entered: FormData): unknown {
  const text = entered.get(field.key) as string;
  if (isText(field)) return text;
  return text.trim() ? JSON.parse(text) : undefined;
}
