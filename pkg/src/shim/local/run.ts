// The lazily loaded half of `createAgent`: it feeds the core, and carries out what comes back.

import createBindings from "../../../generated/agent-bindings.js";
import parts from "../../../generated/agent-parts.js";
import type { Dialect, Effect, Input, Usage } from "../../../generated/types.js";
import type { AgentOptions } from "../agent/options.js";
import { fatal, messageOf, toFailure } from "../error.js";
import type { FileType, FileVerdict } from "../files/options.js";
import { LONGEST_TIMER_MS } from "../http/deadline.js";
import type { Message } from "../message.js";
import { withContinueRequests } from "../run/continue-request.js";
import { EffectPump } from "../run/effect-pump.js";
import type { Selection } from "../run/port.js";
import type { ActiveRun, RunControl } from "../run/active-run.js";
import type { BareEvent } from "../run/types.js";
import { type Instance, instanceLoader } from "../wasm/instance.js";
import { importLazily } from "../wasm/lazy.js";
import { configFor } from "./config.js";
import { RunContext } from "./context.js";
import type * as Extended from "./extended.js";
import type { Goals } from "./goals.js";
import { CoreHistory } from "./history.js";
import { callIdsIn, historyFor, keepers, loadKeeper } from "./keeping.js";
import { loadSchemas } from "./load-schemas.js";
import { modelFor } from "./model.js";
import { shareRepairs } from "./repairs.js";
import { Requests } from "./requests.js";
import type * as Title from "./title.js";

type Exports = ReturnType<typeof createBindings>;
type Core = InstanceType<Exports["AgentRun"]>;

export const loadTitle: () => Promise<typeof Title> = importLazily(
  () => import("./title.js"),
  "writeTitle",
);
const loadSummarize = importLazily(() => import("./summarize.js"), "summarize");
const loadFilesCheck = importLazily(() => import("./files-check.js"), "checkFile");
const loadGoals = importLazily(() => import("./goals.js"), "Goals");
const loadRehearse = importLazily(() => import("./rehearse.js"), "rehearse");
const loadExtended = importLazily(() => import("./extended.js"), "ToolRunner");

export const loadInstance: (parts: string[]) => Promise<Instance<Exports>> = instanceLoader(
  "agent",
  createBindings,
  {
    primary: () => import("../../../generated/agent-primary.js"),
    parts,
  },
);

/**
 * Whether a run needs the `extended` part and its chunk from its start. Tools need them only once
 * one is called, so they download while the model answers.
 */
function needsExtended({ guardrails, output }: AgentOptions, activeRun?: ActiveRun): boolean {
  const { output: ownOutput, outputRules } = activeRun?.request ?? {};
  return !!(guardrails || output || ownOutput || outputRules || activeRun?.resumed);
}

async function loadCore(
  agent: AgentOptions,
  { activeRun, dialect }: { activeRun?: ActiveRun; dialect?: Dialect },
): Promise<Instance<Exports>> {
  const isExtended = needsExtended(agent, activeRun);
  // Asked for now, this downloads beside the wasm. The request reports a failure.
  if (agent.tools || isExtended) loadSchemas().catch(() => {});
  const needed = [
    dialect,
    agent.compaction && "compaction",
    agent.goals && "goals",
    agent.reasoning && "reasoning",
    agent.tools && "declarations",
    isExtended && "extended",
  ];
  const loading = loadInstance(needed.filter((part) => typeof part === "string"));
  const [instance] = await Promise.all([loading, isExtended && loadExtended()]);
  return instance;
}

/** Loads the core, the dialect that the first request is likely to have, and then what tools need. */
export async function warm(agent: AgentOptions, history: readonly Message[] = []): Promise<void> {
  const { dialect, model, baseURL, compat, object } = modelFor(
    agent,
    Object.values(agent.modes ?? {})[0]?.model,
  );
  const byId = model.startsWith("claude") ? "anthropic" : "openai-chat";
  const likely = dialect ?? (object ? "ai-sdk" : byId);
  const instance = await loadCore(agent, { dialect: likely });
  if (history.length > 0 && likely !== "ai-sdk") {
    const [{ rehearse }] = await Promise.all([loadRehearse(), loadKeeper(instance)]);
    const { compaction, limits } = agent;
    rehearse(history, { model, baseURL, dialect: likely, compaction, compat, limits }, drive);
  }
  if (agent.tools) await Promise.all([loadExtended(), instance.load("extended")]);
}

