export interface MockRequest {
  url: string;
  dialect: "openai-chat" | "openai-responses" | "anthropic" | "gemini" | "bedrock";
  /** Names are in lower case. */
  headers: Record<string, string>;
  /** The parsed JSON, in the dialect's own shape. */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- typed like JSON.parse's result
  body: any;
}

/** Any part of a request's body. */
export type Json = MockRequest["body"];
