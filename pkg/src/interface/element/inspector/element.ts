import { type CSSResultGroup, html, LitElement, nothing, type PropertyDeclarations } from "lit";
import { live } from "lit/directives/live.js";
import { ref } from "lit/directives/ref.js";
import type { Chat } from "../../../conversation/chat/types.js";
import { FollowController } from "../../controllers/follow.js";
import { type AnyMessage, textOf } from "../../../shim/message.js";
import { button, iconButton } from "../controls.js";
import { base } from "../styles/base.js";
import { inspector } from "../styles/inspector.js";
import { Subscription } from "../subscription.js";
import { opensRun, type TracedRequest, Trace } from "./trace.js";
import { eventList, requestList, stateList, timeline } from "./views.js";

const TABS = ["timeline", "events", "requests", "state"] as const;
/** How often a running clock is drawn. */
const TICK_MS = 100;
const LONGEST_NAME = 80;

function promptOf(chat: Chat): string {
  const message = chat.getState().messages.findLast(({ role }) => role === "user");
  return message ? textOf(message).trim().slice(0, LONGEST_NAME) : "";
}

/**
 * `<millrace-inspector>`: what a `chat` does, from the moment that the element is given it.
 *
 * @example
 * const inspector = document.createElement("millrace-inspector");
 * inspector.chat = chat;
 * document.body.append(inspector);
 */
export class MillraceInspector extends LitElement {
  static override styles: CSSResultGroup = [base, inspector];
  static override properties: PropertyDeclarations = { chat: { attribute: false }, tab: {} };

  declare chat: Chat<AnyMessage> | undefined;
  declare tab: (typeof TABS)[number];

  readonly #follower = new FollowController();
  #trace = new Trace();
  #traced: Chat | undefined;
  readonly #filters = { events: "", requests: "" };
  /** The one request to which the events or the requests are narrowed. */
  #chosen: TracedRequest | undefined;
  #tick: ReturnType<typeof setTimeout> | undefined;
  #isDrawDue = false;

  constructor() {
    super();
    this.tab = "timeline";
    new Subscription(
      this,
      () => this.chat as Chat | undefined,
      (chat) => {
        if (chat !== this.#traced) {
          this.#traced = chat;
          this.#trace = new Trace();
          this.#chosen = undefined;
        }
        const stopListening = chat.listen(
          (event) => {
            this.#trace.add(event, performance.now(), opensRun(event) ? promptOf(chat) : "");
            this.#drawSoon();
          },
          { includeRaw: true, includeRequests: true },
        );
        return [stopListening, chat.subscribe(() => this.#drawSoon())];
      },
    );
  }

  protected override render(): unknown {
    const follower = this.#follower;
    const clear = (): void => {
      this.#trace.clear();
      this.#chosen = undefined;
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
      ${this.tab === "events" || this.tab === "requests" ? this.#filterField(this.tab) : nothing}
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

  /** A silent server sends no event that would draw the clock again. */
  protected override updated(): void {
    clearTimeout(this.#tick);
    if (this.tab === "timeline" && this.#trace.isRunning && this.isConnected)
      this.#tick = setTimeout(() => this.#drawSoon(), TICK_MS);
  }

  #filterField(tab: "events" | "requests"): unknown {
    const onFilter = ({ target }: Event): void => {
      this.#filters[tab] = (target as HTMLInputElement).value;
      this.requestUpdate();
    };
    return html`<div class="row filter">
      <input
        class="fill"
        type="search"
        aria-label="Filter ${tab}"
        placeholder=${tab === "events" ? "Filter by type or content" : "Filter by URL, status or body"}
        .value=${live(this.#filters[tab])}
        @input=${onFilter}
      />
      ${this.#chosen ? button(`Only request ${this.#chosen.number}: show all`, () => this.#select(tab)) : nothing}
    </div>`;
  }

  #content(): unknown {
    const { spans, entries, requests } = this.#trace;
    const chosen = this.#chosen;
    switch (this.tab) {
      case "timeline":
        return timeline(spans, performance.now());
      case "events":
        return eventList(
          chosen ? entries.filter(({ request }) => request?.id === chosen.id) : entries,
          this.#filters.events,
          (id) =>
            this.#select(
              "requests",
              requests.find((request) => request.id === id),
            ),
        );
      case "requests":
        return requestList(chosen ? [chosen] : requests, this.#filters.requests, (request) =>
          this.#select("events", request),
        );
      default:
        return stateList(this.chat?.getState() ?? {});
    }
  }

  readonly #onTabKey = ({ key }: KeyboardEvent): void => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    const tab = step && TABS.at((TABS.indexOf(this.tab) + step) % TABS.length);
    if (!tab) return;
    this.#select(tab);
    this.renderRoot.querySelector<HTMLElement>(`#${tab}`)?.focus();
  };

  #select(tab: (typeof TABS)[number], chosen?: TracedRequest): void {
    this.tab = tab;
    this.#chosen = chosen;
    if (chosen) this.#filters[tab as "events" | "requests"] = "";
    this.requestUpdate();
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
