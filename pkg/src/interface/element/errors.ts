import { html, nothing, type TemplateResult } from "lit";
import type { Failure } from "../../../generated/types.js";
import { bytesAllowedBy } from "../../shim/remote/over-limit.js";
import { button, icon, iconButton } from "./controls.js";
import { fill, type Labels } from "./labels.js";
import { own } from "./view.js";

/** What to tell a customer, and the words of whatever failed. */
export interface Problem {
  text: string;
  /** What happens next, without the customer. */
  remark?: string;
  details?: string;
}

const MEGABYTE = 2 ** 20;

/** A model's words for a key, a name or a setting that the app gave it. */
const BLAMES_SETUP = /\b(api.?key|models?|tools?|tool.choice|functions?|parameters?)\b/i;

export function problemOf(failure: Failure, labels: Labels): Problem {
  const bytes = failure.code === "limit" && bytesAllowedBy(failure.message);
  if (bytes) {
    const limit = Number((bytes / MEGABYTE).toPrecision(3));
    return { text: fill(labels["error.too_large"], { limit }), details: failure.message };
  }
  const label = own(labels, `error.${faultOf(failure) ?? failure.code}`);
  return { text: label ?? labels["error.other"], details: failure.message };
}

/** A handler says whose fault it is. Of a model that the page calls itself, only its words tell. */
function faultOf({ fault, code, message }: Failure): Failure["fault"] {
  const isRefusal = code === "bad_request" || code === "unauthorized";
  return fault ?? (isRefusal && BLAMES_SETUP.test(message) ? "app" : undefined);
}

export function explanation({ text, remark, details }: Problem, labels: Labels): TemplateResult {
  return html`<div class="fill">
    <p dir="auto">${text}</p>
    ${remark ? html`<p class="muted" dir="auto">${remark}</p>` : nothing}
    ${
      details
        ? html`<details class="details" part="details">
            <summary>${icon("next")}${labels.details}</summary>
            <p class="verbatim" dir="auto">${details}</p>
          </details>`
        : nothing
    }
  </div>`;
}

export function errorBox(
  problem: Problem,
  labels: Labels,
  dismiss?: () => void,
  retry?: () => void,
): TemplateResult {
  return html`<div class="row error" part="error" role="alert">
    ${icon("alert")}${explanation(problem, labels)} ${retry ? button(labels.retry, retry) : nothing}
    ${dismiss ? iconButton("close", labels.dismiss, dismiss) : nothing}
  </div>`;
}
