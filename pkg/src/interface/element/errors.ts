import { html, nothing, type TemplateResult } from "lit";
import type { Failure } from "../../../generated/types.js";
import { button, icon, iconButton } from "./controls.js";
import type { Labels } from "./labels.js";
import { own } from "./view.js";

/** What to tell a customer, and the words of whatever failed. */
export interface Problem {
  text: string;
  details?: string;
}

export function problemOf({ code, message }: Failure, labels: Labels): Problem {
  return { text: own(labels, `error.${code}`) ?? labels["error.other"], details: message };
}

export function explanation({ text, details }: Problem, labels: Labels): TemplateResult {
  return html`<div class="fill">
    <p dir="auto">${text}</p>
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
