// The body of a request in each dialect, according to its vendor's SDK.

import type { MessageCreateParams } from "@anthropic-ai/sdk/resources/messages";
import type { ConverseStreamRequest } from "@aws-sdk/client-bedrock-runtime";
import type { Content, GenerationConfig, Tool, ToolConfig } from "@google/genai";
import type { ChatCompletionCreateParams } from "openai/resources/chat/completions";
import type { ResponseCreateParams } from "openai/resources/responses/responses";

/** As JSON has it: bytes are base64, and a member of an enum is its string. */
type OnTheWire<Value> = Value extends Uint8Array
  ? string
  : Value extends string
    ? `${Value}`
    : Value extends (infer Item)[]
      ? OnTheWire<Item>[]
      : Value extends object
        ? { [Key in keyof Value]: OnTheWire<Value[Key]> }
        : Value;

export type ChatBody = ChatCompletionCreateParams;
export type ResponsesBody = ResponseCreateParams;
/** The SDK describes a later version of the API than our `2023-06-01`, which has `temperature`. */
export type AnthropicBody = MessageCreateParams & { temperature?: number };
export type BedrockBody = OnTheWire<Omit<ConverseStreamRequest, "modelId">>;

/** The SDK regroups the top level, and has types for everything below it. */
export type GeminiBody = OnTheWire<{
  contents: Content[];
  systemInstruction?: Content;
  tools?: Tool[];
  toolConfig?: ToolConfig;
  generationConfig?: GenerationConfig;
  cachedContent?: string;
}>;
