import type {
  Effect,
  Input,
  Prepared,
  Repairs,
  Settings,
  Usage,
} from "../../../generated/types.js";
import { amended } from "../agent/amend.js";
import type { Tool } from "../agent/tool.js";
import { holdsFiles } from "../files/holds.js";
import { type Credentials, gatherCredentials, headersOf, resolve } from "../http/credentials.js";
import { Exchange, retryAfterMs } from "../http/exchange.js";
import { platformFetch } from "../http/large-body.js";
import { observed } from "../http/observe.js";
import { isToolPart, type Message } from "../message.js";
import { withContinueRequests } from "../run/continue-request.js";
import { tokensIn, weightOfJson } from "../run/estimate.js";
import { historySome } from "../run/fold.js";
import type { LoadingListener, ModelObject } from "../run/models.js";
import type { Connection } from "../run/options.js";
import type { MeteredRequest } from "../run/usage.js";
import { importLazily } from "../wasm/lazy.js";
import { thresholdOf } from "./config.js";
import type { RunContext } from "./context.js";
import type { CoreInstance, RequestFiles } from "./files.js";
import type { WeighedJson } from "./passages.js";
import type * as Schemas from "./json-schema/index.js";
import { loadFiles } from "./load-files.js";
import { loadSchemas } from "./load-schemas.js";
import { homeOf, isSameOrigin, type Model, modelFor } from "./model.js";
import { Payloads } from "./payloads.js";
import { addRepairs, repairsFor } from "./repairs.js";
import { select, type StepSelection, toolsFor } from "./selection.js";

type EffectNamed<Name> = Extract<Effect, { effect: Name }>;

const loadCompacted = importLazily(() => import("./compacted.js"), "withoutCompacted");
const loadTransform = importLazily(() => import("./transform.js"), "transformMessages");
const loadPaced = importLazily(() => import("./long-history.js"), "sendAhead");
const loadSdk = importLazily(() => import("./language-model.js"), "fetchThrough");

const hasCalls = historySome(({ parts }) => parts.some(isToolPart));
const hasFiles = historySome(holdsFiles);

/** Gathers what each request needs from the app, and sends it. */
export class Requests {
  /** The messages of the last request, as transformed for the model. */
  sent: Message[] = [];
  model: Model | undefined;
  exchange: Exchange | undefined;
  /** Set once a request has had a file. */
  files: RequestFiles | undefined;
  #selection: StepSelection | undefined;
  #tools: Promise<Map<string, Tool>> | undefined;
  #credentials: Credentials = { headers: {}, secrets: [] };
  #metered: { request: MeteredRequest; sentTokens?: number } | undefined;

  constructor(private readonly run: RunContext) {}

  /** The tools that the model was last offered. */
  tools(): Promise<Map<string, Tool>> {
    const { agent, activeRun } = this.run;
    return (this.#tools ??= this.#toolsFor(select(agent, activeRun).mode));
  }

  /** A handler's client may neither replace a tool of the agent's, nor add to a mode's list. */
  async #toolsFor(mode: StepSelection["mode"]): Promise<Map<string, Tool>> {
    const tools = await toolsFor(this.run.agent, mode);
    for (const [name, tool] of this.run.activeRun.request.pageTools ?? []) {
      const isListed = !Array.isArray(mode.tools) || mode.tools.includes(name);
      if (isListed && !tools.has(name)) tools.set(name, tool as Tool);
    }
    this.run.tasks?.offer(tools);
    return tools;
  }

  /** The conversation as the app lets a model read it. */
  async transformedMessages(): Promise<Message[]> {
    const tools = await this.tools();
    const { messages } = this.run.activeRun.display.read();
    return this.#transform(withContinueRequests(amended(messages, tools)));
  }

