import { html, nothing, type ReactiveController, type ReactiveControllerHost } from "lit";
import { isToolPart } from "../../shim/message.js";
import { isOpen } from "../../shim/run/call-state.js";
import type { ChatState } from "../../shim/run/state.js";
import type { AgentEvent } from "../../shim/run/types.js";
import { button, icon } from "./controls.js";
import { explanation, problemOf } from "./errors.js";
import { fill, type Labels } from "./labels.js";
import { canRetry, goOn, isBusy } from "./status.js";
import type { View } from "./view.js";

const SLOW_MS = 10_000;
const TICK_MS = 1000;

type Retry = Extract<AgentEvent, { type: "provider.retry" }>;

/** The line that says what the chat is waiting for. */
export class Activity implements ReactiveController {
  /** When the run last showed a sign of life. */
  #since = 0;
  #retry: Retry | undefined;
  #isCompacting = false;
  #timer: ReturnType<typeof setInterval> | undefined;

  constructor(private readonly host: ReactiveControllerHost) {
    host.addController(this);
  }

  hostDisconnected(): void {
    this.#reset();
  }

  /** A run in another tab has no events here, so a change to the messages also counts as life. */
  note(before: ChatState | undefined, state: ChatState): void {
    if (!before || !isBusy(state)) this.#reset();
    if (!isBusy(state)) return;
    if (!this.#timer || (!this.#retry && before?.messages !== state.messages))
      this.#since = Date.now();
    this.#timer ??= setInterval(() => this.host.requestUpdate(), TICK_MS);
  }

  hear(event: AgentEvent): void {
    // The queue, the threads and the pickers say nothing of the server.
    if (!event.runId) return;
    const wasPlain = !this.#retry && !this.#isCompacting;
    this.#since = Date.now();
    this.#retry = event.type === "provider.retry" ? event : undefined;
    this.#isCompacting = event.type === "compaction.start";
    if (!wasPlain || this.#retry || this.#isCompacting) this.host.requestUpdate();
  }

  /** What a screen reader should hear of a wait. It has no countdown, which would never be silent. */
  news(state: ChatState, labels: Labels): string {
    if (this.#retry) return fill(labels.retrying, attemptOf(this.#retry));
    if (state.modelLoading) return labels.loadingModel;
    return this.#isSlow(state) ? labels.slow : "";
  }

  render(state: ChatState, view: View): unknown {
    const { labels, chat } = view;
    const text = this.#describe(state, labels);
    if (!text) return nothing;
    const cause = this.#retry && problemOf(this.#retry.error, labels);
    const details = cause && `${cause.text}\n${cause.details}`;
    const retry = (): void => {
      view.focusComposer();
      view.act(() => chat.stop().then(() => goOn(view)));
    };
    const offersRetry = text.startsWith(labels.slow) && canRetry(state, view);
    return html`<div class="row muted activity" part="status">
      ${icon(text === labels.closed ? "alert" : "busy")}${explanation({ text, details }, labels)}
      ${progressBar(state.modelLoading?.progress, text)}
      ${offersRetry ? button(labels.retry, retry) : nothing}
    </div>`;
  }

  #describe(state: ChatState, labels: Labels): string | undefined {
    const { connection, loading, pending } = state;
    if (connection === "reconnecting") return labels.reconnecting;
    if (loading) return labels.loading;
    if (!isBusy(state))
      return connection === "connecting" || connection === "closed" ? labels[connection] : "";
    if (pending.some(({ taskId }) => !taskId)) return undefined;
    if (state.modelLoading) return labels.loadingModel;
    if (this.#isCompacting) return labels.compacting;
    const retry = this.#retry;
    if (!retry) return this.#isSlow(state) ? labels.slow : labels.working;
    const seconds = Math.ceil((this.#since + retry.delayMs - Date.now()) / 1000);
    if (seconds > 0) return fill(labels.retryingIn, { ...attemptOf(retry), seconds });
    const trying = fill(labels.retrying, attemptOf(retry));
    return this.#isSlow(state) ? `${labels.slow} ${trying}` : trying;
  }

  #isSlow(state: ChatState): boolean {
    const silentMs = Date.now() - this.#since - (this.#retry?.delayMs ?? 0);
    if (!isBusy(state) || silentMs < SLOW_MS) return false;
    // A tool may take its time, and its card shows that it is running.
    const calls = state.messages.at(-1)?.parts.filter(isToolPart) ?? [];
    return !calls.some((call) => isOpen(call) && call.state !== "input-streaming");
  }

  #reset(): void {
    clearInterval(this.#timer);
    this.#timer = this.#retry = undefined;
    this.#isCompacting = false;
  }
}

function progressBar(progress: number | undefined, label: string): unknown {
  if (progress === undefined) return nothing;
  return html`<progress part="progress" value=${progress} aria-label=${label}></progress>`;
}

function attemptOf({ attempt, maxRetries }: Retry): Record<string, number> {
  return { attempt, count: maxRetries };
}
