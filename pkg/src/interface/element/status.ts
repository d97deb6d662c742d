// What ends the conversation: notices, marks and errors.

import { html, nothing, type TemplateResult } from "lit";
import type { ChatState } from "../../shim/run/state.js";
import type { RunRequest } from "../../shim/run/active-run.js";
import { button, icon } from "./controls.js";
import { errorBox, explanation, problemOf } from "./errors.js";
import { fill } from "./labels.js";
import { isRemark } from "../../shim/files/left-out.js";
import { revealed } from "./revealed.js";
import { timeText } from "./times.js";
import { can, type View } from "./view.js";

export function isBusy({ status }: ChatState): boolean {
  return status === "submitted" || status === "streaming";
}

/** `own` is what the element has to say itself. */
export function notices(state: ChatState, own: string | undefined, { labels }: View): unknown {
  const all: (ChatState["notices"][number] & { details?: string })[] = state.notices.flatMap(
    (notice) => {
      const { file } = notice;
      if (notice.code) return { ...notice, text: labels[`notice.${notice.code}`] ?? notice.text };
      if (!file) return notice;
      // A file that is marked has its notice beside it, in its message.
      if (!isRemark(file.cause)) return [];
      return { ...notice, text: fill(labels[`file.${file.cause}`], { name: revealed(file.name) }) };
    },
  );
  if (own) all.push({ text: own, level: "warning" });
  if (state.storageError) {
    const { text: message, details } = problemOf(state.storageError, labels);
    all.push({ text: fill(labels.notSaved, { message }), details, level: "warning" });
  }
  if (all.length === 0) return nothing;
  return html`<ul class="notices" part="notices">
    ${all.map((notice) => html`<li class="row" data-level=${notice.level ?? "info"}>${icon("alert")}${explanation(notice, labels)}</li>`)}
  </ul>`;
}

/** A run that ends before its first word leaves no message to bear a mark. */
export function unanswered(state: ChatState, view: View): unknown {
  const { messages, status, loading, pending, autoReply } = state;
  const isIdle =
    status === "ready" && autoReply !== false && !loading && pending.every(({ taskId }) => taskId);
  return isIdle && messages.at(-1)?.role === "user"
    ? incomplete(view.labels.unanswered, () => goOn(view), view)
    : nothing;
}

/** Marks a reply that is not whole. With `action`, it offers to continue. */
export function incomplete(
  label: string,
  action: (() => unknown) | undefined,
  view: View,
  actionLabel: string = view.labels.continue,
): TemplateResult {
  const resume = (): void => {
    view.focusComposer();
    if (action) view.act(action);
  };
  return html`<div class="row" part="incomplete">
    <span class="badge alert">${icon("alert")}${label}</span>
    ${action && !view.isReadOnly ? button(actionLabel, resume) : nothing}
  </div>`;
}

export function runError(state: ChatState, view: View): unknown {
  const { error } = state;
  if (!error) return nothing;
  const { labels } = view;
  const choose = (action: () => unknown) => () => {
    view.focusComposer();
    view.act(action);
  };
  const retry = canRetry(state, view) && !isBusy(state) ? choose(() => goOn(view)) : undefined;
  const dismiss = view.isReadOnly ? undefined : choose(view.chat.clearError);
  const problem = problemOf(error, labels);
  if (error.retryAt)
    problem.remark = `${labels.taskRetrying} · ${timeText(new Date(error.retryAt), view.locale)}`;
  return errorBox(problem, labels, dismiss, retry);
}

/** Any backend can be sent an unanswered message again, or be connected to again. */
export function canRetry({ messages, connection }: ChatState, view: View): boolean {
  if (view.isReadOnly) return false;
  return can(view, "retry") || messages.at(-1)?.role !== "assistant" || connection === "closed";
}

/** Joins the reply if a backend is still writing it, and otherwise asks for it again. */
export function goOn({ chat }: View, options?: { continue: true }): Promise<void> {
  const request: Pick<RunRequest, "postsIfGone" | "body"> = { ...options, postsIfGone: true };
  return chat.resumeStream(request);
}
