// What differs between the SDK's versions, and how a client is used without changing its handlers.

import { LONGEST_TIMER_MS } from "../../shim/http/deadline.js";
import type { CallParams, InputRequest, InputRequired, McpClient, McpResult } from "./types.js";

export const ELICIT = "elicitation/create";
/** For a tool with no `timeoutMs`. It is the SDK's own default. */
export const SILENCE_MS = 60_000;

/** SDK 1's codes for a closed connection and a time-out, then SDK 2's. */
const NO_ANSWER: unknown[] = [-32000, -32001, "CONNECTION_CLOSED", "REQUEST_TIMEOUT"];

type Handler = (request: InputRequest, context: unknown) => Promise<unknown>;

interface SdkClient extends McpClient {
  /** Only in version 2. */
  getProtocolEra?(): string | undefined;
  getServerVersion?(): { name?: string; title?: string } | undefined;
  assertCanSetRequestHandler?(method: string): void;
  fallbackRequestHandler?: Handler;
  // The SDK has no public way to read these two.
  _capabilities?: { elicitation?: object };
  _getRequestHandler?(method: string): Handler | undefined;
}

const listening = new WeakSet<McpClient>();

/** The SDK's own time limit is turned off: the caller ends the call through `signal`. */
export async function callTool(
  client: McpClient,
  params: CallParams,
  options: { signal: AbortSignal; onprogress?(progress: unknown): void; takesQuestions?: boolean },
): Promise<McpResult | InputRequired> {
  const { signal, onprogress, takesQuestions } = options;
  const request = { signal, onprogress, timeout: LONGEST_TIMER_MS };
  const allowInputRequired = !!takesQuestions && !answersItself(client);
  const rest =
    "getProtocolEra" in client ? [{ ...request, allowInputRequired }] : [undefined, request];
  return (await client.callTool(params, ...(rest as never[]))) as McpResult;
}

/** Whether the request may have reached the server, whose answer did not come. */
export function isUnanswered(error: unknown): boolean {
  // `fetch` fails with a TypeError.
  return error instanceof TypeError || NO_ANSWER.includes((error as { code?: unknown })?.code);
}

/**
 * Before MCP 2026-07-28 a question is a request of the server's own. This hears those through the
 * client's fallback handler, which any handler of the app's comes before. Returns whether it will.
 */
export function hearQuestions(client: SdkClient, ask: (request: InputRequest) => unknown): boolean {
  const mayBeAsked = client._capabilities?.elicitation && client.getProtocolEra?.() !== "modern";
  if (!mayBeAsked || answersItself(client)) return false;
  if (listening.has(client)) return true;
  if (client.fallbackRequestHandler) return false;
  listening.add(client);
  client.fallbackRequestHandler = async (request) => {
    if (request.method === ELICIT) return ask(request);
    throw Object.assign(new Error("Method not found"), { code: -32601 });
  };
  return true;
}

/** Gives a request that is no question, such as one for sampling, to the app's handler for it. */
export function askApp(
  client: SdkClient,
  id: string,
  request: InputRequest,
  signal: AbortSignal,
): Promise<unknown> {
  const { method } = request;
  const handler = client._getRequestHandler?.(method);
  if (!handler) throw new Error(`The server asked for ${method}, which the client cannot answer.`);
  const message = { jsonrpc: "2.0", id, ...request };
  return handler(message, { mcpReq: { id, method, signal } });
}

export function serverNameOf(client: SdkClient): string | undefined {
  const { title, name } = client.getServerVersion?.() ?? {};
  return title ?? name;
}

function answersItself(client: SdkClient): boolean {
  try {
    client.assertCanSetRequestHandler?.(ELICIT);
    return false;
  } catch {
    return true;
  }
}
