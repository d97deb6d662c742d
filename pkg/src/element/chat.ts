import {
  type CSSResultGroup,
  html,
  LitElement,
  nothing,
  type PropertyDeclarations,
  type PropertyValues,
} from "lit";
import { guard } from "lit/directives/guard.js";
import { ref } from "lit/directives/ref.js";
import type { Chat } from "../chat/types.js";
import { messageOf } from "../error.js";
import type { AnyMessage } from "../message.js";
import type { ChatState } from "../run/state.js";
import type { AgentEvent } from "../run/types.js";
import { Announcer } from "./announcer.js";
import { CHAT_ATTRIBUTES, chatFrom } from "./attributes.js";
import { backendPanels } from "./backend-panels.js";
import { Backlog } from "./backlog.js";
import { Composer, queue } from "./composer.js";
import { iconButton } from "./controls.js";
import { Follower } from "./follow.js";
import { defaultLabels, type Labels } from "./labels.js";
import { messageView } from "./message.js";
import { settings, todos } from "./panels.js";
import { prompts } from "./prompts.js";
import { errorBox, notices, runError, status, unanswered } from "./status.js";
import { base } from "./styles/base.js";
import { content } from "./styles/content.js";
import { layout } from "./styles/layout.js";
import { Subscription } from "./subscription.js";
import { Threads } from "./threads.js";
import type { ToolRenderer, View } from "./view.js";

const words = (value: string | null): string[] => value?.match(/[^\s,]+/g) ?? [];

/** A framework makes a literal anew on each render, which must not draw every message again. */
function hasChanged(now: unknown, before: unknown): boolean {
  const fresh = Object.entries(now ?? {}).flat();
  const known = Object.entries(before ?? {}).flat();
  return fresh.length !== known.length || fresh.some((item, at) => item !== known[at]);
}

/** `<millrace-chat>`: a whole chat interface for a `chat`, or for what its attributes describe. */
export class MillraceChat extends LitElement {
  static override styles: CSSResultGroup = [base, layout, content];
  static override properties: PropertyDeclarations = {
    chat: { attribute: false },
    labels: { type: Object, hasChanged },
    models: { converter: words, hasChanged },
    imageOrigins: { attribute: "image-origins", converter: words, hasChanged },
    toolRenderers: { attribute: false, hasChanged },
  };

  static override get observedAttributes(): string[] {
    return [...super.observedAttributes, ...CHAT_ATTRIBUTES];
  }

  /** If it is not set, the element makes one from its attributes and puts it here. */
  declare chat: Chat<AnyMessage> | undefined;
  /** Replaces any of the element's own words. */
  declare labels: Partial<Labels> | undefined;
  /** The ids that the model picker offers. */
  declare models: readonly string[] | undefined;
  /** Origins, besides the page's own, whose images load without a click. */
  declare imageOrigins: readonly string[] | undefined;
  /** By the tool's name. */
  declare toolRenderers: Record<string, ToolRenderer> | undefined;

  readonly #follower = new Follower(this);
  readonly #composer = new Composer(this, this.#follower.follow);
  readonly #threads = new Threads(this);
  readonly #announcer = new Announcer(this);
  readonly #backlog = new Backlog(this);
  #view: View | undefined;
  #state: ChatState | undefined;
  /** The chat that was made from the attributes, or the promise of it. */
  #owned: Chat | Promise<unknown> | undefined;
  /** Why an action, a message or the attributes were refused. */
  #refusal: string | undefined;

