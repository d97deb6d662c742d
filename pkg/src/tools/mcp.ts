import type { JsonSchema, ModelOutput, Tool, ToolContext } from "../agent/tool.js";

const MAX_NAME_LENGTH = 64;

export interface McpToolInfo {
  name: string;
  description?: string;
  inputSchema: object;
  annotations?: { readOnlyHint?: boolean; destructiveHint?: boolean; idempotentHint?: boolean };
}

/** The part of the official SDK's `Client` that is used. */
export interface McpClient {
  listTools(params?: { cursor?: string }): Promise<{ tools: McpToolInfo[]; nextCursor?: string }>;
  callTool(
    params: { name: string; arguments?: Record<string, unknown> },
    ...rest: never[]
  ): unknown;
}

export interface McpOptions {
  /** Default `true`: a server's own hints about its tools are not to be trusted. */
  needsApproval?: boolean | ((tool: McpToolInfo, input: unknown) => boolean | PromiseLike<boolean>);
  /** Put before each name, to keep the tools of several servers apart. */
  prefix?: string;
}

interface McpContent {
  type: string;
  text?: string;
  data?: string;
  mimeType?: string;
  uri?: string;
  resource?: { uri: string; text?: string; blob?: string; mimeType?: string };
}

interface McpResult {
  content?: McpContent[];
  structuredContent?: unknown;
  isError?: boolean;
}

/** The tools of a connected MCP client. */
export async function mcpTools(
  client: McpClient,
  options: McpOptions = {},
): Promise<Record<string, Tool>> {
  const tools = new Map<string, Tool>();
  const cursors = new Set<string | undefined>();
  // A cursor that comes round again would otherwise be followed for ever.
  for (let cursor: string | undefined; !cursors.has(cursor);) {
    cursors.add(cursor);
    const page = await client.listTools(cursor === undefined ? undefined : { cursor });
    for (const info of page.tools) {
      tools.set(
        freeName(`${options.prefix ?? ""}${info.name}`, tools),
        toTool(client, info, options),
      );
    }
    cursor = page.nextCursor || undefined;
  }
  return Object.fromEntries(tools);
}

/** A name that every dialect takes, and no other tool has. */
function freeName(wanted: string, taken: Map<string, Tool>): string {
  const valid = wanted.replace(/[^\w-]/g, "_").replace(/^(?![A-Za-z_])/, "_");
  for (let count = 1; ; count++) {
    const suffix = count === 1 ? "" : `_${count}`;
    const name = valid.slice(0, MAX_NAME_LENGTH - suffix.length) + suffix;
    if (!taken.has(name)) return name;
  }
}

function toTool(client: McpClient, info: McpToolInfo, { needsApproval = true }: McpOptions): Tool {
  return {
    description: info.description,
    inputSchema: info.inputSchema as JsonSchema,
    needsApproval:
      typeof needsApproval === "function" ? (input) => needsApproval(info, input) : needsApproval,
    execute: (input, context) => call(client, info.name, input, context),
    toModelOutput: (result) => toModelOutput(result as McpResult),
  };
}

/** Yields the server's progress, then returns its result. */
async function* call(
  client: McpClient,
  name: string,
  input: unknown,
  { signal }: ToolContext,
): AsyncGenerator<unknown, McpResult> {
  const updates: unknown[] = [];
  let wake = (): void => {};
  let isDone = false;
  const onprogress = (progress: unknown): void => {
    updates.push(progress);
    wake();
  };
  const request = { signal, onprogress, resetTimeoutOnProgress: true };
  const params = { name, arguments: input as Record<string, unknown> };
  const pending = Promise.resolve(client.callTool(params, undefined as never, request as never));
  const finish = (): void => {
    isDone = true;
    wake();
  };
  pending.then(finish, finish);

  while (!isDone || updates.length > 0) {
    if (updates.length > 0) yield updates.shift();
    else await new Promise<void>((resolve) => (wake = resolve));
  }
  const result = (await pending) as McpResult;
  if (result.isError) throw new Error(toModelOutput(result).text || "The tool failed.");
  return result;
}

function toModelOutput({
  content = [],
  structuredContent,
}: McpResult): Exclude<ModelOutput, string> {
  const texts: string[] = [];
  const files: { mediaType: string; url: string }[] = [];
  for (const block of content) {
    const data = block.data ?? block.resource?.blob;
    const mediaType = block.mimeType ?? block.resource?.mimeType ?? "application/octet-stream";
    if (data === undefined) texts.push(block.text ?? block.resource?.text ?? block.uri ?? "");
    else files.push({ mediaType, url: `data:${mediaType};base64,${data}` });
  }
  if (texts.length === 0 && structuredContent !== undefined) {
    texts.push(JSON.stringify(structuredContent));
  }
  return { text: texts.join("\n"), files };
}
