// Calls a tool's `execute` with its context, and makes an outcome of whatever it does.

import type { Pending, Report, ToolOutcome } from "../../../generated/types.js";
import {
  type CallContext,
  INTERNALS,
  internalsOf,
  RESUMABLE,
  type Tool,
  type ToolContext,
  type ToolInternals,
} from "../agent/tool.js";
import { messageOf, ToolError } from "../error.js";
import { LONGEST_TIMER_MS } from "../http/deadline.js";
import type { ToolPart } from "../message.js";
import { callIn } from "../run/call-notes.js";
import { approvedBy } from "./approvers.js";
import type { RunContext } from "./context.js";
import { copyAsJson } from "./copy-json.js";
import { outputGuardOf } from "./guardrails.js";
import { modelOutputOf } from "./model-output.js";
import { replyWriterOf } from "./reply-writer.js";
import type { CheckedCall } from "./tool-checks.js";
import { callContext } from "./tool-input.js";

/** What can come of running a tool. */
export type Invoked = Exclude<ToolOutcome, { begun: unknown }>;

/** For `afterTool`, the output of each result that holds only the page's share of it. */
const wholeOutputs = new WeakMap<object, unknown>();

/** Aborting `controller` ends the call at once, with an unknown outcome. So does its timeout. */
export async function invoke(
  run: RunContext,
  checked: CheckedCall,
  idempotencyKey: string,
  controller: AbortController,
): Promise<Invoked> {
  const { call, tool, value, later, shownInput } = checked;
  const { toolCallId } = call;
  if (later && !("output" in later))
    return "errorText" in later ? { error: later.errorText } : later;
  const { timeoutMs = Infinity } = tool;
  const deferred = timeoutMs > 0 && timeoutMs < Infinity ? { until: Date.now() + timeoutMs } : {};
  let isDeferred = false;
  if (!later && !tool.idempotent && !(RESUMABLE in tool)) run.lineage.onExecute?.(call);

  let imposed: Invoked | undefined;
  const report = (report: Report): void => run.input({ toolReported: { toolCallId, report } });
  const forExecute: Omit<ToolContext, keyof CallContext> & { [INTERNALS]: ToolInternals } = {
    idempotencyKey,
    approvedBy: approvedBy(run, callIn(run.activeRun, toolCallId) as ToolPart),
    defer() {
      isDeferred = true;
      return undefined as never;
    },
    ...replyWriterOf(run),
    shell: (text, stream) => {
      report({ shell: { stream: stream === "stderr" ? stream : "stdout", text: String(text) } });
    },
    [INTERNALS]: {
      activeRun: run.activeRun,
      lineage: run.lineage,
      meter: run.meter,
      guard: outputGuardOf(run),
      report,
      pause: (paused) => (imposed = { paused }),
      interrupt: (interrupted) => (imposed = { interrupted }),
      timeoutMs: tool.timeoutMs,
    },
  };
  // Spreading the call's context would read its `messages`.
  const context = Object.assign(
    callContext(run.activeRun, toolCallId, controller.signal),
    forExecute,
  );

  let timer: ReturnType<typeof setTimeout> | undefined;
  const interruption = new Promise<Invoked>((resolve) => {
    const interrupted = `The tool timed out after ${tool.timeoutMs} ms. Its outcome is unknown: it may have taken effect.`;
    controller.signal.addEventListener("abort", () => resolve({ interrupted }));
    if (!tool.timeoutMs || tool.timeoutMs > LONGEST_TIMER_MS) return;
    const reason = new DOMException("The tool timed out.", "TimeoutError");
    timer = setTimeout(() => controller.abort(reason), tool.timeoutMs);
  });
  const isServed = run.activeRun.request.surface === "handler";
  const toPage = isServed ? tool.toPageOutput?.bind(tool) : undefined;
  const execute = (): unknown => (later ? later.output : tool.execute?.(value, context));
  const waiting: Pending = {
    kind: "question",
    id: toolCallId,
    ...call,
    input: shownInput,
    deferred,
  };
  const pause = (): Invoked | undefined => (isDeferred ? { paused: [waiting] } : undefined);
  const running = outcomeOf(tool, { input: value, execute, pause }, context, report, toPage);
  const outcome = await Promise.race([interruption, running]);
  clearTimeout(timer);
  return imposed ?? outcome;
}

async function outcomeOf(
  tool: Tool,
  {
    input,
    execute,
    pause,
  }: { input: unknown; execute(this: void): unknown; pause(this: void): Invoked | undefined },
  context: ToolContext,
  report: (report: Report) => void,
  toPage: Tool["toPageOutput"],
): Promise<Invoked> {
  try {
    let returned: unknown = await execute();
    if (Symbol.asyncIterator in Object(returned)) {
      const onProgress = async (value: unknown): Promise<void> =>
        report({ update: copyOutput(toPage ? await toPage(value) : value) });
      returned = await drain(returned as AsyncIterable<unknown>, context.signal, onProgress);
    }
    const paused = pause();
    if (paused) return paused;
    const output = copyOutput(returned);
    const call = { toolCallId: context.toolCallId, input, output: returned };
    const modelOutput = tool.toModelOutput && (await modelOutputOf(tool, call, copyOutput));
    if (!toPage) return { done: { output, modelOutput } };
    // The messages get the page's share. The model's is marked, for the handler to keep back.
    const text = typeof output === "string" ? output : JSON.stringify(output);
    const done = {
      output: copyOutput(await toPage(returned)),
      modelOutput: { ...(modelOutput ?? { text }), isPrivate: true },
    };
    wholeOutputs.set(done, output);
    return { done };
  } catch (error) {
    if (error instanceof ToolError) internalsOf(context).lineage.publicErrors?.add(error.message);
    return { error: messageOf(error) };
  }
}

/** Reports each value as progress, and returns the output. */
async function drain(
  values: AsyncIterable<unknown>,
  signal: AbortSignal,
  onProgress: (value: unknown) => Promise<void>,
): Promise<unknown> {
  const iterator = values[Symbol.asyncIterator]();
  for (let last: unknown; ;) {
    const step: IteratorResult<unknown, unknown> = await iterator.next();
    if (step.done) return step.value === undefined ? last : step.value;
    try {
      signal.throwIfAborted();
      last = step.value;
      await onProgress(last);
    } catch (error) {
      await iterator.return?.();
      throw error;
    }
  }
}

function copyOutput(output: unknown): unknown {
  try {
    return copyAsJson(output);
  } catch (cause) {
    throw new Error(`The tool returned something that is not JSON: ${messageOf(cause)}`, { cause });
  }
}

/** As `afterTool` is given it. */
export function resultOf(outcome: Exclude<Invoked, { paused: unknown }>): object {
  if ("done" in outcome) return { output: wholeOutputs.get(outcome.done) ?? outcome.done.output };
  return { errorText: "error" in outcome ? outcome.error : outcome.interrupted };
}