  constructor() {
    super();
    new Subscription(
      this,
      () => this.chat as Chat | undefined,
      (chat) => {
        this.#state = undefined;
        this.#refusal = undefined;
        return [
          chat.subscribe((state) => this.#show(state)),
          chat.listen((event) => this.#hear(event)),
        ];
      },
    );
  }

  override attributeChangedCallback(name: string, before: string | null, now: string | null): void {
    super.attributeChangedCallback(name, before, now);
    if (CHAT_ATTRIBUTES.includes(name) && before !== now) this.#disown();
  }

  override disconnectedCallback(): void {
    super.disconnectedCallback();
    // An element that is only being moved is back by then.
    queueMicrotask(() => this.isConnected || this.#disown());
  }

  /** Focuses the composer. */
  override focus(options?: FocusOptions): void {
    this.#composer.focus(options);
  }

  protected override willUpdate(changed: PropertyValues): void {
    if (changed.has("chat") && this.chat && this.chat !== this.#owned) this.#disown();
    if (!this.chat && !this.#owned && this.isConnected) this.#own();
    if (changed.size === 0) return;
    this.#view = this.chat && {
      chat: this.chat as Chat,
      labels: { ...defaultLabels, ...this.labels },
      imageOrigins: this.imageOrigins ?? [],
      toolRenderers: this.toolRenderers ?? {},
      act: (action) => this.#act(action),
      focusComposer: () => {
        // On a touch screen, that would raise the keyboard.
        if (!matchMedia("(pointer: coarse)").matches) this.focus({ preventScroll: true });
      },
    };
  }

  protected override render(): unknown {
    const [view, state, follower] = [this.#view, this.#state, this.#follower];
    if (!view || !state) return this.#refusal ? errorBox(this.#refusal, defaultLabels) : nothing;
    const { labels } = view;
    const { messages } = state;
    const undrawn = this.#backlog.undrawn(messages);
    const dismiss = (): void => {
      view.focusComposer();
      this.#refuse(undefined);
    };
    return html`<div
      class="frame"
      @dragover=${this.#composer.onDragOver}
      @dragleave=${this.#composer.onDragLeave}
      @drop=${this.#composer.onDrop}
    >
      ${guard([state.threads, state.threadId, view, this.#threads.version], () => this.#threads.render(state, view))}
      <div class="main" @pointerdown=${this.#threads.close} @focusin=${this.#threads.close}>
        <div
          class="scroller"
          part="log"
          role="log"
          aria-live="off"
          aria-label=${labels.conversation}
          tabindex="0"
          @scroll=${follower.onScroll}
          @click=${follower.onClick}
          ${ref(follower.attach)}
        >
          <div class="column log">
            ${messages.length > 0 || state.loading ? nothing : html`<div class="empty" part="empty"><slot name="empty">${labels.empty}</slot></div>`}
            ${messages.map((message, index) => (index < undrawn ? nothing : messageView(message, state, view)))}
            ${unanswered(state, view)} ${prompts(state, view)} ${notices(state, view)}
            ${status(state, view)} ${runError(state, view)}
            ${this.#refusal ? errorBox(this.#refusal, labels, dismiss) : nothing}
          </div>
        </div>
        <div class="column dock">
          <div class="latest" ?hidden=${follower.isFollowing}>
            ${iconButton("down", labels.latest, () => (view.focusComposer(), follower.follow()))}
          </div>
          ${guard([state.goal, state.todos, state.memory, state.workspace, state.appState, view], () => html`<div class="panels">${todos(state.todos, view)}${backendPanels(state, view)}</div>`)}
          ${queue(state.queue, view)}
          ${this.#composer.render(state, view, settings(state, this.models ?? [], view))}
        </div>
      </div>
      ${this.#announcer.render()}
    </div>`;
  }

  protected override updated(): void {
    if (this.#state && this.#view) this.#announcer.announce(this.#state, this.#view.labels);
  }

  #show(state: ChatState): void {
    const before = this.#state;
    this.#state = state;
    if (!before || before.threadId !== state.threadId) this.#follower.follow();
    if (before && before.threadId !== state.threadId) this.#refusal = undefined;
    this.#announcer.note(before, state);
    this.requestUpdate();
  }

  /** What a guardrail blocks is taken out of the state, so only its event can say why. */
  #hear(event: AgentEvent): void {
    if (event.type === "run.start") this.#refuse(undefined);
    if (event.type !== "guardrail.tripped" || event.kind === "tool") return;
    // The reason for blocking a reply may quote it.
    const reason = event.kind === "input" && event.reason;
    this.#refuse([this.#view?.labels.blocked, reason].filter(Boolean).join(": "));
  }

  async #act(action: () => unknown): Promise<boolean> {
    this.#refuse(undefined);
    try {
      await action();
      return true;
    } catch (error) {
      this.#refuse(messageOf(error));
      // The reason is at the end of the conversation.
      this.#follower.follow();
      return false;
    }
  }

  #refuse(reason: string | undefined): void {
    this.#refusal = reason;
    this.requestUpdate();
  }

  #own(): void {
    const opening: Promise<unknown> = chatFrom(this).then(
      (chat) => {
        if (this.#owned !== opening) chat?.dispose();
        else if (chat) this.chat = this.#owned = chat;
      },
      (error: unknown) => this.#owned === opening && this.#refuse(messageOf(error)),
    );
    this.#owned = opening;
  }

  #disown(): void {
    const owned = this.#owned;
    this.#owned = undefined;
    if (this.chat === owned) this.chat = undefined;
    if (owned && "dispose" in owned) owned.dispose();
    this.#refuse(undefined);
  }
}
