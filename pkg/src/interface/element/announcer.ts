import { html, type LitElement, type TemplateResult } from "lit";
import { keyed } from "lit/directives/keyed.js";
import type { ChatState } from "../../shim/run/state.js";
import { incompleteLabel } from "./message.js";
import { promptTitle } from "./prompts.js";
import { isBusy } from "./status.js";
import type { View } from "./view.js";

/** Tells a screen reader of each finished reply and each prompt. An error has its own alert. */
export class Announcer {
  /** The states in which runs have ended since the last drawing. A queue may have moved on. */
  #owed: ChatState[] = [];
  /** What was read of the latest reply, which goes on after a prompt. */
  #read = { id: "", texts: [] as string[] };
  /** Counts the announcements, so that the same words are announced again. */
  #count = 0;
  #text = "";
  #news = "";

  constructor(private readonly host: LitElement) {}

  note(before: ChatState | undefined, state: ChatState): void {
    if (before && isBusy(before) && state.status === "ready") this.#owed.push(state);
  }

  /** To be called once `shown` is drawn. `news` is of a wait or a notice, and is told once. */
  announce(shown: ChatState, news: string, view: View): void {
    const lines = this.#owed.splice(0).flatMap((ended) => this.#linesOf(ended, shown, view));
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
    if (reply?.role !== "assistant" || index < 0) return [];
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

/** Without citations' numbers, which would run into the words and figures before them. */
function spokenText(prose: HTMLElement): string {
  const marks = prose.querySelectorAll<HTMLElement>(".md-citation");
  marks.forEach((mark) => (mark.hidden = true));
  const text = prose.innerText;
  marks.forEach((mark) => (mark.hidden = false));
  return text;
}
