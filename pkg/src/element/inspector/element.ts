import { type CSSResultGroup, html, LitElement, nothing, type PropertyDeclarations } from "lit";
import { ref } from "lit/directives/ref.js";
import type { Chat } from "../../chat/types.js";
import { FollowController } from "../../controllers/follow.js";
import type { AnyMessage } from "../../message.js";
import { iconButton } from "../controls.js";
import { base } from "../styles/base.js";
import { inspector } from "../styles/inspector.js";
import { Subscription } from "../subscription.js";
import { Trace } from "./trace.js";
import { eventList, stateList, timeline } from "./views.js";

const TABS = ["timeline", "events", "state"] as const;

/** `<millrace-inspector>`: what a `chat` does, from the moment that the element is given it. */
export class MillraceInspector extends LitElement {
  static override styles: CSSResultGroup = [base, inspector];
  static override properties: PropertyDeclarations = { chat: { attribute: false }, tab: {} };

  declare chat: Chat<AnyMessage> | undefined;
  declare tab: (typeof TABS)[number];

  readonly #follower = new FollowController();
  #trace = new Trace();
  #traced: Chat | undefined;
  #filter = "";
  #isDrawDue = false;

  constructor() {
    super();
    this.tab = "timeline";
    new Subscription(
      this,
      () => this.chat as Chat | undefined,
      (chat) => {
        if (chat !== this.#traced) [this.#traced, this.#trace] = [chat, new Trace()];
        const stopListening = chat.listen(
          (event) => {
            this.#trace.add(event, performance.now());
            this.#drawSoon();
          },
          { includeRaw: true },
        );
        return [stopListening, chat.subscribe(() => this.#drawSoon())];
      },
    );
  }

  protected override render(): unknown {
    const follower = this.#follower;
    const clear = (): void => {
      this.#trace = new Trace();
      this.requestUpdate();
    };
    const onFilter = ({ target }: Event): void => {
      this.#filter = (target as HTMLInputElement).value;
      this.requestUpdate();
    };
    return html`<div class="frame" dir="ltr">
      <div class="row toolbar" part="toolbar">
        <div class="fill" role="tablist" aria-label="Inspector" @keydown=${this.#onTabKey}>
          ${TABS.map((tab) => {
            const isSelected = tab === this.tab;
            return html`<button
              class="plain"
              id=${tab}
              role="tab"
              aria-selected=${isSelected}
              tabindex=${isSelected ? 0 : -1}
              @click=${() => this.#select(tab)}
            >
              ${tab.charAt(0).toUpperCase() + tab.slice(1)}
            </button>`;
          })}
        </div>
        ${iconButton("trash", "Clear", clear)}
      </div>
      ${
        this.tab === "events"
          ? html`<input
              type="search"
              aria-label="Filter events"
              placeholder="Filter by type or content"
              .value=${this.#filter}
              @input=${onFilter}
            />`
          : nothing
      }
      <div
        class="scroller"
        role="tabpanel"
        aria-labelledby=${this.tab}
        tabindex="0"
        ${ref(follower.attach)}
      >
        <div class="content">${this.#content()}</div>
      </div>
    </div>`;
  }

  #content(): unknown {
    if (this.tab === "timeline") return timeline(this.#trace.spans, performance.now());
    if (this.tab === "events") return eventList(this.#trace.entries, this.#filter);
    return stateList(this.chat?.getState() ?? {});
  }

  readonly #onTabKey = ({ key }: KeyboardEvent): void => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    const tab = step && TABS.at((TABS.indexOf(this.tab) + step) % TABS.length);
    if (!tab) return;
    this.#select(tab);
    this.renderRoot.querySelector<HTMLElement>(`#${tab}`)?.focus();
  };

  #select(tab: (typeof TABS)[number]): void {
    this.tab = tab;
    this.#follower.follow();
  }

  /** Events can come much faster than frames. */
  #drawSoon(): void {
    if (this.#isDrawDue) return;
    this.#isDrawDue = true;
    requestAnimationFrame(() => {
      this.#isDrawDue = false;
      this.requestUpdate();
    });
  }
}
