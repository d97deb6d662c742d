import {
  type CSSResult,
  type CSSResultGroup,
  type CSSResultOrNative,
  html,
  LitElement,
  nothing,
  type PropertyDeclarations,
  type PropertyValues,
  unsafeCSS,
} from "lit";
import { guard } from "lit/directives/guard.js";
import { ref } from "lit/directives/ref.js";
import type { Failure } from "../../../generated/types.js";
import type { Chat } from "../../conversation/chat/types.js";
import { FollowController } from "../controllers/follow.js";
import { isEscape, isTouchDevice } from "../controllers/keys.js";
import { toFailure } from "../../shim/error.js";
import type { McpApps } from "../mcp-apps/types.js";
import type { AnyMessage } from "../../shim/message.js";
import type { ChatState } from "../../shim/run/state.js";
import type { AgentEvent } from "../../shim/run/types.js";
import { Activity } from "./activity.js";
import { Announcer } from "./announcer.js";
import { CHAT_ATTRIBUTES, chatFrom } from "./attributes.js";
import { handOff } from "./authors.js";
import { backendPanels } from "./backend-panels.js";
import { Composer } from "./composer.js";
import { iconButton } from "./controls.js";
import { displacedEditors } from "./editor.js";
import { Edits } from "./edits.js";
import { errorBox, problemOf } from "./errors.js";
import { FocusKeeper } from "./focus.js";
import { history } from "./history.js";
import type { Labels } from "./labels.js";
import { Language } from "./language.js";
import { settings, tasks, todos } from "./panels.js";
import { Pin } from "./pin.js";
import { prompts, skipToPrompt } from "./prompts.js";
import { queue } from "./queue.js";
import { isBusy, notices, runError, unanswered } from "./status.js";
import { base } from "./styles/base.js";
import { content } from "./styles/content.js";
import { extras } from "./styles/extras.js";
import { withOwnRem } from "./styles/rem.js";
import { layout } from "./styles/layout.js";
import { Subscription } from "./subscription.js";
import { followUps, type Suggestion, suggestions } from "./suggestions.js";
import { toText } from "./text.js";
import { Timekeeper } from "./times.js";
import { Threads } from "./threads.js";
import type {
  ActionsRenderer,
  ApprovalRenderer,
  ChatCodeRenderer,
  DataRenderer,
  Feature,
  ToolRenderer,
  View,
} from "./view.js";
import { subscribeView } from "../bindings/subscribe.js";

/** Why an action, a message or the attributes were refused: in words, by a failure, or both. */
type Refusal = { text: string; failure?: Failure } | { text?: string; failure: Failure };

const words = (value: string | null): string[] => value?.match(/[^\s,]+/g) ?? [];

/** A framework makes a literal anew on each render, which must not draw every message again. */
function hasChanged(now: unknown, before: unknown): boolean {
  const fresh = Object.entries(now ?? {}).flat();
  const known = Object.entries(before ?? {}).flat();
  return fresh.length !== known.length || fresh.some((item, at) => item !== known[at]);
}

/**
 * `<millrace-chat>`: a whole chat interface for a `chat`, or for what its attributes describe.
 *
 * @example
 * const element = document.createElement("millrace-chat");
 * element.chat = createChat({ agent });
 * document.body.append(element);
 */
export class MillraceChat extends LitElement {
  static override styles: CSSResultGroup = [base, layout, content, extras];
  static override properties: PropertyDeclarations = {
    chat: { attribute: false },
    labels: { type: Object, hasChanged },
    models: { converter: words, hasChanged },
    imageOrigins: { attribute: "image-origins", converter: words, hasChanged },
    features: { converter: words, hasChanged },
    starters: { type: Array, hasChanged: (now, before) => toText(now) !== toText(before) },
    hideData: { attribute: "hide-data", type: Boolean },
    toolTitles: { attribute: "tool-titles", type: Object, hasChanged },
    toolRenderers: { attribute: false, hasChanged },
    codeRenderers: { attribute: false, hasChanged },
    dataRenderers: { attribute: false, hasChanged },
    approvalRenderers: { attribute: false, hasChanged },
    messageActions: { attribute: false },
    apps: { attribute: false },
  };

