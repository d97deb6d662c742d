// The panel that lists a thread's tasks. It loads with the first of them.

import { html, nothing, type TemplateResult } from "lit";
import { repeat } from "lit/directives/repeat.js";
import type { Task } from "../../shim/run/task.js";
import { hasEnded } from "../../shim/tasks/results.js";
import { button, icon } from "./controls.js";
import { fill } from "./labels.js";
import { revealed } from "./revealed.js";
import { taskBadge, taskName } from "./task-calls.js";
import { preview } from "./text.js";
import { timeText } from "./times.js";
import { own, type View } from "./view.js";

type Panel = (
  part: string,
  title: string,
  summary: unknown,
  body: unknown,
  isOpen: boolean,
) => TemplateResult;

export function taskList(tasks: Task[], view: View, panel: Panel): TemplateResult {
  const done = tasks.filter(hasEnded).length;
  const summary = fill(view.labels.progress, { done, count: tasks.length });
  const rows = repeat(
    tasks,
    ({ id }) => id,
    (task) => row(task, view),
  );
  return panel(
    "tasks",
    view.labels.tasks,
    summary,
    html`<ul>
      ${rows}
    </ul>`,
    done < tasks.length,
  );
}

function row(task: Task, view: View): TemplateResult {
  const { labels, chat } = view;
  const [mark, label] = taskBadge(task);
  const name = taskName(task, view);
  const cancel = (): void => {
    view.focusComposer();
    view.act(() => chat.cancelTask(task.id));
  };
  return html`<li class="row" part="task" data-status=${task.status}>
    <bdi class="name">${name}</bdi>
    <span class="fill muted"><bdi>${progressOf(task, view)}</bdi></span>
    <span class="badge ${mark}">${icon(mark)}${labels[label]}</span>
    ${hasEnded(task) || view.isReadOnly ? nothing : button(labels.cancel, cancel)}
  </li>`;
}

function progressOf(task: Task, { toolTitles, locale }: View): string {
  const { subagent, progress, errorText, status, retryAt, toolName, input } = task;
  const last = status === "running" ? subagent?.tools.at(-1) : undefined;
  const step =
    last &&
    `${subagent?.tools.length}. ${own(toolTitles, last.toolName) ?? revealed(last.toolName)}`;
  const facts = [
    step,
    retryAt && timeText(new Date(retryAt), locale),
    status === "failed" && errorText,
    progress !== undefined && preview(progress),
    // As on a card, the app's title is for a customer, to whom the input's fields mean nothing.
    subagent?.task ?? (!own(toolTitles, toolName) && preview(input)),
  ];
  return facts.filter(Boolean).join(" · ");
}
