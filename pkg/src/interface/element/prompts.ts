import { html, nothing, type TemplateResult } from "lit";
import { guard } from "lit/directives/guard.js";
import { repeat } from "lit/directives/repeat.js";
import type { Pending } from "../../../generated/types.js";
import { EMPTY_DRAFT, promptDraftId } from "../controllers/drafts.js";
import { directionOf } from "../markdown/direction.js";
import { outputFor, questionOf } from "../controllers/questions.js";
import { isToolPart } from "../../shim/message.js";
import { isObject } from "../../shim/run/input.js";
import type { ChatState } from "../../shim/run/state.js";
import { submitOnEnter, submitted } from "./controls.js";
import {
  correctionDraftId,
  correctionIn,
  editButton,
  termsOf,
  whyAskedAgain,
} from "./corrections.js";
import { draftsOf } from "./draft-keeper.js";
import { elicitation, isElicitation } from "./elicitation.js";
import { fill, type Labels } from "./labels.js";
import { markdown } from "./markdown.js";
import { revealed } from "./revealed.js";
import { toText, valueBlock } from "./text.js";
import { drawCustom } from "./tools.js";
import { typedText } from "./typed-text.js";
import { can, askRenderer, own, type View } from "./view.js";

export function prompts(state: ChatState, view: View): unknown {
  return repeat(
    state.pending,
    (call) => call.kind + call.id,
    (call) => {
      if (call.deferred) return nothing;
      if (view.isReadOnly) return awaited(call, view);
      if (isElicitation(call)) return elicitation(call, view);
      if (call.kind === "question")
        return isDrawnByApp(call, state, view) ? nothing : question(call, view);
      // Asking the renderer again would replace its node, and lose what was typed into that.
      return guard([view, state.role], () => {
        const custom = askRenderer(own(view.approvalRenderers, call.toolName), call, view);
        if (custom !== undefined) return html`<div part="approval">${custom}</div>`;
        return isOthersToApprove(call, view) ? awaited(call, view) : approval(call, view);
      });
    },
  );
}

/** The question that text in the composer answers: the first that has a prompt, or words. */
export function answerable(state: ChatState, view: View): Pending | undefined {
  return state.pending.find(
    (call) =>
      call.kind === "question" &&
      !call.taskId &&
      !call.deferred &&
      !isElicitation(call) &&
      (questionOf(call) !== undefined || !isDrawnByApp(call, state, view)),
  );
}

export function promptTitle(call: Pending, view: View): string {
  const { labels, toolTitles } = view;
  if (call.kind === "approval" && termsOf(call, view).isPlan) return labels.plan;
  const name = own(toolTitles, call.toolName) ?? revealed(call.toolName);
  if (isOthersToApprove(call, view))
    return fill(labels.awaitsApprover, { name, role: call.approver as string });
  return questionOf(call) ?? fill(labels[call.kind], { name });
}

function isOthersToApprove({ approver }: Pending, { chat, isReadOnly }: View): boolean {
  return !!approver && (isReadOnly || approver !== chat.getState().role);
}

/** The answer is not this user's to give, unless the app's own renderer knows better. */
function awaited(call: Pending, view: View): TemplateResult {
  return html`<p class="prompt" part=${call.kind} dir="auto">${promptTitle(call, view)}</p>`;
}

/** A renderer that draws a call also takes its answer. */
function isDrawnByApp({ toolCallId }: Pending, { messages }: ChatState, view: View): boolean {
  const calls = messages.at(-1)?.parts.filter(isToolPart) ?? [];
  return calls.some(
    (part) => part.toolCallId === toolCallId && drawCustom(part, view) !== undefined,
  );
}

/** The first stop for Tab while a prompt waits, since every thread and message comes before that. */
export function skipToPrompt({ pending: [call] }: ChatState, view: View): unknown {
  if (!call || view.isReadOnly) return nothing;
  const skip = ({ target }: Event): void => {
    const root = (target as Element).getRootNode() as ShadowRoot;
    const prompt = root.querySelector("[part=approval], [part=question]");
    prompt?.querySelector<HTMLElement>("button, input, select")?.focus();
  };
  return html`<button type="button" class="skip" @click=${skip}>${view.labels.toPrompt}</button>`;
}

function draftIdOf(call: Pending, { chat }: View): string {
  return promptDraftId(chat.getState().threadId ?? "", call.toolCallId);
}

/** What is typed into it is kept as a draft is, through a reload or a look at another thread. */
function field(name: "reason" | "answer", call: Pending, view: View): TemplateResult {
  const drafts = draftsOf(view.chat);
  const id = draftIdOf(call, view);
  const { text } = drafts.get(id);
  const keep = ({ target }: Event): void => {
    const input = target as HTMLInputElement;
    input.dir = directionOf(input.value);
    drafts.set(id, { text: input.value, files: [] });
  };
  return html`<input
    class="fill"
    name=${name}
    dir=${directionOf(text || view.labels[name])}
    autocomplete="off"
    aria-label=${view.labels[name]}
    placeholder=${view.labels[name]}
    .value=${text}
    @input=${keep}
    @keydown=${submitOnEnter}
  />`;
}

