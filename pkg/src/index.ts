export { createAgent } from "./shim/agent/create.js";
export { tool } from "./shim/agent/tool.js";
export { createChat } from "./conversation/chat/create.js";
export { MillraceError, ToolError } from "./shim/error.js";
export { configureWasm } from "./shim/wasm/configure.js";

export type { ErrorCode, FinishReason, Pending, Step, Todo, Usage } from "../generated/types.js";
export type {
  Guardrail,
  GuardrailContext,
  Guardrails,
  HookContext,
  Hooks,
} from "./shim/agent/checks.js";
export type { AgentOptions } from "./shim/agent/options.js";
export type { LanguageModel } from "./shim/run/models.js";
export type { Dialect, ModelSettings, OutputOptions } from "./shim/run/options.js";
export type { InferTools, Tool, ToolContext } from "./shim/agent/tool.js";
export type { Chat, ChatOptions } from "./conversation/chat/types.js";
export type { Message, MessagePart, ToolPart } from "./shim/message.js";
export type { ChatState } from "./shim/run/state.js";
export type { Task } from "./shim/run/task.js";
export type { Agent, AgentEvent, Reply, Run, RunOptions } from "./shim/run/types.js";
export type { Result } from "./shim/result.js";
export type { UsageRecord } from "./shim/run/usage.js";
