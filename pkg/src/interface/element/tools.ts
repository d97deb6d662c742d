import { html, nothing, type TemplateResult } from "lit";
import type { CloseReason } from "../../../generated/types.js";
import { leftOutOf, nameOf } from "../../shim/files/left-out.js";
import { filesIn } from "../../shim/files/places.js";
import {
  type Shell,
  type Subagent,
  toolNameOf,
  toolNotesOf,
  type ToolPart,
} from "../../shim/message.js";
import { callStateOf } from "../../shim/run/call-state.js";
import { closeReasonOf } from "../../shim/run/stored-calls.js";
import type { Task } from "../../shim/run/task.js";
import { fileProblem } from "./attachments.js";
import { icon, type Icon } from "./controls.js";
import { planIn } from "./corrections.js";
import { fill, type Labels } from "./labels.js";
import { markdown } from "./markdown.js";
import { revealed } from "./revealed.js";
import { type Badge, taskCard } from "./task-calls.js";
import { growing, preview, toText, valueBlock } from "./text.js";
import { toolView } from "./tool-view.js";
import { askRenderer, own, type View } from "./view.js";

type ShownCall = Subagent["tools"][number] & { title?: string };

/** Colours, cursor moves and window titles, whole or cut short. */
// eslint-disable-next-line no-control-regex -- they begin with an escape
const TERMINAL_CODES = /\x1b(\[[0-?]*[ -/]*[@-~]?|\][^\x07\x1b\n]*(\x07|\x1b\\)?)?/g;

const CUT_SHORT: Subagent["status"][] = [
  "aborted",
  "max-steps",
  "max-cost",
  "repeating",
  "blocked",
  "error",
];

const icons: Record<ShownCall["state"], Icon> = {
  "input-streaming": "busy",
  "input-available": "busy",
  "approval-requested": "alert",
  "approval-responded": "ring",
  "output-available": "check",
  "output-error": "close",
  "output-denied": "denied",
};

const closeLabels: Record<CloseReason, keyof Labels> = {
  cancelled: "callCancelled",
  "not-run": "callCancelled",
  "cut-short": "callCancelled",
  interrupted: "callInterrupted",
};

const customs = new WeakMap<ToolPart, { view: View; drawn: unknown }>();

export function toolCall(
  called: ToolPart,
  shell: Shell | undefined,
  child: Subagent | undefined,
  tasks: Task[],
  view: View,
): TemplateResult {
  // The reply keeps a task's call as the model wrote it, even if its approver has changed it.
  const correction = tasks.find(({ id, corrected }) => corrected && id === called.toolCallId);
  const part = correction ? ({ ...called, input: correction.input } as ToolPart) : called;
  const custom = drawCustom(part, view);
  if (custom !== undefined)
    return html`<div part="tool" data-state=${part.state}>
      ${custom}${fileProblems(part, view)}
    </div>`;

  const closed = own(closeLabels, toText(closeReasonOf(part) ?? ""));
  const errorText = closed ? view.labels[closed] : part.errorText;
  const call = { ...part, toolName: toolNameOf(part), errorText };
  const input = part.input ?? ("rawInput" in part ? part.rawInput : undefined);
  const reason = part.approval?.approved === false ? part.approval.reason : undefined;
  // While it waits, its prompt shows it.
  const plan = part.state === "approval-requested" ? undefined : planIn(part);
  const isCorrected = correction !== undefined || toolNotesOf(part).corrected;
  const { name, hint, badge, values } = taskCard(part, tasks, view);
  const usual = card({ ...call, input, ...values }, badge ?? badgeOf(part, child), view, {
    name,
    hint: child ? "" : hint,
    extras: [
      isCorrected ? html`<p class="note muted">${view.labels.inputCorrected}</p>` : nothing,
      reason ? html`<p class="note" dir="auto">${toText(reason)}</p>` : nothing,
      plan ? html`<div class="note">${markdown(plan, false, view)}</div>` : nothing,
      child ? subagent(child, view) : nothing,
      shell ? terminal(shell, view) : nothing,
      fileProblems(part, view),
    ],
  });
  if (!view.apps) return usual;
  return html`<div>
    ${usual}
    <div part="view" ${toolView(part.toolCallId, view)}></div>
  </div>`;
}