  async prepare(effect: EffectNamed<"prepare">, instance: CoreInstance): Promise<Input> {
    const { run } = this;
    const { agent, activeRun } = run;
    run.step = effect.step;
    if (effect.isFirstAttempt) await run.hook("beforeStep", {});
    if (effect.isFirstAttempt || !this.#selection) this.#selection = select(agent, activeRun);
    await activeRun.request.checkpoint?.();
    const delivering = run.meter.delivered();
    if (delivering) await delivering;
    activeRun.signal.throwIfAborted();

    const { mode, modeId, model: chosen } = this.#selection;
    const fallback =
      effect.fallback === undefined ? undefined : agent.fallbackModels?.[effect.fallback];
    const model = (this.model = modelFor(agent, fallback ?? chosen));
    const extraHeaders = isSameOrigin(model.baseURL, homeOf(agent))
      ? activeRun.request.headers
      : {};
    const credentials = await gatherCredentials(
      model,
      model.baseURL,
      effect.refreshToken,
      extraHeaders,
    );
    this.#credentials = credentials;
    run.addSecrets(credentials.secrets);
    const system = await resolve("system", mode.system ?? agent.system);
    const tools = await (this.#tools = this.#toolsFor(mode));
    if (!this.files && hasFiles(activeRun.display.read().messages))
      await this.#followFiles(instance);
    this.sent = await this.transformedMessages();
    await activeRun.request.pace?.();
    const kept = agent.compaction ? (await loadCompacted()).withoutCompacted(this.sent) : this.sent;
    // The hook may have added the first.
    if (!this.files && hasFiles(kept)) await this.#followFiles(instance);
    const unwatched = run.unwatched();
    const [schemas] = await Promise.all([
      tools.size > 0 || run.output ? loadSchemas() : undefined,
      model.reasoning !== undefined && instance.load("reasoning"),
      tools.size > 0 && instance.load("declarations"),
      // This part has the core's code for the calls of a history, and for rests.
      !instance.has("extended") && (unwatched || hasCalls(kept)) && instance.load("extended"),
    ]);
    const settings = this.#settings(model, system, tools, schemas);
    if (model.object && "specificationVersion" in model.object) {
      settings.dialect = "ai-sdk";
      settings.sdk = await (await loadSdk()).describe(model.object, kept);
    }
    const messages = (await this.files?.prepare(kept, settings, effect.without)) ?? kept;

    const prepared: Prepared = {
      settings,
      messages: await this.#withhold(messages, effect.readsResults),
      files: this.files?.describe(run.history.payloads as Payloads),
      canRefreshToken: typeof model.token === "function",
      mode: modeId,
      unwatched,
    };
    await activeRun.request.pace?.();
    return { prepared };
  }

  async send(
    effect: EffectNamed<"send">,
    takeBody: (isPiece: boolean) => string | undefined,
    coreFetch: Required<Connection>["fetch"],
  ): Promise<void> {
    const { run } = this;
    const { fetch = platformFetch(coreFetch), object, credentials, timeouts } = this.model as Model;
    this.exchange = new Exchange(
      {
        head({ status, headers }) {
          const advice = headers.get("x-should-retry");
          const shouldRetry = advice === null ? undefined : advice === "true";
          run.input({ response: { status, retryAfterMs: retryAfterMs(headers), shouldRetry } });
        },
        bytes: (bytes) => run.read(bytes),
        backPressure: run.activeRun.request.backPressure,
        gather: run.activeRun.request.gather,
        end: (failure) => run.input(failure ? { disconnected: failure } : "bodyEnd"),
      },
      timeouts,
    );
    const headers = { "content-type": "application/json", ...Object.fromEntries(effect.headers) };
    const exchange = this.exchange;
    const body = await this.#takeBody(effect, takeBody);
    if (!body) return;
    run.history.confirm();
    await run.activeRun.request.pace?.();
    const tokens = tokensIn(body.weight);
    const transport = object ? await this.#fetchThrough(object, exchange) : fetch;
    // A listener to its notices may have stopped the run.
    if (run.activeRun.signal.aborted) return;
    if (run.meter.isOn && !(await this.#openMeter(tokens, exchange))) return;
    run.input({ sent: tokens });
    if (this.#metered) this.#metered.sentTokens = tokens;
    const send = observed(transport, this.#credentials.secrets, run.activeRun.requestListener);
    void exchange.open(send, effect.url, {
      method: "POST",
      headers: { ...headers, ...headersOf(this.#credentials, effect.tokenHeader) },
      body: body.text,
      ...(credentials && { credentials }),
    });
  }

  /** Records the request that has ended, and gives its usage with the cost. */
  meter(usage: Usage | undefined): Usage | undefined {
    const request = this.#metered?.request;
    this.#metered = undefined;
    return request?.close(usage);
  }

  /** The core has trapped, and taken its count of the open request with it. */
  meterLost(): void {
    const inputTokens = this.#metered?.sentTokens;
    this.meter(inputTokens === undefined ? undefined : { inputTokens, estimated: true });
  }

  /** With its payloads in place. `undefined` if the run ends meanwhile. */
  async #takeBody(
    effect: EffectNamed<"send">,
    takeBody: (isPiece: boolean) => string | undefined,
  ): Promise<WeighedJson | undefined> {
    const { payloads, passages } = this.run.history;
    const { pace } = this.run.activeRun.request;
    function finish(json: string): WeighedJson {
      const text = payloads?.restore(json) ?? json;
      return { text, weight: weightOfJson(text) };
    }
    if (effect.sections > 0) return passages?.assemble(effect, takeBody, finish, pace);
    const body = pace ? await (await loadPaced()).takeInPieces(takeBody, pace) : takeBody(false);
    return body ? finish(body) : undefined;
  }

  /** Resolves to whether the request is still wanted, once a handler has noted it. */
  async #openMeter(inputTokens: number, exchange: Exchange): Promise<boolean> {
    const { run } = this;
    if (exchange.isClosed) return false;
    const soFar = (): Usage => ({
      inputTokens,
      outputTokens: 0,
      ...run.usageSoFar(),
      estimated: true,
    });
    const request = run.meter.open((this.model as Model).model, soFar);
    this.#metered = { request };
    await request.noted;
    return !exchange.isClosed;
  }

  /** Keeps what the last request's refusal taught. */
  remember(repairs: Repairs): void {
    addRepairs(this.run.agent, this.model as Model, repairs);
  }

  async #followFiles(instance: CoreInstance): Promise<void> {
    this.files = await (await loadFiles()).RequestFiles.begin(this.run.activeRun, instance);
  }

  async #fetchThrough(
    model: ModelObject,
    exchange: Exchange,
  ): Promise<Required<Connection>["fetch"]> {
    const { run } = this;
    const { activeRun } = run;
    if ("specificationVersion" in model) {
      return (await loadSdk()).fetchThrough(model, {
        wantsRaw: activeRun.listening === "raw",
        hide: async (headers) => {
          run.addSecrets((await gatherCredentials({ headers }, "", false)).secrets);
        },
      });
    }
    const onLoading: LoadingListener = (modelLoading) => {
      exchange.hold(!!modelLoading);
      activeRun.display.update({ modelLoading });
      if (modelLoading) activeRun.emit({ type: "model.loading", ...modelLoading });
    };
    return async (_, { body, signal }) =>
      model.respond(body as string, signal as AbortSignal, onLoading);
  }

  /** The messages that the core lacks, as it should see them, less those that it is given ahead. */
  async #withhold(messages: readonly Message[], readsResults: boolean): Promise<Message[]> {
    const { run } = this;
    const { pace } = run.activeRun.request;
    const threshold = run.agent.compaction && thresholdOf(run.agent.compaction);
    if (pace) {
      const { PacedPayloads, sendAhead } = await loadPaced();
      // The core cannot cut a result that it has only a stand-in for.
      const longestResult = readsResults ? 0 : run.agent.limits?.maxToolTextBytes;
      const fresh = new PacedPayloads(threshold, longestResult);
      const { changes, payloads } = run.history.changesIn(messages, fresh);
      return sendAhead(changes, payloads, run, pace);
    }
    const { changes, payloads } = run.history.changesIn(messages, new Payloads(threshold));
    return payloads.withhold(changes);
  }

  async #transform(messages: Message[]): Promise<Message[]> {
    if (!this.run.agent.hooks?.transformMessages) return messages;
    return (await loadTransform()).transformMessages(messages, this.run);
  }

  #settings(
    model: Model,
    system: string | undefined,
    tools: Map<string, Tool>,
    schemas: typeof Schemas | undefined,
  ): Settings {
    const { agent, activeRun, output } = this.run;
    const { surface, streamModelCalls, body } = activeRun.request;
    const cap = activeRun.maxOutputTokens;
    const { reasoning, promptCache } = model;
    return {
      model: model.model,
      baseURL: model.baseURL,
      dialect: model.dialect,
      sdk: null,
      token: this.#credentials.token,
      providerOptions: model.providerOptions,
      streaming: model.streaming !== false && (surface === "stream" || streamModelCalls !== false),
      system,
      tools: schemas ? schemas.declareTools(tools, this.run) : [],
      providerTools: model.providerTools,
      toolChoice: agent.toolChoice,
      maxOutputTokens: cap ? Math.min(model.maxOutputTokens ?? cap, cap) : model.maxOutputTokens,
      temperature: model.temperature,
      reasoning: typeof reasoning === "string" ? { effort: reasoning } : reasoning,
      promptCache: promptCache === true ? {} : promptCache || undefined,
      compat: model.compat ?? {},
      outputSchema:
        output &&
        schemas?.schemaForModel("output", "output.schema", output.schema, output.jsonSchema),
      extraBody: body ? { ...model.extraBody, ...body } : model.extraBody,
      repairs: repairsFor(agent, model),
    };
  }
}
