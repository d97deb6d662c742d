import type { Failure, RemoteEffect, RemoteInput } from "../../../generated/types.js";
import { fatal, toFailure } from "../error.js";
import { retryAfterMs } from "../http/exchange.js";
import { platformFetch } from "../http/large-body.js";
import { applyPatches } from "../run/patches.js";
import { pendingOf } from "../run/pending.js";
import { emptyState } from "../run/state.js";
import type { ActiveRun, RunControl } from "../run/active-run.js";
import type { BareEvent, RequestListener } from "../run/types.js";
import { type CoreHost, RemoteCore, type RemoteInstance } from "./core.js";
import { markStarted, replaceMessage, withoutApprovals } from "./messages.js";
import type { ConnectOptions } from "./options.js";
import { BackendRequest } from "./request.js";
import type { PostPlan } from "./turns.js";

const NO_CONTENT = 204;
/** What a route that cannot resume answers. */
const NO_ROUTE = [404, 405];

/** A run that is one request and its response. */
export class PostedRun implements RunControl, CoreHost {
  #core: RemoteCore | undefined;
  #beginning: Promise<void> | undefined;
  /** For a core that has yet to begin. */
  readonly #earlyInputs: RemoteInput[] = [];
  #request: BackendRequest | undefined;
  /** While the core waits for its code for calls, so does the response. */
  #loadingTools: Promise<void> | undefined;
  #retryAfterMs: number | undefined;
  /** Holds `appState` as of the last `state.changed`. The display may be ahead of that. */
  #told = emptyState("");

  constructor(
    private readonly activeRun: ActiveRun,
    private readonly options: ConnectOptions,
    private readonly loading: Promise<RemoteInstance>,
    /** `undefined` if there is nothing to send. */
    private readonly plan: PostPlan | undefined,
  ) {}

  async start(): Promise<void> {
    const { activeRun, options, plan } = this;
    const { resumed } = activeRun;
    if (pendingOf(resumed).length > 0) return this.#begin({ isWaiting: true });
    if (!plan) return activeRun.skip();

    const marked = plan.body ? markStarted(activeRun) : [];
    const saving = activeRun.request.checkpoint?.() ?? true;
    const isSaved = saving === true || (await saving);
    if (resumed && marked.length > 0 && (activeRun.result || !isSaved)) {
      // After a reload the stored call would still be pending, and could be run again.
      const shown = activeRun.display.read().messages.find(({ id }) => id === resumed.id);
      const isClosed = activeRun.result && shown?.status === "incomplete";
      if (!isClosed) replaceMessage(activeRun, withoutApprovals(resumed));
      await this.#begin({ isWaiting: true });
    }
    if (activeRun.result) return;

    const begin = (): Promise<void> => this.#begin({ ...plan.setup, marked });
    if (!this.#postsFirst(plan)) await begin();
    if (activeRun.result) return;
    activeRun.control = this;

    const send = plan.fetch ?? options.fetch ?? platformFetch();
    const request = {
      url: options.url,
      headers: activeRun.request.headers,
      isStream: true,
      ...plan,
    };
    request.fetch = async (url, init) => {
      const [response] = await Promise.all([send(url, init), begin()]);
      return response;
    };
    const input = (given: RemoteInput): void => this.#input(given);
    this.#request = new BackendRequest(options, { input, owner: this }, request, {
      head: ({ status, headers }) => {
        const isGone = status === NO_CONTENT || (plan.otherwise && NO_ROUTE.includes(status));
        if (isGone && !plan.body) return this.#giveWay(plan.otherwise);
        if (status >= 400) this.#retryAfterMs = retryAfterMs(headers);
        plan.onStatus?.(status, (notice) => input({ notice }));
        input({ response: status });
      },
      bytes: (bytes) => this.#core?.read(bytes),
      backPressure: () => this.#loadingTools,
      end: (failure) => {
        if (!this.#request?.isSent) input("unsent");
        input(failure ? { disconnected: failure } : "bodyEnd");
        void begin();
      },
    });
    this.#request.send({ isUrgent: true });
  }

