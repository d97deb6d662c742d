import type { Usage } from "../../../generated/types.js";

/**
 * One request that a provider may charge for.
 *
 * @example
 * const onUsage = ({ id, model, usage }: UsageRecord) => console.log(id, model, usage.cost);
 */
export interface UsageRecord {
  /** Unique to the request. */
  id: string;
  /** Of the lead's run, also for what its sub-agents and summaries ask. */
  runId: string;
  /** Set behind a handler. */
  userId: string | undefined;
  threadId: string | undefined;
  model: string;
  purpose: "step" | "subagent" | "summary" | "title" | "goal";
  usage: Usage;
}

/** How a handler hears of each request of a run or a title, at any depth. */
export interface Ledger {
  userId: string;
  open(request: OpenRequest): LedgerEntry;
}

export interface OpenRequest {
  /** The record as it would be if the request were cut now. */
  soFar(): UsageRecord;
  /** Of that record, without the cost of pricing it. */
  outputTokens(): number;
}

export interface LedgerEntry {
  /** The request waits for this, and is not sent if it rejects. */
  noted?: Promise<void>;
  /** Without a record, the request cost nothing. Never rejects. */
  close(record: UsageRecord | undefined): Promise<void>;
}

/** What a sub-agent's tool has of its lead's meter. */
export interface HelperMeter {
  readonly isOverBudget: boolean;
  open(model: string, soFar: () => Usage, options?: OpenOptions): MeteredRequest;
  /** `reported` settles once the core has had the helper's usage, if that is after its end. */
  addHelper(helper: { done: Promise<unknown> }, reported?: Promise<unknown>): void;
}

export interface OpenOptions {
  purpose?: UsageRecord["purpose"];
  /** A cost in the usage is another agent's own, and stands. */
  isPriced?: boolean;
}

/** A request, from just before it is sent. */
export interface MeteredRequest {
  /** The request must wait for this. */
  noted: Promise<void> | undefined;
  /** Without usage, the request cost nothing. Gives the usage with its cost. */
  close(usage?: Usage, model?: string): Usage | undefined;
}