async function answer(call: Pending, view: View, send: () => Promise<void>): Promise<void> {
  const drafts = draftsOf(view.chat);
  const ids = [draftIdOf(call, view), correctionDraftId(call, view)];
  const typed = new Map(ids.map((id) => [id, drafts.get(id)]));
  view.focusComposer();
  for (const id of ids) {
    drafts.markSent(id);
    drafts.set(id, EMPTY_DRAFT);
  }
  if (await view.act(send)) return;
  for (const [id, draft] of typed) drafts.set(id, draft);
}

function approval(call: Pending, view: View): TemplateResult {
  const { labels, chat } = view;
  const terms = termsOf(call, view);
  const title = promptTitle(call, view);
  const respond = (event: SubmitEvent): void => {
    const form = submitted(event);
    const choice = form.get("choice");
    const approved = choice === "approve" || choice === "always";
    const reason = (!approved && (form.get("reason") as string).trim()) || undefined;
    const always = choice === "always";
    const input = approved ? correctionIn(event.target as HTMLFormElement) : undefined;
    answer(call, view, () =>
      chat.addToolApprovalResponse({ id: call.id, approved, reason, always, input }),
    );
  };
  // Enter in the field gives a reason for denying, so it must not press the first button.
  return html`<form
    class="prompt stack"
    part="approval"
    role="group"
    aria-label=${title}
    @submit=${respond}
  >
    <p class="name" dir="auto">${title}</p>
    ${whyAskedAgain(terms, view)}
    <div class="proposed stack">
      ${terms.isPlan ? markdown(toText(Object(call.input).plan), false, view) : wholeInput(call.input, labels)}
    </div>
    <div class="corrected stack" hidden></div>
    <div class="row wrap">
      <button class="primary" part="button" name="choice" value="approve">${labels.approve}</button>
      ${can(view, "always") && !terms.isPlan && !call.approver ? html`<button part="button" name="choice" value="always">${labels.always}</button>` : nothing}
      ${editButton(call, terms, view)}
      <button part="button" formnovalidate>${labels.deny}</button>
      ${field("reason", call, view)}
    </div>
  </form>`;
}

/** A script or a file's content is given its lines, which JSON would run together. */
function wholeInput(input: unknown, labels: Labels): unknown {
  const fields = isObject(input) ? Object.entries(input) : [];
  const long = fields.filter(([, value]) => typeof value === "string" && value.includes("\n"));
  if (long.length === 0) return valueBlock(input, labels, Infinity);
  const short = fields.filter((field) => !long.includes(field));
  return [
    short.length > 0 ? valueBlock(Object.fromEntries(short), labels, Infinity) : nothing,
    long.map(
      ([name, value]) =>
        html`<div>
          <div class="caption">${revealed(name)}</div>
          ${valueBlock(value, labels, Infinity)}
        </div>`,
    ),
  ];
}

function question(call: Pending, view: View): TemplateResult {
  const { labels, chat } = view;
  const title = promptTitle(call, view);
  const { options, multiSelect } = (call.input ?? {}) as Record<string, unknown>;
  const isAsked = questionOf(call) !== undefined;
  const respond = (event: SubmitEvent): void => {
    const answers = (submitted(event).getAll("answer") as string[]).filter((text) => text.trim());
    const [first, ...others] = answers;
    if (first === undefined) return;
    const output = outputFor(call, [first, ...others]);
    answer(call, view, () => chat.addToolOutput({ toolCallId: call.toolCallId, output }));
  };
  const choices = (Array.isArray(options) ? options : []).map((option) => {
    const label = toText(option?.label ?? option);
    const text = html`<span dir=${directionOf(label)}
      >${typedText(label)} <small class="muted">${toText(option?.description ?? "")}</small></span
    >`;
    return multiSelect
      ? html`<label class="option"
          ><input type="checkbox" name="answer" value=${label} />${text}</label
        >`
      : html`<button class="option" part="button" name="answer" value=${label}>${text}</button>`;
  });
  return html`<form
    class="prompt stack"
    part="question"
    role="group"
    aria-label=${title}
    @submit=${respond}
  >
    <p class="name" dir=${directionOf(title)}>${typedText(title)}</p>
    ${isAsked ? choices : valueBlock(call.input, labels)}
    <div class="row">
      ${field("answer", call, view)}
      <button class="primary" part="button">${labels.submit}</button>
    </div>
  </form>`;
}
