export { createAgent } from "./agent/create.js";
export { tool } from "./agent/tool.js";
export { createChat } from "./chat/create.js";
export { MillraceError, ToolError } from "./error.js";
export { configureWasm } from "./wasm/configure.js";

export type {
  Dialect,
  ErrorCode,
  FinishReason,
  Pending,
  Step,
  Todo,
  Usage,
} from "../generated/types.js";
export type { Guardrail, Guardrails, HookContext, Hooks } from "./agent/checks.js";
export type { AgentOptions } from "./agent/options.js";
export type { ModelSettings, OutputOptions } from "./run/options.js";
export type { InferTools, Tool, ToolContext } from "./agent/tool.js";
export type { Chat, ChatOptions } from "./chat/types.js";
export type { Message, MessagePart, ToolPart } from "./message.js";
export type { ChatState } from "./run/state.js";
export type { Agent, AgentEvent, Reply, Run, RunOptions } from "./run/types.js";
export type { Result } from "./result.js";
