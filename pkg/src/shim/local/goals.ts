// Tells the core which goal is set, and asks the judging model for it. The core decides the rest.

import type { Effect, Input } from "../../../generated/types.js";
import { check } from "../error.js";
import {
  isToolPart,
  type Message,
  type MessagePart,
  notesOf,
  textOf,
  toolNameOf,
  toolNotesOf,
} from "../message.js";
import { endOfSlice } from "../run/pace.js";
import type { GoalChoice } from "../run/port.js";
import { checkCount, checkModel } from "../run/validate.js";
import { askForRun, type LocalDrive } from "./ask.js";
import type { RunContext } from "./context.js";
import { checkUserParts } from "./guardrails.js";
import type { Requests } from "./requests.js";

const DEFAULT_MAX_RUNS = 10;
/** In characters: what the judge reads of the conversation's end, and of one part of it. */
const MOST_READ = 24_000;
const LONGEST_TEXT = 12_000;
const LONGEST_CALL = 2_000;

export class Goals {
  readonly #model;
  readonly #maxRuns: number;
  /** The goal as the core was last given it, so that guardrails see each goal once in a run. */
  #given: { id: string | undefined; goal: object | null } | undefined;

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
    this.#maxRuns = Math.min(maxRuns, 2 ** 31 - 1);
  }

  /** The core's input for the goal that is set now. */
  async read(): Promise<Input> {
    const chosen = this.run.activeRun.request.goal?.();
    if (!this.#given || this.#given.id !== chosen?.id) {
      this.#given = { id: chosen?.id, goal: chosen ? await this.#admit(chosen) : null };
    }
    return { goal: this.#given.goal };
  }

  async judge({ system, objective }: Extract<Effect, { effect: "judge" }>): Promise<void> {
    const { run, requests } = this;
    await run.activeRun.request.checkpoint?.();
    const transcript = endOf(await requests.transformedMessages());
    if (run.activeRun.signal.aborted || run.activeRun.result) return;
    const text = `<goal>\n${objective}\n</goal>\n\n<conversation>\n${transcript}\n</conversation>`;
    const question = { system, text, purpose: "goal" as const };
    const inner = askForRun(run, this.#model, requests.model, this.drive, question);
    const reported = inner.done.then(async ({ status, text, usage }) => {
      // A handler's page must not read a provider's words, which a notice would show it.
      if (inner.failure) run.notify(`The goal's judge failed with \`${inner.failure.code}\`.`);
      if (!run.activeRun.signal.aborted) run.input(await this.read());
      run.input({ judged: { text: status === "complete" ? text : "", usage } });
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

/** The end of the conversation, as plain text. */
function endOf(messages: readonly Message[]): string {
  const lines: string[] = [];
  let length = 0;
  for (const { role, parts } of messages.toReversed()) {
    if (role === "system") continue;
    for (const part of parts.toReversed()) {
      const line = lineOf(part, role);
      if (!line) continue;
      if ((length += line.length) > MOST_READ) return ["[…]", ...lines.reverse()].join("\n\n");
      lines.push(line);
    }
  }
  return lines.reverse().join("\n\n");
}

function lineOf(part: MessagePart, role: string): string | undefined {
  if (part.type === "text") return `${role}: ${shortened(part.text, LONGEST_TEXT)}`;
  if (part.type === "steering-message") return `user: ${shortened(textOf(part), LONGEST_TEXT)}`;
  if (part.type === "file") return `${role} attached: ${part.filename ?? part.mediaType}`;
  if (!isToolPart(part)) return undefined;
  const result = toolNotesOf(part).modelOutput?.text ?? part.output ?? part.errorText;
  const [input, outcome] = [part.input, result].map((value) =>
    shortened(typeof value === "string" ? value : (JSON.stringify(value) ?? ""), LONGEST_CALL),
  );
  return `tool call: ${toolNameOf(part)} ${input}\n${part.state}: ${outcome}`;
}

function shortened(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, endOfSlice(text, length))}… [cut]` : text;
}
