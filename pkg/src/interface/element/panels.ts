// What surrounds the conversation. Each is hidden while it has nothing to show.

import { html, nothing, type TemplateResult } from "lit";
import { live } from "lit/directives/live.js";
import { until } from "lit/directives/until.js";
import type { Todo } from "../../../generated/types.js";
import type { ChatState } from "../../shim/run/state.js";
import { importLazily } from "../../shim/wasm/lazy.js";
import { type Icon, icon } from "./controls.js";
import { fill } from "./labels.js";
import { compact } from "./text.js";
import { can, own, type View } from "./view.js";

const loadTaskList = /* @__PURE__ */ importLazily(() => import("./task-list.js"), "taskList");
let taskList: typeof import("./task-list.js").taskList | undefined;

const todoIcons: Record<Todo["status"], Icon> = {
  pending: "ring",
  in_progress: "current",
  completed: "check",
};

export function panel(
  part: string,
  title: string,
  summary: unknown,
  body: unknown,
  isOpen = false,
): TemplateResult {
  return html`<details part=${part} ?open=${isOpen}>
    <summary>
      ${icon("next")}<span class="name">${title}</span>
      <span class="fill muted"><bdi>${summary}</bdi></span>
    </summary>
    <div class="body" tabindex="0">${body}</div>
  </details>`;
}

export function todos(list: Todo[], { labels }: View): unknown {
  if (list.length === 0) return nothing;
  const done = list.filter(({ status }) => status === "completed").length;
  const rows = list.map(({ content, status }) => {
    return html`<li class="row todo" data-status=${status}>
      <span role="img" aria-label=${own(labels, status) ?? status}
        >${icon(own(todoIcons, status) ?? "ring")}</span
      >
      <bdi>${content}</bdi>
    </li>`;
  });
  const summary = fill(labels.progress, { done, count: list.length });
  return panel(
    "todos",
    labels.todos,
    summary,
    html`<ul>
      ${rows}
    </ul>`,
    done < list.length,
  );
}

export function tasks(list: ChatState["tasks"], view: View): unknown {
  if (list.length === 0) return nothing;
  // Once it is here, a change must not blank the panel while a promise resolves.
  if (taskList) return until(taskList(list, view, panel));
  const loading = loadTaskList().then((loaded) => (taskList = loaded.taskList)(list, view, panel));
  return until(loading.catch(() => nothing));
}

export function settings(state: ChatState, models: readonly string[], view: View): TemplateResult {
  const { chat } = view;
  return html`${picker("mode", state.mode, can(view, "setMode") ? state.modes : [], chat.setMode, view)}
  ${picker(
    "model",
    state.model,
    can(view, "setModel") ? models.map((id) => ({ id })) : [],
    chat.setModel,
    view,
  )}
  ${Object.entries(state.subagentModels ?? {}).map(([kind, id]) => html`<span class="setting" part="model">${kind}: ${id}</span>`)}
  ${usage(state, view)}`;
}

function picker(
  name: "mode" | "model",
  current: string | undefined,
  offered: ChatState["modes"],
  choose: (id: string) => unknown,
  { labels, act }: View,
): unknown {
  const isOffered = !current || offered.some(({ id }) => id === current);
  const choices: ChatState["modes"] = isOffered ? offered : [{ id: current }, ...offered];
  if (current && choices.length === 1) {
    return html`<span class="setting" part=${name} title=${labels[name]}>${current}</span>`;
  }
  if (choices.length === 0) return nothing;
  const onChange = ({ target }: Event): unknown =>
    act(() => choose((target as HTMLSelectElement).value));
  return html`<select class="setting" part=${name} aria-label=${labels[name]} @change=${onChange}>
    ${current ? nothing : html`<option disabled selected>${labels[name]}</option>`}
    ${choices.map(
      ({ id, description }) =>
        html`<option value=${id} title=${description ?? nothing} .selected=${live(id === current)}>
          ${id}
        </option>`,
    )}
  </select>`;
}

function usage(
  { usage, context: { tokens, window } }: ChatState,
  { labels, locale }: View,
): unknown {
  const { inputTokens = 0, outputTokens = 0 } = usage;
  if (!inputTokens && !outputTokens && !tokens) return nothing;
  const total = fill(labels.tokens, {
    input: compact(inputTokens, locale),
    output: compact(outputTokens, locale),
  });
  if (!window || !tokens) return html`<span class="usage" part="usage"><bdi>${total}</bdi></span>`;
  const share = fill(labels.context, {
    tokens: tokens.toLocaleString(locale),
    window: window.toLocaleString(locale),
  });
  return html`<span class="usage" part="usage" title="${share} (${total})">
    <progress max=${window} value=${tokens} aria-label=${share}></progress>
    <span dir="ltr">${compact(tokens, locale)} / ${compact(window, locale)}</span>
  </span>`;
}