  abort(): void {
    this.#end("stop");
  }

  detach(): void {
    this.#end("dispose");
  }

  relisten(): void {
    this.#core?.input({ listen: this.activeRun.listening });
  }

  async steer(): Promise<boolean> {
    throw fatal("unsupported", `The ${this.options.protocol} protocol cannot steer a run.`);
  }

  display(): ActiveRun["display"] {
    return this.activeRun.display;
  }

  requestListener(): RequestListener | undefined {
    return this.activeRun.requestListener;
  }

  carryOut(effect: RemoteEffect): void {
    const { activeRun } = this;
    switch (effect.effect) {
      case "emit":
        return this.#emit(effect.event as BareEvent);
      case "appState":
        this.#told = applyPatches(this.#told, effect.patches);
        return activeRun.emit({ type: "state.changed", state: this.#told.appState });
      case "history":
        return this.plan?.onHistory?.(effect);
      case "offer":
        return this.plan?.onOffer?.(effect.offer);
      case "loadTools":
        this.#loadingTools = this.#loadTools();
        return;
      case "disconnect":
        return this.#request?.close();
    }
  }

  crash(failure: Failure): void {
    this.#request?.close();
    this.activeRun.end("error", failure);
  }

  /**
   * A new message is posted while the core is still loading. That is not so if the app hears every
   * event, since a core may emit `run.start` before the request, and a listener may stop there.
   */
  #postsFirst({ body }: PostPlan): boolean {
    const { listening, requestListener, resumed } = this.activeRun;
    const isHeard = listening === "events" || listening === "raw" || !!requestListener;
    return !!body && !resumed && !isHeard;
  }

  /** Opens the run in the core, once. If there is no core, the run ends. */
  #begin(setup: PostPlan["setup"]): Promise<void> {
    const { activeRun } = this;
    return (this.#beginning ??= this.loading
      .then((instance) => {
        if (activeRun.result) return;
        const core = (this.#core = new RemoteCore(instance, this.options, this));
        activeRun.control = this;
        this.relisten();
        core.begin(activeRun, { ...setup, lacksTools: !instance.has("extended") });
        for (const input of this.#earlyInputs.splice(0)) core.input(input);
      })
      .catch((error: unknown) => this.crash(toFailure(error, "wasm"))));
  }

  async #loadTools(): Promise<void> {
    try {
      await (await this.loading).load("extended");
      this.#input("proceed");
    } catch (error) {
      this.#input({ fail: toFailure(error, "wasm") });
    }
    this.#loadingTools = undefined;
  }

  #input(input: RemoteInput): void {
    if (this.#core) this.#core.input(input);
    else this.#earlyInputs.push(input);
  }

  /** There is no stream to join. The core has emitted nothing yet. */
  #giveWay(plan: PostPlan | undefined): void {
    const { activeRun, options, loading } = this;
    this.#request?.close();
    this.#core?.free();
    activeRun.control = undefined;
    void new PostedRun(activeRun, options, loading, plan).start();
  }

  /** A resumable route ends its generation for a stop, and goes on when the page only leaves. */
  #end(cause: "stop" | "dispose"): void {
    if (!this.#request?.isSent) this.#core?.input("unsent");
    this.#request?.close(new DOMException(cause, "AbortError"));
    if (this.#core) this.#core.input("abort");
    else this.activeRun.end("aborted");
  }

  #emit(event: BareEvent): void {
    if (event.type === "run.start") {
      this.activeRun.messageId = event.messageId;
    } else if (event.type === "error" && this.#retryAfterMs !== undefined) {
      event.error.retryAfterMs = this.#retryAfterMs;
    } else if (event.type === "run.done") {
      this.#request?.close();
      this.#core?.free();
    }
    this.activeRun.emit(event);
  }
}
