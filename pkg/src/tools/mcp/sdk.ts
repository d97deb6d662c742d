// What differs between the SDK's versions, and how a client is used without changing its handlers.

import { messageOf } from "../../shim/error.js";
import { LONGEST_TIMER_MS } from "../../shim/http/deadline.js";
import { httpStatusOf, inSession } from "./session.js";
import type { CallParams, InputRequest, InputRequired, McpClient, McpResult } from "./types.js";

export const ELICIT = "elicitation/create";
/** For a tool with no `timeoutMs`. It is the SDK's own default. */
export const SILENCE_MS = 60_000;

/** SDK 2's codes for a closed connection and a time-out. */
const NO_ANSWER: unknown[] = ["CONNECTION_CLOSED", "REQUEST_TIMEOUT"];
/** SDK 1 gives those the codes that servers use for their own errors, so its words must match too. */
const NO_ANSWER_IN_WORDS = /-32000: Connection closed$|-32001: Request timed out$/;
/** A gateway passed the request on, and got no answer. */
const GATEWAY_STATUSES: unknown[] = [502, 504];
const URL_ELICITATION_REQUIRED = -32042;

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
  options: {
    signal: AbortSignal;
    onprogress?(progress: unknown): void;
    onNotice?(text: string): void;
    takesQuestions?: boolean;
  },
): Promise<McpResult | InputRequired> {
  const { signal, onprogress, onNotice, takesQuestions } = options;
  const request = { signal, onprogress, timeout: LONGEST_TIMER_MS };
  const allowInputRequired = !!takesQuestions && !answersItself(client);
  const rest =
    "getProtocolEra" in client ? [{ ...request, allowInputRequired }] : [undefined, request];
  const send = (): unknown => client.callTool(params, ...(rest as never[]));
  return (await inSession(client, send, onNotice)) as McpResult;
}

/** Whether the request may have reached the server, whose answer did not come. */
export function isUnanswered(error: unknown): boolean {
  return (
    // `fetch` fails with a TypeError.
    error instanceof TypeError ||
    NO_ANSWER.includes((error as { code?: unknown })?.code) ||
    NO_ANSWER_IN_WORDS.test(messageOf(error)) ||
    GATEWAY_STATUSES.includes(httpStatusOf(error))
  );
}

/** The pages that a server wants the person to visit, as to sign in, before it takes the call. */
export function requiredVisitsIn(error: unknown): InputRequest[] {
  const { code, data } = Object(error) as { code?: unknown; data?: { elicitations?: unknown } };
  if (code !== URL_ELICITATION_REQUIRED || !Array.isArray(data?.elicitations)) return [];
  return (data.elicitations as InputRequest["params"][])
    .filter((asked) => typeof asked?.url === "string")
    .map((asked) => ({ method: ELICIT, params: { ...asked, mode: "url" } }));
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
