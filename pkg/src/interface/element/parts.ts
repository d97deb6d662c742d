import { html, nothing, type TemplateResult } from "lit";
import { guard } from "lit/directives/guard.js";
import { directionOf } from "../markdown/direction.js";
import { SELF } from "../markdown/urls.js";
import { type CitedPart, withCitations } from "../markdown/with-citations.js";
import {
  type DataPart,
  isToolPart,
  type Message,
  type MessagePart,
  notesOf,
} from "../../shim/message.js";
import type { ChatState } from "../../shim/run/state.js";
import { withTextsJoined } from "./continued.js";
import { icon } from "./controls.js";
import { markdown } from "./markdown.js";
import { file } from "./media.js";
import { reasoning } from "./reasoning.js";
import { sourceList } from "./sources.js";
import { isSuggestions } from "./suggestions.js";
import { taskFactsOf } from "./task-calls.js";
import { preview, toText, valueBlock } from "./text.js";
import { toolCall } from "./tools.js";
import { typedText } from "./typed-text.js";
import { askRenderer, own, type View } from "./view.js";

/** What a part shows that is kept outside its message. */
export function companionsOf(part: MessagePart, state: ChatState): unknown[] {
  if (!isToolPart(part)) return [];
  return [
    own(state.shell, part.toolCallId),
    own(state.subagents, part.toolCallId),
    ...taskFactsOf(part, state.tasks),
  ];
}

export function messageParts(message: Message, state: ChatState, view: View): unknown[] {
  if (notesOf(message).asksToContinue)
    return [draw({ type: "text", text: view.labels.continue }, "user", state, view)];
  const { parts, sources } = withCitations(message.parts);
  const drawn = withTextsJoined(parts).map((part) =>
    guard([part, view, ...companionsOf(part, state)], () => draw(part, message.role, state, view)),
  );
  return [drawn, sourceList(sources, view)];
}

function draw(
  part: CitedPart<MessagePart>,
  role: Message["role"],
  state: ChatState,
  view: View,
): unknown {
  if (isToolPart(part)) {
    const id = part.toolCallId;
    return toolCall(part, own(state.shell, id), own(state.subagents, id), state.tasks, view);
  }
  switch (part.type) {
    case "text":
      if (!part.text.trim()) return nothing;
      if (role === "assistant")
        return markdown(part.text, part.state === "streaming", view, part.citations);
      // prettier-ignore
      return html`<p class="bubble verbatim" part="bubble" dir=${directionOf(part.text)}>${typedText(part.text)}</p>`;
    case "reasoning":
      return part.text.trim() ? reasoning(part.text, part.state === "streaming", view) : nothing;
    case "file":
    case "reasoning-file":
      // What the user attached has the URL that the app's own upload gave it.
      if (role === "user")
        return file(part, { ...view, imageOrigins: [...view.imageOrigins, SELF] });
      return file(part, view);
    case "steering-message":
      return html`<div
        class="stack user"
        part="steering"
        role="group"
        aria-label=${view.labels.user}
      >
        ${part.parts.map((inner) => draw(inner, "user", state, view))}
      </div>`;
    default:
      return "data" in part ? data(part, view) : nothing;
  }
}

function output(content: unknown, { labels }: View): TemplateResult {
  const { state, value } = (content ?? {}) as { state?: string; value?: unknown };
  const [mark, label] =
    state === "pending" || state === "streaming"
      ? (["busy", labels.resultPending] as const)
      : state === "error"
        ? (["close", labels.resultFailed] as const)
        : (["check", labels.result] as const);
  return html`<div class="card" part="output" data-state=${toText(state) || nothing}>
    <div class="heading">
      <span class="badge ${mark}">${icon(mark)}<bdi>${label}</bdi></span>
    </div>
    ${value === undefined ? nothing : html`<div class="body">${valueBlock(value, labels)}</div>`}
  </div>`;
}

function data(part: DataPart, view: View): unknown {
  const { labels } = view;
  const name = part.type.slice("data-".length);
  const value = part.data;
  const custom = askRenderer(own(view.dataRenderers, name), part, view);
  if (custom !== undefined) return html`<div part="data">${custom}</div>`;
  if (name === "output") return output(value, view);
  if (view.hideData || isSuggestions(part, view)) return nothing;
  return html`<details class="card" part="data">
    <summary>
      ${icon("next")}<bdi class="name">${name}</bdi>
      <span class="fill muted"><bdi>${preview(value)}</bdi></span>
    </summary>
    <div class="body">${valueBlock(value, labels)}</div>
  </details>`;
}