  protected static override finalizeStyles(styles?: CSSResultGroup): CSSResultOrNative[] {
    const sheets = super.finalizeStyles(styles) as CSSResult[];
    // A server has no page to measure, and a subclass may add a sheet that has no text.
    if (!globalThis.document?.documentElement) return sheets;
    return sheets.map((sheet) => (sheet.cssText ? unsafeCSS(withOwnRem(sheet.cssText)) : sheet));
  }

  static override get observedAttributes(): string[] {
    return [...super.observedAttributes, ...CHAT_ATTRIBUTES, "lang"];
  }

  /** If it is not set, the element makes one from its attributes and puts it here. */
  declare chat: Chat<AnyMessage> | undefined;
  /** Replaces any of the element's own words. */
  declare labels: Partial<Labels> | undefined;
  /** The ids that the model picker offers. */
  declare models: readonly string[] | undefined;
  /** Origins, besides the page's own, whose images load without a click. */
  declare imageOrigins: readonly string[] | undefined;
  /** What it offers besides the conversation. Each is off unless it is named. */
  declare features: readonly Feature[] | undefined;
  /** Prompts to offer in an empty chat. */
  declare starters: readonly Suggestion[] | undefined;
  /** Hides a data part that no renderer draws. */
  declare hideData: boolean | undefined;
  /** By the tool's name: what to call it. */
  declare toolTitles: Record<string, string> | undefined;
  /** By the tool's name. */
  declare toolRenderers: Record<string, ToolRenderer> | undefined;
  /** By a fence's language. */
  declare codeRenderers: Record<string, ChatCodeRenderer> | undefined;
  /** By the part's type, less `data-`. */
  declare dataRenderers: Record<string, DataRenderer> | undefined;
  /** By the tool's name. */
  declare approvalRenderers: Record<string, ApprovalRenderer> | undefined;
  /** Fills each message's `actions:ID` slot, unless a child does. */
  declare messageActions: ActionsRenderer | undefined;
  /** The result of `mcpApps`, which draws the views of MCP tools under their cards. */
  declare apps: McpApps | undefined;

  readonly #follower = new FollowController();
  readonly #language = new Language(this);
  readonly #activity = new Activity(this);
  readonly #timekeeper = new Timekeeper();
  readonly #composer = new Composer(this);
  readonly #threads = new Threads(this);
  readonly #announcer = new Announcer(this);
  readonly #edits = new Edits(this);
  readonly #pin = new Pin(this);
  #view: View | undefined;
  #state: ChatState | undefined;
  /** The chat that was made from the attributes, or the promise of it. */
  #owned: Chat | Promise<unknown> | undefined;
  #refusal: Refusal | undefined;
  /** The words from which the view was made. */
  #words: Language["words"];
  /** Another tab deleted the thread that was on show, and the reader has done nothing since. */
  #wasDeleted = false;

