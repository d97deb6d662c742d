// The types of the app's code that runs inside the loop: guardrails and hooks.

import type { Step, ToolCall } from "../../../generated/types.js";
import type { AnyMessage, Message } from "../message.js";
import type { Awaitable } from "../run/options.js";
import type { ReplyWriter } from "./tool.js";

export interface HookContext<M extends AnyMessage = Message> extends ReplyWriter<M> {
  runId: string;
  /** Counting from 1; 0 before the first step. */
  step: number;
  messages: Message[];
  signal: AbortSignal;
  /** The run goes on after a pause, a failure or a takeover, and answers no new message. */
  resumed?: boolean;
}

export interface GuardrailContext extends HookContext {
  /** For an output guardrail, what the text is. `subagent` is a sub-agent's reply. */
  source?: "reply" | "reasoning" | "subagent" | "title" | "summary" | "goal";
}

export interface Guardrail<Subject = string, Rewritten = Subject> {
  name: string;
  /** Return nothing or `true` to pass, and `false` or `{block: reason}` to block. Throwing blocks. */
  check(
    subject: Subject,
    context: GuardrailContext,
  ): Awaitable<void | boolean | { block: string | boolean } | { rewrite: Rewritten }>;
}

export interface Guardrails {
  /** Sees the text of each new user message. */
  input?: readonly Guardrail[];
  /** Sees replies and reasoning, those of sub-agents too, and titles and summaries. */
  output?: readonly Guardrail[];
  /** Sees each call before it runs. A rewrite replaces its input. */
  tool?: readonly Guardrail<ToolCall, unknown>[];
  /** `false` shows a step's deltas before the output guardrails have passed its text. */
  hold?: boolean;
}

/** A hook that throws fails the run. */
export interface Hooks {
  beforeStep?(context: HookContext): unknown;
  /** After the model's reply, before its tools run. `model` wrote it, and may be a fallback. */
  afterStep?(context: HookContext & { result: Step; model: string }): unknown;
  beforeTool?(context: HookContext & ToolCall): unknown;
  afterTool?(context: HookContext & ToolCall & { output?: unknown; errorText?: string }): unknown;
  /** Changes what the model is sent, never what is stored. It is given a copy. */
  transformMessages?(messages: Message[], context: HookContext): Awaitable<Message[] | void>;
}
