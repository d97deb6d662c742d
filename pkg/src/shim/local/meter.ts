// Prices each request that the core has counted, and tells the app of it.

import type { Usage } from "../../../generated/types.js";
import type { AgentOptions } from "../agent/options.js";
import { report } from "../error.js";
import { randomId } from "../random.js";
import { addUsage } from "../run/derive.js";
import type { ActiveRun } from "../run/active-run.js";
import type {
  HelperMeter,
  Ledger,
  MeteredRequest,
  OpenOptions,
  UsageRecord,
} from "../run/usage.js";

/** A run's helpers find their lead's meter here. */
const meters = new WeakMap<ActiveRun, Meter>();

export class Meter implements HelperMeter {
  /** The budget of this run, or of one that it works for, is spent. */
  isOverBudget: boolean;
  /** Whether anyone wants to hear of requests. */
  readonly isOn: boolean;
  /** By the lead and all its helpers, under earlier processes too. */
  readonly spent: Usage;
  readonly #lead: Meter | undefined;
  readonly #price: AgentOptions["price"];
  readonly #listeners: Set<NonNullable<AgentOptions["onUsage"]>>;
  readonly #ledger: Ledger | undefined;
  readonly #whose: Pick<UsageRecord, "runId" | "userId" | "threadId">;
  /** Records that the app has yet to take, shared by a lead and all its helpers. */
  readonly #deliveries: Set<Promise<unknown>>;
  readonly #helpers = new Map<ActiveRun, Promise<unknown> | undefined>();

  constructor(
    private readonly activeRun: ActiveRun,
    { price, onUsage, maxCost }: AgentOptions,
    private readonly onOverBudget: () => void,
  ) {
    const { parent, ledger, threadId = activeRun.display.read().threadId } = activeRun.request;
    const lead = parent && meters.get(parent);
    meters.set(activeRun, this);
    this.#lead = lead;
    this.isOverBudget = !!lead?.isOverBudget;
    this.#price = price ?? (lead && lead.#price);
    this.#listeners = new Set(lead && lead.#listeners);
    if (onUsage) this.#listeners.add(onUsage);
    this.#ledger = lead ? lead.#ledger : ledger;
    this.#deliveries = lead ? lead.#deliveries : new Set();
    this.#whose = lead
      ? lead.#whose
      : { runId: activeRun.runId, userId: ledger?.userId, threadId: threadId || undefined };
    this.isOn = !!(lead?.isOn || price || onUsage || this.#ledger) || maxCost !== undefined;
    this.spent = lead ? lead.spent : { ...activeRun.request.earlierUsage };
  }

  /** Like `onUsage`, for this run and the helpers that it starts from now on. */
  listen(listener: () => unknown): void {
    this.#listeners.add(listener);
  }

  open(
    firstModel: string,
    soFar: () => Usage,
    { purpose = this.activeRun.request.purpose ?? "step", isPriced = false }: OpenOptions = {},
  ): MeteredRequest {
    const id = randomId();
    const recordOf = (usage: Usage, model: string): UsageRecord => {
      const priced = isPriced && usage.cost !== undefined ? usage : this.#priced(model, usage);
      return { id, ...this.#whose, model, purpose, usage: priced };
    };
    const entry = this.#ledger?.open({
      soFar: () => recordOf(soFar(), firstModel),
      outputTokens: () => soFar().outputTokens ?? 0,
    });
    return {
      noted: entry?.noted,
      close: (usage, model = firstModel) => {
        const record = usage && recordOf(usage, model);
        if (entry) this.#deliver(() => entry.close(record && copyOf(record)));
        if (!record) return undefined;
        addUsage(this.spent, record.usage);
        for (const listener of this.#listeners) {
          this.#deliver(() => listener(copyOf(record)));
        }
        return record.usage;
      },
    };
  }

  addHelper(helper: ActiveRun, reported?: Promise<unknown>): void {
    this.#helpers.set(helper, reported);
    void (reported ?? helper.done).then(() => this.#helpers.delete(helper));
  }

  /** Has every helper stop before its next request. */
  markOverBudget(): void {
    this.isOverBudget = true;
    for (const helper of this.#helpers.keys()) meters.get(helper)?.onOverBudget();
  }

  /** A promise while the app has yet to take a record. */
  delivered(): Promise<unknown> | undefined {
    return this.#deliveries.size > 0 ? Promise.all(this.#deliveries) : undefined;
  }

  /**
   * Ends the helpers, and gives a promise while the run's end must wait. Only a lead waits for
   * the app, so that a stopped helper reports its end before its lead has ended.
   */
  settle(): Promise<unknown> | undefined {
    const waits: Promise<unknown>[] = [];
    for (const [helper, reported] of this.#helpers) {
      helper.abort();
      if (reported || !helper.result) waits.push(reported ?? helper.done);
    }
    const delivered = (): Promise<unknown> | undefined =>
      this.#lead ? undefined : this.delivered();
    return waits.length > 0 ? Promise.all(waits).then(delivered) : delivered();
  }

  #priced(model: string, usage: Usage): Usage {
    const { cost: reported, ...tokens } = usage;
    try {
      const cost = this.#price?.(model, { ...usage }) ?? reported;
      if (cost === undefined) return tokens;
      if (Number.isFinite(cost) && cost >= 0) return { ...tokens, cost };
      throw new TypeError(`\`price\` must give a number from 0, or nothing. It gave ${cost}.`);
    } catch (error) {
      report(error);
      return tokens;
    }
  }

  #deliver(hand: () => unknown): void {
    const delivery: Promise<unknown> = new Promise((resolve) => resolve(hand()))
      .catch(report)
      .then(() => this.#deliveries.delete(delivery));
    this.#deliveries.add(delivery);
  }
}

/** Each listener gets its own, which it may change. */
function copyOf(record: UsageRecord): UsageRecord {
  return { ...record, usage: { ...record.usage } };
}