  constructor() {
    super();
    this.#follower.subscribe(() => this.requestUpdate());
    new FocusKeeper(this, () => this.#view?.focusComposer());
    new Subscription(
      this,
      () => this.chat as Chat | undefined,
      (chat) => {
        this.#state = undefined;
        this.#refusal = undefined;
        this.#wasDeleted = false;
        return [
          subscribeView(chat, (state) => this.#show(state)),
          // The state shows the deltas, so the element is spared an event for each.
          chat.listen((event) => this.#hear(event), { isSparse: true } as object),
        ];
      },
    );
  }

  override attributeChangedCallback(name: string, before: string | null, now: string | null): void {
    super.attributeChangedCallback(name, before, now);
    if (CHAT_ATTRIBUTES.includes(name) && before !== now) this.#disown();
    if (name === "lang") this.requestUpdate();
  }

  override connectedCallback(): void {
    super.connectedCallback();
    this.ownerDocument.addEventListener("keydown", this.#onPageKey);
  }

  override disconnectedCallback(): void {
    super.disconnectedCallback();
    this.ownerDocument.removeEventListener("keydown", this.#onPageKey);
    // An element that is only being moved is back by then.
    queueMicrotask(() => this.isConnected || this.#disown());
  }

  /** Focuses the composer. */
  override focus(options?: FocusOptions): void {
    this.#composer.focus(options);
  }

  protected override willUpdate(changed: PropertyValues): void {
    if (changed.has("chat") && this.chat && this.chat !== this.#owned) this.#disown();
    if (changed.has("chat")) this.#edits.clear();
    if (!this.chat && !this.#owned && this.isConnected) this.#own();
    this.#language.choose(this.lang);
    const isOutdated =
      this.#words !== this.#language.words || this.#view?.isReadOnly !== !!this.#state?.readOnly;
    if (changed.size > 0 || isOutdated) this.#view = this.#makeView();
  }

  protected override render(): unknown {
    const view = this.#view;
    const state = this.#state;
    const follower = this.#follower;
    if (!view || !state) return this.#refusalBox(this.#labels());
    const { labels } = view;
    const { messages } = state;
    const dismiss = (): void => {
      view.focusComposer();
      this.#refuse(undefined);
    };
    this.#composer.prepare(state, view);
    const { onDragOver, onDragLeave, onDrop, takeStrayPaste } = this.#composer.controller;
    const onPaste = (event: ClipboardEvent): void => {
      if (takeStrayPaste(event)) view.focusComposer();
    };
    return html`<div
      class="frame"
      dir=${(!this.dir && this.#words?.direction) || nothing}
      @dragover=${onDragOver}
      @dragleave=${onDragLeave}
      @drop=${onDrop}
      @paste=${onPaste}
      @keydown=${this.#stopOnEscape}
    >
      ${skipToPrompt(state, view)}
      ${guard([state.threads, state.threadId, view, this.#threads.version], () => this.#threads.render(state, view))}
      <div class="main" @pointerdown=${this.#threads.close} @focusin=${this.#threads.close}>
        <div
          class="scroller"
          part="log"
          role="log"
          aria-live="off"
          aria-label=${labels.conversation}
          tabindex="0"
          ${ref(follower.attach)}
        >
          <div class="column log">
            ${
              messages.length > 0 || state.loading || view.isReadOnly
                ? nothing
                : html`<div class="empty" part="empty">
                    <slot name="empty"><bdi>${labels.empty}</bdi></slot
                    >${suggestions(this.starters, "starters", view)}
                  </div>`
            }
            ${history(state, view)} ${displacedEditors(state, view)} ${unanswered(state, view)}
            ${prompts(state, view)} ${handOff(state, view)} ${followUps(state, view)}
            ${notices(state, this.#wasDeleted ? labels.deletedElsewhere : undefined, view)}
            ${this.#activity.render(state, view)} ${runError(state, view)}
            ${this.#refusalBox(labels, dismiss)}
          </div>
        </div>
        <div class="column dock">
          <div class="latest" ?hidden=${follower.getState().isFollowing}>
            ${iconButton("down", labels.latest, () => (view.focusComposer(), follower.follow()))}
          </div>
          ${guard([state.goal, state.tasks, state.todos, state.memory, state.workspace, state.appState, view], () => html`<div class="panels">${tasks(state.tasks, view)}${todos(state.todos, view)}${backendPanels(state, view)}</div>`)}
          ${queue(state, view)}
          ${this.#composer.render(state, view, settings(state, this.models ?? [], view))}
        </div>
      </div>
      ${this.#announcer.render()}
    </div>`;
  }

  protected override updated(): void {
    const view = this.#view;
    const state = this.#state;
    if (!view || !state) return;
    const { labels } = view;
    const news = this.#wasDeleted ? labels.deletedElsewhere : this.#activity.news(state, labels);
    this.#announcer.announce(state, news, view);
  }

  #labels(): Labels | undefined {
    const { words } = this.#language;
    return words && { ...words.labels, ...this.labels };
  }

  #makeView(): View | undefined {
    this.#words = this.#language.words;
    const labels = this.#labels();
    if (!this.chat || !labels) return undefined;
    const isReadOnly = !!this.#state?.readOnly;
    return {
      chat: this.chat as Chat,
      labels,
      locale: this.#words?.locale,
      features: this.features ?? [],
      imageOrigins: this.imageOrigins ?? [],
      toolTitles: this.toolTitles ?? {},
      toolRenderers: this.toolRenderers ?? {},
      codeRenderers: this.codeRenderers ?? {},
      dataRenderers: this.dataRenderers ?? {},
      approvalRenderers: this.approvalRenderers ?? {},
      messageActions: this.messageActions,
      hideData: !!this.hideData,
      isReadOnly,
      apps: this.apps,
      follower: this.#follower,
      edits: this.#edits,
      pin: this.#pin,
      act: (action, failure) => this.#act(action, failure),
      focusComposer: () => {
        // On a touch screen, that would raise the keyboard.
        const target =
          isTouchDevice() || isReadOnly
            ? this.renderRoot.querySelector<HTMLElement>(".scroller")
            : this;
        target?.focus({ preventScroll: true });
      },
    };
  }

  #refusalBox(labels: Labels | undefined, dismiss?: () => void): unknown {
    if (!this.#refusal || !labels) return nothing;
    const { text, failure } = this.#refusal;
    const problem = failure && problemOf(failure, labels);
    return errorBox({ ...problem, text: text ?? problem?.text ?? "" }, labels, dismiss);
  }

  /** An editor or the list of threads may have used the key already. */
  readonly #stopOnEscape = (event: KeyboardEvent): void => {
    const state = this.#state;
    if (!isEscape(event) || event.defaultPrevented || !state || !isBusy(state) || state.readOnly)
      return;
    // This also keeps a dialog around the element from closing.
    event.preventDefault();
    this.#act(() => this.chat?.stop());
  };

  /** While nothing has the focus, the key is no other control's. */
  readonly #onPageKey = (event: KeyboardEvent): void => {
    if (event.target === this.ownerDocument.body && this.offsetWidth > 0) this.#stopOnEscape(event);
  };

  #show(state: ChatState): void {
    const before = this.#state;
    this.#state = state;
    if (before?.threadId !== state.threadId || isBusy(state)) this.#pin.release();
    if (!before || before.threadId !== state.threadId) this.#follower.follow();
    if (before && before.threadId !== state.threadId) this.#refusal = undefined;
    this.#activity.note(before, state);
    this.#announcer.note(before, state);
    this.requestUpdate();
  }

  #hear(event: AgentEvent): void {
    this.#activity.hear(event);
    if (this.features?.includes("times")) this.#timekeeper.hear(event, this.chat as Chat);
    if (event.type === "run.start") this.#clear();
    if (event.type === "thread.deleted") {
      const isElsewhere = event.elsewhere === true;
      this.#composer.drafts.forget(this.chat as Chat, String(event.threadId), isElsewhere);
      this.#wasDeleted = isElsewhere;
      this.requestUpdate();
    }
    // What a guardrail blocks is taken out of the state, so only its event can say why.
    if (event.type !== "guardrail.tripped" || event.kind === "tool") return;
    // The reason for blocking a reply may quote it.
    const reason = event.kind === "input" && event.reason;
    this.#refuse({ text: [this.#view?.labels.blocked, reason].filter(Boolean).join(": ") });
  }

  async #act(action: () => unknown, text?: string): Promise<boolean> {
    this.#clear();
    try {
      await action();
      return true;
    } catch (error) {
      this.#refuse({ text, failure: toFailure(error, "invalid_options") });
      // The reason is at the end of the conversation.
      this.#follower.follow();
      return false;
    }
  }

  #clear(): void {
    this.#wasDeleted = false;
    this.#refuse(undefined);
  }

  #refuse(reason: Refusal | undefined): void {
    this.#refusal = reason;
    this.requestUpdate();
  }

  #own(): void {
    const opening: Promise<unknown> = chatFrom(this).then(
      (chat) => {
        if (this.#owned !== opening) chat?.dispose();
        else if (chat) this.chat = this.#owned = chat;
      },
      (error: unknown) =>
        this.#owned === opening && this.#refuse({ failure: toFailure(error, "invalid_options") }),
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
