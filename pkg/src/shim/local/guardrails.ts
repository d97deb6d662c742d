import type { Input, Ruling, TextKind, Verdict } from "../../../generated/types.js";
import type { Guardrail, GuardrailContext } from "../agent/checks.js";
import type { OutputGuard } from "../agent/tool.js";
import { report } from "../error.js";
import { type Message, type MessagePart, notesOf, textOf } from "../message.js";
import type { RunContext } from "./context.js";
import { loadFiles } from "./load-files.js";
import { hookContextOf } from "./reply-writer.js";

/** Runs the checks in order, each on what the one before left. The last rewrite has the value. */
export async function applyGuardrails<Subject, Value>(
  guardrails: readonly Guardrail<Subject, Value>[] = [],
  value: Value,
  toSubject: (value: Value) => Subject,
  run: RunContext,
  source?: GuardrailContext["source"],
): Promise<Verdict> {
  const rewrites: Ruling[] = [];
  for (const guardrail of guardrails) {
    const { name } = guardrail;
    const blocked = (reason?: string): Verdict => ({ rewrites: [], blocks: [{ name, reason }] });
    try {
      const answer = await guardrail.check(toSubject(value), {
        ...hookContextOf(run),
        ...(source && { source }),
      });
      if (answer === false) return blocked();
      if (answer === undefined || answer === null || answer === true) continue;
      if ("rewrite" in answer) {
        if (answer.rewrite !== value || typeof value === "object") rewrites.push({ name });
        value = answer.rewrite;
      } else if (answer.block !== false) {
        // An answer of any other shape blocks too: a guardrail must not fail open.
        return blocked(typeof answer.block === "string" ? answer.block : undefined);
      }
    } catch (error) {
      report(error);
      return blocked("The check failed.");
    }
  }
  const last = rewrites.at(-1);
  if (last) last.value = value ?? "";
  return { rewrites, blocks: [] };
}

export function checkOutput(
  text: string,
  kind: TextKind | "subagent",
  run: RunContext,
): Promise<Verdict> {
  const guardrails = run.outputRules?.guardrails as Guardrail[];
  const source = kind === "text" ? (run.activeRun.request.purpose ?? "reply") : kind;
  return applyGuardrails(guardrails, text, (current) => current, run, source);
}

export function outputGuardOf(run: RunContext): OutputGuard | undefined {
  const rules = run.outputRules;
  const check: OutputGuard["check"] = async (text, source) => {
    const { blocks, rewrites } = await checkOutput(text, source, run);
    return blocks.length > 0 ? undefined : String(rewrites.at(-1)?.value ?? text);
  };
  return rules && { rules, check };
}

/** Checks all that the model would read as the user's words. A rewrite's value is the new parts. */
export async function checkUserParts(parts: MessagePart[], run: RunContext): Promise<Verdict> {
  const check = (text: string): Promise<Verdict> =>
    applyGuardrails(run.agent.guardrails?.input, text, (current) => current, run);
  const typed = await check(textOf({ parts }));
  if (typed.blocks.length > 0) return typed;
  const last = typed.rewrites.at(-1);
  const text = { type: "text", text: String(last?.value) } as const;
  const current = last ? [...parts.filter((part) => part.type !== "text"), text] : parts;

  return checkEach(current, typed.rewrites, async (part) => {
    await run.activeRun.request.pace?.();
    if (part.type !== "file") return undefined;
    const content = await (await loadFiles()).textIn(part, run.activeRun.request.pace);
    if (content === undefined) return undefined;
    const toPart = (value: unknown): object => ({
      url: `data:text/plain,${encodeURIComponent(String(value).replace(/\p{Surrogate}/gu, "\uFFFD"))}`,
    });
    return [await check(content), toPart];
  });
}

/** Gives a steer's parts as the input guardrails leave them, or nothing if one of them blocks it. */
export async function checkSteer(
  parts: MessagePart[],
  run: RunContext,
): Promise<MessagePart[] | undefined> {
  const { blocks, rewrites } = await checkUserParts(parts, run);
  if (!blocks[0]) return (rewrites.at(-1)?.value as MessagePart[] | undefined) ?? parts;
  run.input({ steerBlocked: blocks[0] });
  return undefined;
}

/** Checks the user messages that the model has yet to answer, or all that a client has posted. */
export async function checkInput(run: RunContext): Promise<Input> {
  const { messages } = run.activeRun.display.read();
  const { surface, isHistoryChecked } = run.activeRun.request;
  const isTrusted = surface !== "handler" || isHistoryChecked;
  const start = isTrusted ? messages.findLastIndex(isAnswer) + 1 : 0;

  const all: Verdict = { rewrites: [], blocks: [] };
  for (const { id: messageId, role, parts } of messages.slice(start)) {
    if (role === "system" || (role === "assistant" && isTrusted)) continue;
    await run.activeRun.request.pace?.();
    const verdict = await (role === "user" ? checkUserParts(parts, run) : checkSteers(parts, run));
    all.rewrites.push(...verdict.rewrites.map((ruling) => ({ ...ruling, messageId })));
    all.blocks.push(...verdict.blocks.map((ruling) => ({ ...ruling, messageId })));
  }
  const isLastBlocked = all.blocks.some(({ messageId }) => messageId === messages.at(-1)?.id);
  return { inputChecked: { verdict: all, isLastBlocked } };
}

/** Whether the model wrote in this message, which shows that what came before had passed. */
function isAnswer(message: Message): boolean {
  const { role, parts } = message;
  if (notesOf(message).appended) return false;
  return role === "assistant" && parts.some(({ type }) => !/^(data-|steering-message)/.test(type));
}

/** A client could put any text of its own into an assistant message as a steer. */
function checkSteers(parts: MessagePart[], run: RunContext): Promise<Verdict> {
  return checkEach(parts, [], async (part) => {
    if (part.type !== "steering-message") return undefined;
    return [await checkUserParts(part.parts, run), (value) => ({ parts: value })];
  });
}

/** `check` gives a part's verdict, and the fields that its rewrite would change. */
async function checkEach(
  parts: MessagePart[],
  earlier: Ruling[],
  check: (part: MessagePart) => Promise<[Verdict, (value: unknown) => object] | undefined>,
): Promise<Verdict> {
  const names = earlier.map(({ name }) => name);
  const checked: MessagePart[] = [];
  for (const part of parts) {
    const [verdict, toFields] = (await check(part)) ?? [];
    if (verdict?.blocks.length) return verdict;
    const last = verdict?.rewrites.at(-1);
    checked.push(last ? { ...part, ...toFields?.(last.value) } : part);
    if (last) names.push(last.name);
  }
  const rewrites: Ruling[] = names.map((name) => ({ name }));
  const last = rewrites.at(-1);
  if (last) last.value = checked;
  return { rewrites, blocks: [] };
}
