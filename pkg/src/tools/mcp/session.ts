// A server may forget a session, as when it restarts. The specification then has the client begin a
// new one, which neither version of the SDK does.

import { messageOf } from "../../shim/error.js";
import type { McpClient } from "./types.js";

interface Transport {
  readonly sessionId?: string;
  setProtocolVersion?(version: string): void;
  /** The SDK has no public way to drop a session that the server no longer has. */
  _sessionId?: string;
}

interface SessionClient extends McpClient {
  transport?: Transport;
  request?(request: object, ...rest: object[]): Promise<{ protocolVersion: string }>;
  notification?(notification: object): Promise<void>;
  _capabilities?: object;
  _clientInfo?: object;
}

/** The last version of the protocol that has sessions. */
const PROTOCOL_VERSION = "2025-11-25";
/** Version 1 of the SDK wants a schema for each result. */
const ANY_RESULT = { safeParse: (data: unknown) => ({ success: true, data }) };
const FORGOTTEN = "The MCP server had forgotten the session";

/** Requests wait for these, since one that went meanwhile would name no session. */
const renewals = new WeakMap<McpClient, Promise<void>>();

/**
 * Sends a request, and once more in a new session if the server turned it away for its old one.
 * Such a request has not run. `tell` hears of the new session, or why there is none.
 */
export async function inSession<Result>(
  client: SessionClient,
  send: () => Result,
  tell?: (text: string) => void,
): Promise<Awaited<Result>> {
  while (renewals.has(client)) await renewals.get(client)?.catch(() => {});
  const { transport } = client;
  const sessionId = transport?.sessionId;
  try {
    return await send();
  } catch (error) {
    if (!transport || !sessionId || !isSessionRefused(error)) throw error;
  }

  if (transport.sessionId === sessionId && !renewals.has(client)) {
    const renewal = renew(client, transport).finally(() => renewals.delete(client));
    renewals.set(client, renewal);
  }
  try {
    await renewals.get(client);
  } catch (cause) {
    const text = `${FORGOTTEN}, and a new one could not be started: ${messageOf(cause)}`;
    tell?.(text);
    throw new Error(text, { cause });
  }
  tell?.(`${FORGOTTEN}, so a new one was started.`);
  return await send();
}

/** The HTTP status of a request that failed with one, in either version of the SDK. */
export function httpStatusOf(error: unknown): unknown {
  const { status, code } = Object(error) as { status?: unknown; code?: unknown };
  return status ?? code;
}

/** The specification says 404. Servers that follow the SDK's examples answer 400. */
function isSessionRefused(error: unknown): boolean {
  const status = httpStatusOf(error);
  // A JSON-RPC error may have such a code too, and its call has run.
  const isFromTransport = messageOf(error).includes("Error POSTing to endpoint");
  const namesSession = /session|not initialized/i.test(messageOf(error));
  return isFromTransport && (status === 404 || (status === 400 && namesSession));
}

/** Keeps the client and its transport, so that the app's handlers and credentials stay in place. */
async function renew(client: SessionClient, transport: Transport): Promise<void> {
  const forgotten = transport.sessionId;
  transport._sessionId = undefined;
  try {
    const params = {
      protocolVersion: PROTOCOL_VERSION,
      capabilities: client._capabilities,
      clientInfo: client._clientInfo,
    };
    const schema = "getProtocolEra" in client ? [] : [ANY_RESULT];
    const result = await client.request?.({ method: "initialize", params }, ...schema);
    if (result) transport.setProtocolVersion?.(result.protocolVersion);
    await client.notification?.({ method: "notifications/initialized" });
  } catch (error) {
    // The next request is then turned away too, and tries again.
    transport._sessionId = forgotten;
    throw error;
  }
}
