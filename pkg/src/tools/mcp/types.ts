// The parts of MCP, and of its official SDK, that are used. Neither SDK is imported.

export interface McpToolInfo {
  name: string;
  title?: string;
  description?: string;
  inputSchema: object;
  annotations?: { readOnlyHint?: boolean; destructiveHint?: boolean; idempotentHint?: boolean };
  _meta?: Record<string, unknown>;
}

/** A `Client` of the official SDK, version 1 or 2. */
export interface McpClient {
  listTools(params?: { cursor?: string }): Promise<{ tools: McpToolInfo[]; nextCursor?: string }>;
  callTool(
    params: { name: string; arguments?: Record<string, unknown> },
    ...rest: never[]
  ): unknown;
  // Only views need these.
  readResource?(params: { uri: string }): Promise<{ contents: McpResource[] }>;
  listResources?(params?: {
    cursor?: string;
  }): Promise<{ resources: McpResource[]; nextCursor?: string }>;
  listResourceTemplates?(params?: { cursor?: string }): Promise<object>;
}

export interface McpOptions {
  /** Default `true`: a server's own hints about its tools are not to be trusted. */
  needsApproval?: boolean | ((tool: McpToolInfo, input: unknown) => boolean | PromiseLike<boolean>);
  /** Put before each name, to keep the tools of several servers apart. */
  prefix?: string;
  /** Each tool's `timeoutMs`. Without one, a call is given up after a minute with no progress. */
  timeoutMs?: number;
}

export interface McpResource {
  uri: string;
  text?: string;
  blob?: string;
  mimeType?: string;
  _meta?: Record<string, unknown>;
}

export interface McpContent {
  type: string;
  text?: string;
  data?: string;
  mimeType?: string;
  uri?: string;
  name?: string;
  title?: string;
  description?: string;
  resource?: McpResource;
}

export interface McpResult {
  content?: McpContent[];
  structuredContent?: unknown;
  isError?: boolean;
}

/** What a server asks of its client in the middle of a call. */
export interface InputRequest {
  method: string;
  params?: { message?: string; mode?: string; requestedSchema?: object; url?: string };
}

/** From MCP 2026-07-28 on, a call may end with this, and be made again with the answers. */
export interface InputRequired {
  resultType: "input_required";
  inputRequests?: Record<string, InputRequest>;
  requestState?: string;
}

export interface CallParams {
  name: string;
  arguments?: Record<string, unknown>;
  inputResponses?: Record<string, unknown>;
  requestState?: string;
}

/** The person's answer to a server's question. */
export interface ElicitationAnswer {
  action: "accept" | "decline" | "cancel";
  content?: Record<string, unknown>;
}
