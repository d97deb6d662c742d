import {
  type Attributes,
  type Context,
  type Span,
  SpanKind,
  SpanStatusCode,
  trace,
  type Tracer,
} from "@opentelemetry/api";
import type { Failure, Usage } from "../../generated/types.js";
import type { Result } from "../shim/result.js";
import type { AgentEvent } from "../shim/run/types.js";
import { contentOf } from "./content.js";
import { spelled } from "./finish-reason.js";

export interface TraceOptions {
  /** Default: the global provider's. */
  tracer?: Tracer;
  /** `gen_ai.agent.name`. A sub-agent is named after its tool. */
  agentName?: string;
  /** `gen_ai.provider.name`, such as `anthropic`. Behind a gateway, only the app knows it. */
  provider?: string;
  /** `gen_ai.conversation.id`. Default: the id of the chat's or the handler's thread. */
  conversationId?: string;
  /** Also record messages, tools' input and output, and errors' messages. Default `false`. */
  captureContent?: boolean;
}

type EventOf<Type> = Extract<AgentEvent, { type: Type }>;

/** The spans of one run. */
export class RunSpans {
  readonly #run: Span;
  readonly #context: Context;
  #step: { span: Span; start: number; hasOutput?: boolean } | undefined;
  /** A step that failed. The event that says why comes after its end. */
  #failed: { span: Span; end: number } | undefined;
  #failure: Failure | undefined;
  readonly #tools = new Map<string, { span: Span; name: string; child?: RunSpans }>();

  constructor(
    private readonly options: TraceOptions & { tracer: Tracer },
    parent: Context,
  ) {
    const { agentName, provider } = options;
    const attributes = { "gen_ai.agent.name": agentName, "gen_ai.provider.name": provider };
    this.#run = this.#start("invoke_agent", agentName, attributes, parent);
    this.#context = trace.setSpan(parent, this.#run);
  }

  add(event: AgentEvent): void {
    switch (event.type) {
      case "step.start":
        return this.#startStep();
      case "text.delta":
      case "reasoning.delta":
      case "tool.input.start":
        return this.#noteOutput();
      case "provider.retry":
      case "provider.fallback":
        (this.#step?.span ?? this.#run).addEvent(event.type, { "error.type": event.error.code });
        return;
      case "usage":
        (this.#step?.span ?? this.#run).addEvent(event.type, tokens(event.usage));
        return;
      case "step.done":
        return this.#endStep(event);
      case "tool.start":
        return this.#startTool(event);
      case "tool.done":
      case "tool.error":
        return this.#endTool(event);
      case "subagent.event":
        return this.#addToChild(event);
      case "error":
        this.#failure = event.error;
        return;
      case "run.done":
        return this.#end(event.result);
    }
  }

  #start(
    operation: string,
    subject: string | undefined,
    attributes: Attributes,
    parent = this.#context,
  ): Span {
    const kind = operation === "chat" ? SpanKind.CLIENT : SpanKind.INTERNAL;
    const common = {
      "gen_ai.operation.name": operation,
      "gen_ai.conversation.id": this.options.conversationId,
    };
    return this.options.tracer.startSpan(
      subject ? `${operation} ${subject}` : operation,
      { kind, attributes: { ...common, ...attributes } },
      parent,
    );
  }

  #startStep(): void {
    this.#endFailedStep();
    const span = this.#start("chat", undefined, { "gen_ai.provider.name": this.options.provider });
    this.#step = { span, start: performance.now() };
  }

  #noteOutput(): void {
    const step = this.#step;
    if (!step || step.hasOutput) return;
    step.hasOutput = true;
    const seconds = (performance.now() - step.start) / 1000;
    step.span.setAttribute("gen_ai.response.time_to_first_chunk", seconds);
  }

  #endStep({ model, finishReason, usage }: EventOf<"step.done">): void {
    const span = this.#step?.span;
    if (!span) return;
    this.#step = undefined;
    // With modes and fallbacks, the model is known only now.
    if (model) span.updateName(`chat ${model}`).setAttribute("gen_ai.request.model", model);
    span.setAttributes({
      "gen_ai.response.finish_reasons": [spelled(finishReason)],
      ...tokens(usage),
    });
    if (finishReason === "error") this.#failed = { span, end: performance.now() };
    else span.end();
  }

  #endFailedStep(): void {
    if (!this.#failed) return;
    this.#fail(this.#failed.span, this.#failure?.code ?? "_OTHER", this.#failure?.message);
    this.#failed.span.end(this.#failed.end);
    this.#failed = undefined;
  }

  #startTool({ toolCallId, toolName, input }: EventOf<"tool.start">): void {
    if (this.#tools.has(toolCallId)) return;
    const span = this.#start("execute_tool", toolName, {
      "gen_ai.tool.name": toolName,
      "gen_ai.tool.call.id": toolCallId,
      "gen_ai.tool.type": "function",
      "gen_ai.tool.call.arguments": this.#content(input),
    });
    this.#tools.set(toolCallId, { span, name: toolName });
  }

  #endTool(event: EventOf<"tool.done" | "tool.error">): void {
    const span = this.#tools.get(event.toolCallId)?.span;
    if (!span) return;
    this.#tools.delete(event.toolCallId);
    if (event.type === "tool.done")
      span.setAttributes({ "gen_ai.tool.call.result": this.#content(event.output) });
    else this.#fail(span, event.interrupted ? "interrupted" : "tool_error", event.errorText);
    span.end();
  }

  #addToChild({ toolCallId, event }: EventOf<"subagent.event">): void {
    const tool = this.#tools.get(toolCallId);
    if (tool && event.type === "run.start") {
      const options = { ...this.options, agentName: tool.name };
      tool.child = new RunSpans(options, trace.setSpan(this.#context, tool.span));
    }
    tool?.child?.add(event);
  }

  #end(result: Result): void {
    this.#endFailedStep();
    // A pause, or a backend that was left, leaves these open.
    this.#step?.span.end();
    for (const { span } of this.#tools.values()) span.end();
    this.#run.setAttributes({
      "millrace.run.status": result.status,
      "gen_ai.response.finish_reasons": [spelled(result.finishReason)],
      ...tokens(result.usage),
      ...(this.options.captureContent && contentOf(result)),
    });
    if (result.status === "error")
      this.#fail(this.#run, this.#failure?.code ?? "_OTHER", this.#failure?.message);
    this.#run.end();
  }

  #content(value: unknown): string | undefined {
    return this.options.captureContent ? JSON.stringify(value) : undefined;
  }

  /** An error's message often quotes the conversation, so it counts as content. */
  #fail(span: Span, type: string, message: string | undefined): void {
    span.setAttribute("error.type", type);
    span.setStatus({ code: SpanStatusCode.ERROR, ...(this.options.captureContent && { message }) });
  }
}

function tokens(usage: Usage): Attributes {
  return {
    "gen_ai.usage.input_tokens": usage.inputTokens,
    "gen_ai.usage.output_tokens": usage.outputTokens,
    "gen_ai.usage.cache_read.input_tokens": usage.cacheReadTokens,
    "gen_ai.usage.cache_creation.input_tokens": usage.cacheWriteTokens,
    "gen_ai.usage.reasoning.output_tokens": usage.reasoningTokens,
    "millrace.usage.cost": usage.cost,
  };
}
