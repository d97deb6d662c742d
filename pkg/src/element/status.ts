// What ends the conversation: notices, signs of life and errors.

import { html, nothing, type TemplateResult } from "lit";
import type { ChatState } from "../run/state.js";
import { button, icon, iconButton } from "./controls.js";
import { fill, type Labels } from "./labels.js";
import type { View } from "./view.js";

export function isBusy({ status }: ChatState): boolean {
  return status === "submitted" || status === "streaming";
}

export function notices({ notices, storageError }: ChatState, { labels }: View): unknown {
  const unsaved = storageError && {
    text: fill(labels.notSaved, { message: storageError.message }),
    level: "warning",
  };
  const all = unsaved ? [...notices, unsaved] : notices;
  if (all.length === 0) return nothing;
  return html`<ul class="notices" part="notices">
    ${all.map(({ text, level }) => html`<li class="row" data-level=${level ?? "info"}>${icon("alert")}<bdi>${text}</bdi></li>`)}
  </ul>`;
}

export function status(state: ChatState, { labels }: View): unknown {
  const activity = activityOf(state);
  if (!activity) return nothing;
  return html`<p class="row muted activity" part="status">
    ${icon(activity === "closed" ? "alert" : "busy")}${labels[activity]}
  </p>`;
}

function activityOf(state: ChatState): keyof Labels | undefined {
  const { connection, loading, pending } = state;
  if (connection === "reconnecting") return connection;
  if (loading) return "loading";
  if (isBusy(state)) return pending.length > 0 ? undefined : "working";
  return connection === "connecting" || connection === "closed" ? connection : undefined;
}

/** A run that ends before its first word leaves no message to bear a mark. */
export function unanswered({ messages, status, loading, pending }: ChatState, view: View): unknown {
  const isIdle = status === "ready" && !loading && pending.length === 0;
  return isIdle && messages.at(-1)?.role === "user"
    ? incomplete(view.labels.unanswered, true, view)
    : nothing;
}

export function incomplete(label: string, canContinue: boolean, view: View): TemplateResult {
  const resume = (): void => {
    view.focusComposer();
    view.act(() => view.chat.resumeStream());
  };
  return html`<div class="row" part="incomplete">
    <span class="badge alert">${icon("alert")}${label}</span>
    ${canContinue ? button(view.labels.continue, resume) : nothing}
  </div>`;
}

export function runError({ error }: ChatState, view: View): unknown {
  if (!error) return nothing;
  const choose = (action: "resumeStream" | "clearError") => () => {
    view.focusComposer();
    view.act(() => view.chat[action]());
  };
  return errorBox(error.message, view.labels, choose("clearError"), choose("resumeStream"));
}

export function errorBox(
  message: string,
  labels: Labels,
  dismiss?: () => void,
  retry?: () => void,
): TemplateResult {
  return html`<div class="row error" part="error" role="alert">
    ${icon("alert")}
    <p dir="auto">${message}</p>
    ${retry ? button(labels.retry, retry) : nothing}
    ${dismiss ? iconButton("close", labels.dismiss, dismiss) : nothing}
  </div>`;
}