/** `owner` is the agent for whose side task, such as a summary, these options were made. */
export async function drive(
  activeRun: ActiveRun,
  agent: AgentOptions,
  owner?: AgentOptions,
): Promise<void> {
  if (owner) shareRepairs(owner, agent);
  const instance = await loadCore(agent, { activeRun });
  await activeRun.request.pace?.();
  if (!activeRun.result) await new LocalRun(activeRun, agent, instance).start();
}

export async function checkFile(
  agent: AgentOptions,
  type: FileType,
  selection: Selection,
): Promise<FileVerdict> {
  if (type.isText) return undefined;
  return (await loadFilesCheck()).checkFile(agent, type, selection, () => loadInstance(["files"]));
}

/** A lone text delta is spared the cost of JSON. */
function readEffects(text: string): Effect[] {
  if (text[0] === "[") return JSON.parse(text) as Effect[];
  const gap = text.indexOf(" ");
  const partId = text.slice(0, gap);
  return [{ effect: "emit", event: { type: "text.delta", partId, text: text.slice(gap + 1) } }];
}

function endsRun(effect: Effect): boolean {
  return (
    effect.effect === "settle" || (effect.effect === "emit" && effect.event.type === "run.done")
  );
}

class LocalRun extends RunContext implements RunControl {
  history: CoreHistory = new CoreHistory();
  readonly #requests = new Requests(this);
  #tools: Extended.ToolRunner | undefined;
  #goals: Goals | undefined;
  #pump: EffectPump<Core, Effect> | undefined;
  /** The core has ended the run, though listeners may not have heard yet. */
  #hasEnded = false;
  /** How many of the conversation's calls the core is sure to know the ids of. */
  #knownCalls = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;
  /** Structured output as its schema returned it, which need not be JSON. */
  #validated: unknown;

  constructor(
    activeRun: ActiveRun,
    agent: AgentOptions,
    private readonly instance: Instance<Exports>,
  ) {
    super(activeRun, agent);
  }