/** What the app's renderer makes of a call, or `undefined`. It is asked once for each change. */
export function drawCustom(part: ToolPart, view: View): unknown {
  if (customs.get(part)?.view !== view) {
    const drawn = askRenderer(own(view.toolRenderers, toolNameOf(part)), part, view);
    customs.set(part, { view, drawn });
  }
  return customs.get(part)?.drawn;
}

/** Why the model was not shown any of the files that the call gave it. */
function fileProblems(part: ToolPart, { labels }: View): unknown {
  const problems = filesIn([{ id: "", role: "assistant", parts: [part] }]).flatMap(({ file }) => {
    const problem = leftOutOf(file);
    return problem ? fileProblem(revealed(nameOf(file)), problem, labels) : [];
  });
  return problems.length > 0 ? html`<div class="note">${problems}</div>` : nothing;
}

function badgeOf(part: ToolPart, child: Subagent | undefined): Badge {
  if ("preliminary" in part && part.preliminary) return ["busy", "input-available"];
  const state = callStateOf(part);
  if (state === "declined") return ["denied", "declined"];
  const isWaiting = state === "needs-answer" || child?.status === "paused";
  if (part.state === "input-available" && isWaiting) return ["alert", "waiting"];
  return [icons[part.state], part.state];
}

function card(
  call: ShownCall,
  [mark, label]: Badge,
  view: View,
  {
    name,
    hint = preview(call.input),
    extras,
  }: { name?: string; hint?: string; extras?: unknown } = {},
): TemplateResult {
  const { labels } = view;
  // The app's title is for a customer, to whom the input's fields mean nothing.
  const title = own(view.toolTitles, call.toolName);
  const section = (caption: string, value: unknown): unknown =>
    value === undefined
      ? nothing
      : html`<div class="caption">${caption}</div>
          ${valueBlock(value, labels)}`;
  return html`<div class="card" part="tool" data-state=${call.state}>
    <details>
      <summary>
        ${icon("next")}
        <bdi class="name">${title ?? name ?? revealed(toText(call.title || call.toolName))}</bdi>
        <span class="fill muted"><bdi>${title ? "" : hint}</bdi></span>
        <span class="badge ${mark}">${icon(mark)}${labels[label]}</span>
      </summary>
      <div class="body">
        ${section(labels.input, call.input)}${section(labels.output, call.output)}
      </div>
    </details>
    ${call.errorText ? html`<p class="note danger" dir="auto">${toText(call.errorText)}</p>` : nothing}
    ${extras}
  </div>`;
}

function subagent(child: Subagent, view: View): TemplateResult {
  const isCutShort = CUT_SHORT.includes(child.status);
  // A sub-agent that was stopped as it waited still has the call, which nobody can answer now.
  const badgeFor = ({ state }: ShownCall): Badge =>
    isCutShort && !state.startsWith("output-")
      ? ["denied", "taskCancelled"]
      : [icons[state], state];
  return html`<div class="subagent stack" part="subagent" data-status=${child.status}>
    <p class="muted" dir="auto">
      ${toText(child.task)}${child.model ? ` · ${toText(child.model)}` : ""}
    </p>
    ${child.tools.map((call) => card(call, badgeFor(call), view))}
    ${child.text ? markdown(child.text, child.status === "running", view) : nothing}
    ${isCutShort ? html`<span class="badge alert">${icon("alert")}${own(view.labels, child.status)}</span>` : nothing}
  </div>`;
}

function terminal({ chunks, truncated, exitCode }: Shell, { labels }: View): TemplateResult {
  const lines = chunks.map(
    ({ stream, text }) =>
      html`<span class=${stream}>${growing(text.replace(TERMINAL_CODES, ""))}</span>`,
  );
  const remark = (text: string): TemplateResult => html`<div class="remark">${text}</div>`;
  return html`<div
    class="terminal"
    part="terminal"
    role="group"
    aria-label=${labels.terminal}
    tabindex="0"
    dir="ltr"
  >
    <div>
      ${truncated ? remark(labels.truncated) : nothing}
      <pre>${lines}</pre>
      ${exitCode === undefined ? nothing : remark(fill(labels.exitCode, { code: exitCode }))}
    </div>
  </div>`;
}
