import type { Ruling, Verdict } from "../../generated/types.js";
import type { Guardrail } from "../agent/checks.js";
import { report } from "../error.js";
import { type Message, type MessagePart, textOf } from "../message.js";
import type { RunContext } from "./context.js";

/** Runs the checks in order, each on what the one before left. The last rewrite has the value. */
export async function applyGuardrails<Subject, Value>(
  guardrails: readonly Guardrail<Subject, Value>[] = [],
  value: Value,
  toSubject: (value: Value) => Subject,
  run: RunContext,
): Promise<Verdict> {
  const rewrites: Ruling[] = [];
  for (const guardrail of guardrails) {
    const { name } = guardrail;
    const blocked = (reason?: string): Verdict => ({ rewrites: [], block: { name, reason } });
    try {
      const answer = await guardrail.check(toSubject(value), run.hookContext());
      if (answer === false) return blocked();
      if (answer === undefined || answer === null || answer === true) continue;
      if ("rewrite" in answer) {
        value = answer.rewrite;
        rewrites.push({ name });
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
  return { rewrites };
}

export function checkText(
  guardrails: readonly Guardrail[] | undefined,
  text: string,
  run: RunContext,
): Promise<Verdict> {
  return applyGuardrails(guardrails, text, (current) => current, run);
}

/** Like `checkText`, but a rewrite's value is the message's new parts. */
export async function checkUserParts(parts: MessagePart[], run: RunContext): Promise<Verdict> {
  const verdict = await checkText(run.agent.guardrails?.input, textOf({ parts }), run);
  const last = verdict.rewrites.at(-1);
  if (last) {
    const text = String(last.value);
    last.value = [...parts.filter((part) => part.type !== "text"), { type: "text", text }];
  }
  return verdict;
}

/** Checks the user messages that the model has yet to answer, or all of them for a handler. */
export async function checkInput(run: RunContext): Promise<Verdict> {
  const { messages } = run.turn.display.read();
  let start = messages.length;
  while (start > 0 && messages[start - 1]?.role !== "assistant") start--;
  const isTrusted = run.turn.request.surface !== "handler";

  const rewrites: Ruling[] = [];
  for (const message of messages.slice(isTrusted ? start : 0)) {
    if (message.role === "system") continue;
    const check =
      message.role === "user" ? checkUserParts(message.parts, run) : checkSteers(message, run);
    const verdict = await check;
    const messageId = message.id;
    rewrites.push(...verdict.rewrites.map((rewrite) => ({ ...rewrite, messageId })));
    if (verdict.block) return { rewrites, block: { ...verdict.block, messageId } };
  }
  return { rewrites };
}

/** A client could put any text of its own into an assistant message as a steer. */
async function checkSteers(message: Message, run: RunContext): Promise<Verdict> {
  const parts: MessagePart[] = [];
  let rewrite: Ruling | undefined;
  for (const part of message.parts) {
    const verdict =
      part.type === "steering-message" ? await checkUserParts(part.parts, run) : undefined;
    if (verdict?.block) return verdict;
    const last = verdict?.rewrites.at(-1);
    parts.push(last ? ({ ...part, parts: last.value } as MessagePart) : part);
    rewrite = last ?? rewrite;
  }
  return { rewrites: rewrite ? [{ name: rewrite.name, value: parts }] : [] };
}