  async start(): Promise<void> {
    const { activeRun, instance } = this;
    const opening = activeRun.request.tasks?.(false);
    if (opening) {
      const [{ tools }, keeper] = await Promise.all([this.#extend(), opening]);
      await tools.linkTasks(keeper);
    }
    const [resumed] = withContinueRequests(activeRun.resumed ? [activeRun.resumed] : []);
    const fresh = historyFor(activeRun);
    const keeper = keepers.get(instance);
    const callIds = callIdsIn(activeRun.display.read().messages);
    const shelved = keeper?.take(fresh.key, callIds);
    this.history = shelved?.history ?? fresh;
    keeper?.equip(this.history);
    // A resumed run frees the ids of a step that it asks for again, so it counts on none.
    const knownCalls = (!resumed && shelved?.knownCalls) || 0;
    this.#knownCalls = resumed ? 0 : callIds.length;
    const config = configFor(this, callIds.slice(knownCalls));
    for (const id of callIds) this.lineage.callIds.add(id);
    let core: Core;
    try {
      core = new instance.exports.AgentRun(config, JSON.stringify(resumed));
    } catch (error) {
      if (error instanceof WebAssembly.RuntimeError) instance.trap(error);
      throw instance.hasTrapped ? error : fatal("invalid_options", messageOf(error));
    }
    this.#pump = new EffectPump<Core, Effect>(instance, core, {
      display: () => activeRun.display,
      carryOut: (effect) => this.#carryOut(effect),
      crash: (failure) => {
        this.#requests.meterLost();
        this.#release();
        activeRun.end("error", failure);
      },
    });
    if (shelved) this.#call((own) => own.setHistory(shelved.kept, knownCalls > 0));
    // Reading a long resumed message takes a while. No other run shares call ids with this one yet.
    const pause = resumed && this.lineage.depth === 0 && activeRun.request.pace?.();
    if (pause) await pause;
    if (activeRun.result) return this.#release();
    activeRun.control = this;
    this.lineage.runs.add(this.#reserve);
    this.#perform(this.#call((core) => core.start()));
  }

  inputJson(json: string): void {
    this.#perform(this.#call((core) => core.handle(json)));
  }

  read(bytes: Uint8Array): void {
    this.#perform(this.#call((core) => core.read(bytes)));
  }

  usageSoFar(): Usage {
    return JSON.parse(this.#call((core) => core.usageSoFar()) ?? "{}") as Usage;
  }

  abort(): void {
    this.input("abort");
  }

  relisten(): void {
    const { listening } = this.activeRun;
    const isForTools = listening !== "raw" && this.#tools?.inputs.isListening;
    this.input({ listen: isForTools ? "events" : listening });
  }

  async steer({ id, parts }: Message): Promise<boolean | "blocked"> {
    if (this.agent.guardrails?.input?.length) {
      const passed = await (await this.#extend()).checkSteer(parts, this);
      if (!passed) return "blocked";
      parts = passed;
    }
    if (!this.#call((core) => core.acceptsSteers())) return false;
    this.input({ steer: { id, parts } });
    return true;
  }

  #call<Value>(use: (core: Core) => Value): Value | undefined {
    return this.#pump?.call(use);
  }

  #perform(text: string | undefined): void {
    if (text === undefined) return;
    const effects = readEffects(text);
    this.#hasEnded ||= effects.some(endsRun);
    this.#pump?.perform(effects);
  }

  #carryOut(effect: Effect): void {
    const { activeRun } = this;
    switch (effect.effect) {
      case "emit":
        this.#tools?.inputs.hear(effect.event as BareEvent);
        if (effect.event.type === "error") this.tasks?.dateRest(effect.event.error);
        if (effect.event.type !== "run.done") return activeRun.emit(effect.event as BareEvent);
        if (effect.event.result.output !== undefined && this.#validated !== undefined)
          effect.event.result.output = this.#validated;
        this.#release();
        return activeRun.emit(effect.event);
      case "claim":
        this.lineage.callIds.add(effect.id);
        for (const reserve of this.lineage.runs) if (reserve !== this.#reserve) reserve(effect.id);
        return;
      case "leaveOut":
        return this.#requests.files?.leaveOut(effect.files);
      case "notice":
        if (!effect.code) return this.notify(effect.text);
        return activeRun.emit({
          type: "notice",
          text: effect.text,
          code: effect.code,
          level: "warning",
        });
      case "switchMode":
        return activeRun.emit({ type: "mode.changed", mode: effect.mode });
      case "meter":
        return this.input({ priced: this.#requests.meter(effect.usage)?.cost ?? null });
      case "overBudget":
        return this.meter.markOverBudget();
      case "settle":
        return this.#settle();
      case "disconnect":
        return this.#requests.exchange?.close();
    }
    if (this.#hasEnded || this.instance.hasTrapped) return;
    switch (effect.effect) {
      case "send": {
        const takeBody = (isPiece: boolean): string | undefined =>
          this.#call((core) => core.takeBody(isPiece));
        this.#requests
          .send(effect, takeBody, this.instance.exports.send)
          .catch((error: unknown) => this.input({ fail: toFailure(error, "invalid_options") }));
        return;
      }
      case "remember":
        return this.#requests.remember(effect.repairs);
      case "linger":
        return this.#requests.exchange?.linger(effect.ms);
      case "wait":
        this.#timer = setTimeout(
          () => this.input("proceed"),
          Math.min(effect.ms, LONGEST_TIMER_MS),
        );
        return;
      case "prepare":
        return void this.#prepare(effect).catch(this.#fail);
      case "summarize":
        return void loadSummarize()
          .then(({ summarize }) => summarize(effect, this, this.#requests.model, drive))
          .catch(this.#fail);
      case "readBack":
      case "judge":
        return void this.#goals?.carryOut(effect).catch(this.#fail);
      case "runTool":
      case "handOver":
        // The core runs only calls that have been checked.
        return void (this.#tools as Extended.ToolRunner)
          .execute(effect)
          .then((json) => this.inputJson(json))
          .catch(this.#fail);
      default:
        this.#answer(effect)
          .then((input) => this.input(input))
          .catch(this.#fail);
    }
  }

  /** The core chooses the request's dialect, whose code may have yet to be downloaded. */
  async #prepare(effect: Extract<Effect, { effect: "prepare" }>): Promise<void> {
    const prepared = await this.#requests.prepare(effect, this.instance);
    await this.#offerTools();
    if (effect.readsResults) await this.instance.load("compaction");
    if (this.agent.goals) this.input(await this.#readGoal());
    else if (this.activeRun.request.goal?.())
      this.notify("The agent has no `goals`, so none is pursued.");
    const text = JSON.stringify(prepared);
    this.history.count(text);
    const dialect = this.#call((core) => core.hold(text));
    const loading = dialect && this.instance.load(JSON.parse(dialect) as Dialect);
    if (loading) await loading;
    const keepsWritten = this.#keepsWritten();
    this.#perform(this.#call((core) => core.handleHeld(keepsWritten)));
  }

  /** It only saves time, so no request waits for its code, or fails for want of it. */
  #keepsWritten(): boolean {
    const { history, instance } = this;
    if (!history.isLong || (!history.key && this.step === 1)) return false;
    const keeper = keepers.get(instance);
    if (keeper) keeper.equip(history);
    else loadKeeper(instance).catch(() => {});
    return !!keeper;
  }

  /** The request waits for the tools' code only if a tool is to hear of its input as it streams. */
  async #offerTools(): Promise<void> {
    const tools = await this.#requests.tools();
    if ([...tools.values()].some((tool) => tool.onInputStart || tool.onInputDelta)) {
      await this.#extend();
    } else if (tools.size > 0) {
      // If this fails, the first call tries again.
      this.#extend().catch(() => {});
    }
    this.#tools?.inputs.offer(tools);
    if (this.#tools?.inputs.isListening) this.relisten();
  }

  async #readGoal(): Promise<Input> {
    const { Goals } = await loadGoals();
    this.#goals ??= new Goals(this, this.#requests, drive);
    return this.#goals.read();
  }

  /** Every input that the `extended` part reads comes from what this returns. */
  async #extend(): Promise<typeof Extended & { tools: Extended.ToolRunner }> {
    const [extended] = await Promise.all([loadExtended(), this.instance.load("extended")]);
    this.#tools ??= new extended.ToolRunner(this, this.#requests, loadSchemas, this.instance);
    return { ...extended, tools: this.#tools };
  }

  async #answer(effect: Effect): Promise<Input> {
    const { output } = this;
    switch (effect.effect) {
      case "checkTool": {
        const { tools } = await this.#extend();
        this.activeRun.signal.throwIfAborted();
        return { toolChecked: await tools.check(effect) };
      }
      case "readGoal":
        return this.#readGoal();
      case "checkInput":
        return (await this.#extend()).checkInput(this);
      case "checkOutput": {
        const { checkOutput } = await this.#extend();
        return { outputChecked: await checkOutput(effect.text, effect.kind, this) };
      }
      case "validate": {
        const { validateOutput } = await this.#extend();
        const { input, value } = await validateOutput(effect.value, output, await loadSchemas());
        this.#validated = value;
        return input;
      }
      case "askFinalize":
        return (await this.#extend()).askFinalize(effect.text, output, this.#requests.sent);
      case "afterStep":
        if (effect.hasCalls) await this.#extend();
        await this.hook("afterStep", { result: effect.result, model: this.#requests.model?.model });
    }
    return "proceed";
  }

  readonly #fail = (error: unknown): void =>
    this.input({ fail: toFailure(error, "invalid_options") });

  readonly #reserve = (id: string): void => this.input({ reserve: id });

  #settle(): void {
    clearTimeout(this.#timer);
    const settling = this.meter.settle();
    if (settling) void settling.then(() => this.input("settled"));
    else this.input("settled");
  }

  #release(): void {
    this.#hasEnded = true;
    clearTimeout(this.#timer);
    this.#requests.exchange?.close();
    this.lineage.runs.delete(this.#reserve);
    const callIds = callIdsIn(this.activeRun.display.read().messages);
    const keeper = keepers.get(this.instance);
    this.#call((core) => keeper?.put(this.history, core, callIds, this.#knownCalls));
    this.#pump?.free();
  }
}
