// Tells the core which goal is set, and asks the judging model for it. The core decides the rest.

import type { Effect, Input } from "../../../generated/types.js";
import { check } from "../error.js";
import { type Message, type MessagePart, notesOf, textOf } from "../message.js";
import type { GoalChoice } from "../run/port.js";
import { checkCount, checkModel } from "../run/validate.js";
import { askForRun, type LocalDrive } from "./ask.js";
import { bounded } from "./bounded.js";
import type { RunContext } from "./context.js";
import { checkUserParts } from "./guardrails.js";
import { Payloads } from "./payloads.js";
import type { Requests } from "./requests.js";

const DEFAULT_MAX_RUNS = 10;

export class Goals {
  readonly #model;
  readonly #maxRuns: number;
  /** The goal as the core was last given it, so that guardrails see each goal once in a run. */
  #given: { id: string | undefined; goal: object | null } | undefined;
  /** What the judge may read of the round that has just ended. */
  #messages: Message[] = [];

  constructor(
    private readonly run: RunContext,
    private readonly requests: Requests,
    private readonly drive: LocalDrive,
  ) {
    const { goals } = run.agent;
    const { model, maxRuns = DEFAULT_MAX_RUNS } = typeof goals === "object" ? goals : {};
    checkCount(maxRuns, "goals.maxRuns", 1);
    if (model) checkModel(model, "goals.");
    check(!run.output || !run.activeRun.request.goal?.(), "output", "left out while a goal is set");
    this.#model = model;
    this.#maxRuns = bounded(maxRuns);
  }

  /** The core's input for the goal that is set now. */
  async read(): Promise<Input> {
    const chosen = this.run.activeRun.request.goal?.();
    if (!this.#given || this.#given.id !== chosen?.id) {
      this.#given = { id: chosen?.id, goal: chosen ? await this.#admit(chosen) : null };
    }
    return { goal: this.#given.goal };
  }

  async carryOut(effect: Extract<Effect, { effect: "readBack" | "judge" }>): Promise<void> {
    if (effect.effect === "judge") return this.#judge(effect);
    const { run } = this;
    const { skipped } = effect;
    if (skipped === 0) {
      await run.activeRun.request.checkpoint?.();
      this.#messages = await this.requests.transformedMessages();
    }
    await run.activeRun.request.pace?.();
    const index = this.#messages.length - 1 - skipped;
    const message = this.#messages[index];
    // The core reads both ends of a text, so only files are kept from it.
    const payloads = new Payloads(undefined, Infinity);
    run.input({
      messages: message ? payloads.withhold([{ ...message, index, keptParts: 0 }]) : [],
    });
  }

  async #judge({ system, text }: Extract<Effect, { effect: "judge" }>): Promise<void> {
    const { run, requests } = this;
    if (run.activeRun.signal.aborted || run.activeRun.result) return;
    const unwatched = run.unwatched();
    const question = { system, text, purpose: "goal" as const, unwatched: () => unwatched };
    const inner = askForRun(run, this.#model, requests.model, this.drive, question);
    const reported = inner.done.then(async ({ status, text, usage }) => {
      // A handler's page must not read a provider's words, which a notice would show it.
      if (inner.failure) run.notify(`The goal's judge failed with \`${inner.failure.code}\`.`);
      if (!run.activeRun.signal.aborted) run.input(await this.read());
      const { failure } = inner;
      run.input({ judged: { text: status === "complete" ? text : "", usage, failure } });
    });
    run.meter.addHelper(inner, reported);
    await reported;
  }

  /** The model reads a goal as the user's words, so it must pass the input guardrails. */
  async #admit({ id, objective }: GoalChoice): Promise<object | null> {
    const { run } = this;
    const parts: MessagePart[] = [{ type: "text", text: objective }];
    const { blocks, rewrites } = await checkUserParts(parts, run);
    if (blocks[0]) {
      run.input({ steerBlocked: blocks[0] });
      return null;
    }
    const passed = (rewrites.at(-1)?.value as MessagePart[] | undefined) ?? parts;
    const judged = run.activeRun.display
      .read()
      .messages.findLast((it) => notesOf(it).goalId === id);
    const earlier = notesOf(judged).goal;
    return { id, objective: textOf({ parts: passed }), maxRuns: this.#maxRuns, earlier };
  }
}
