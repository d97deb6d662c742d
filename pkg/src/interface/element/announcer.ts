import { html, type LitElement, type TemplateResult } from "lit";
import { keyed } from "lit/directives/keyed.js";
import { type Message, textOf } from "../../shim/message.js";
import type { ChatState } from "../../shim/run/state.js";
import { authorName, isAppended } from "./authors.js";
import { incompleteLabel } from "./message.js";
import { promptTitle } from "./prompts.js";
import { isBusy } from "./status.js";
import type { View } from "./view.js";

const RECENT = 10;

/** Tells a screen reader of each finished reply and each prompt. An error has its own alert. */
export class Announcer {
  /** The states in which runs have ended since the last drawing. A queue may have moved on. */
  #owed: ChatState[] = [];
  /** What staff have written since then. */
  #appended: Message[] = [];
  /** What was read of the latest reply, which goes on after a prompt. */
  #read = { id: "", texts: [] as string[] };
  /** Counts the announcements, so that the same words are announced again. */
  #count = 0;
  #text = "";
  #news = "";

  constructor(private readonly host: LitElement) {}

  note(before: ChatState | undefined, state: ChatState): void {
    if (before && isBusy(before) && state.status === "ready") this.#owed.push(state);
    if (!before || before.threadId !== state.threadId || before.loading) return;
    const known = new Set(latestAppended(before).map(({ id }) => id));
    this.#appended.push(...latestAppended(state).filter(({ id }) => !known.has(id)));
  }

  /** To be called once `shown` is drawn. `news` is of a wait or a notice, and is told once. */
  announce(shown: ChatState, news: string, view: View): void {
    const lines = this.#owed.splice(0).flatMap((ended) => this.#linesOf(ended, shown, view));
    for (const message of this.#appended.splice(0))
      lines.push(`${authorName(message, view)}: ${textOf(message)}`);
    if (news && news !== this.#news) lines.push(news);
    this.#news = news;
    if (lines.length === 0) return;
    this.#count++;
    this.#text = lines.join("\n");
    this.host.requestUpdate();
  }

  render(): TemplateResult {
    return html`<div class="unseen" role="status">
      ${keyed(this.#count, html`<p>${this.#text}</p>`)}
    </div>`;
  }

  #linesOf(ended: ChatState, shown: ChatState, view: View): string[] {
    const { labels } = view;
    const reply = ended.messages.at(-1);
    const index = shown.messages.findLastIndex(({ id }) => id === reply?.id);
    if (reply?.role !== "assistant" || isAppended(reply) || index < 0) return [];
    const articles = Array.from(this.host.renderRoot.querySelectorAll(".message"));
    const prose = articles
      .at(index - shown.messages.length)
      ?.querySelectorAll<HTMLElement>(":scope > .markdown");
    // As drawn, so that Markdown's marks are not read out.
    const texts = Array.from(prose ?? [], spokenText);
    const read = this.#read.id === reply.id ? this.#read.texts : [];
    this.#read = { id: reply.id, texts };
    const lines = [
      ...texts.filter((text, place) => text !== read[place]),
      incompleteLabel(reply, labels) ?? "",
      ...ended.pending.map((call) => promptTitle(call, view)),
    ].filter(Boolean);
    return lines.length > 0 ? lines : [labels["output-available"]];
  }
}

/** No more than a few messages come in one update. */
function latestAppended({ messages, queue }: ChatState): Message[] {
  return [...messages.slice(-RECENT), ...queue].filter(isAppended);
}

/** Without citations' numbers, which would run into the words and figures before them. */
function spokenText(prose: HTMLElement): string {
  const marks = prose.querySelectorAll<HTMLElement>(".md-citation");
  marks.forEach((mark) => (mark.hidden = true));
  const text = prose.innerText;
  marks.forEach((mark) => (mark.hidden = false));
  return text;
}
