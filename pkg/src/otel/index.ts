import { context, trace } from "@opentelemetry/api";
import type { AgentEvent } from "../shim/run/types.js";
import { RunSpans, type TraceOptions } from "./run-spans.js";

export type { TraceOptions };

/**
 * A listener that makes spans for runs, model calls and tools, by the GenAI conventions.
 *
 * @example
 * createAgent({ model, baseURL, onEvent: traceRuns({ provider: "anthropic" }) });
 */
export function traceRuns(options: TraceOptions = {}): (event: AgentEvent) => void {
  const runs = new Map<string | undefined, RunSpans>();
  return (event) => {
    if (event.type === "run.start") {
      const tracer = options.tracer ?? trace.getTracer("millrace");
      const { conversationId = event.threadId } = options;
      runs.set(event.runId, new RunSpans({ ...options, tracer, conversationId }, context.active()));
    }
    runs.get(event.runId)?.add(event);
    if (event.type === "run.done") runs.delete(event.runId);
  };
}
