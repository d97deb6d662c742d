// What only a backend reports: its goal, memory and workspace, and the app's state.

import { html, nothing, type TemplateResult } from "lit";
import type { ChatState, Goal, Memory, Workspace } from "../../shim/run/state.js";
import { icon } from "./controls.js";
import { fill } from "./labels.js";
import { panel } from "./panels.js";
import { compact, preview, valueBlock } from "./text.js";
import { own, type View } from "./view.js";

const joined = (...facts: unknown[]): string => facts.filter(Boolean).join(" · ");

function line(text: string | undefined, kind = "muted"): unknown {
  return text ? html`<p class="verbatim ${kind}" dir="auto">${text}</p>` : nothing;
}

export function backendPanels(state: ChatState, view: View): unknown[] {
  return [
    state.goal ? goal(state.goal, view) : nothing,
    state.memory ? memory(state.memory, view) : nothing,
    state.workspace ? workspace(state.workspace, view) : nothing,
    appState(state.appState, view),
  ];
}

function goal(goal: Goal, { labels }: View): TemplateResult {
  const { iteration: done, maxRuns: count, passed } = goal;
  const status = goal.judging ? "judging" : passed ? "passed" : goal.status;
  const summary = joined(
    own(labels, status) ?? status,
    count && fill(labels.progress, { done, count }),
    goal.objective,
  );
  const verdicts = goal.verdicts.map(({ passed, reason }) => {
    const label = passed ? labels.passed : labels.notPassed;
    return html`<li class="row">
      ${icon(passed ? "check" : "close")}<bdi>${joined(label, reason)}</bdi>
    </li>`;
  });
  return panel(
    "goal",
    labels.goal,
    summary,
    html`${line(goal.objective, "")}
      <ul>
        ${verdicts}
      </ul>`,
  );
}

function memory(memory: Memory, { labels, locale }: View): TemplateResult {
  const { status, bufferedTokens, activations, models } = memory;
  const gauges = (["messages", "observations"] as const).map((name) => {
    const use = memory[name];
    if (!use) return nothing;
    return html`<label class="row">
      <span class="fill">${labels[name]}</span>
      <span dir="ltr">${compact(use.tokens, locale)} / ${compact(use.threshold, locale)}</span>
      <progress max=${use.threshold} value=${use.tokens}></progress>
    </label>`;
  });
  const facts = joined(
    bufferedTokens && fill(labels.buffered, { tokens: compact(bufferedTokens, locale) }),
    activations && fill(labels.activations, { count: activations }),
    models?.observer,
    models?.reflector,
  );
  const body = [gauges, line(facts), line(memory.text, ""), line(memory.error, "danger")];
  return panel("memory", labels.memory, joined(own(labels, status) ?? status, memory.error), body);
}

function workspace(
  { status, id, name, error, modifiedFiles = [] }: Workspace,
  { labels }: View,
): TemplateResult {
  const count = modifiedFiles.length;
  const summary = joined(
    own(labels, status === "error" ? "failed" : status) ?? status,
    name,
    error,
    count && fill(labels.modifiedFiles, { count }),
  );
  const files = modifiedFiles.map(
    (path) => html`<li class="row">${icon("file")}<bdi>${path}</bdi></li>`,
  );
  return panel(
    "workspace",
    labels.workspace,
    summary,
    html`${line(id)}${line(error, "danger")}
      <ul>
        ${files}
      </ul>`,
  );
}

function appState(value: unknown, { labels }: View): unknown {
  const summary = value === null ? "" : preview(value);
  return summary
    ? panel("app-state", labels.appState, summary, valueBlock(value, labels))
    : nothing;
}
