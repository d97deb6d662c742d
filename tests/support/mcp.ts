// Clients of the official MCP SDK, joined to servers whose tools a test writes.

import * as client2 from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { InMemoryTransport } from "@modelcontextprotocol/sdk/inMemory.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import * as server2 from "@modelcontextprotocol/server";
import { onTestFinished } from "vitest";

export const text = (words) => ({ content: [{ type: "text", text: words }] });

const info = { name: "Shop", version: "1" };

/** Each tool is given `{signal, progress, elicit}`. Both SDKs speak the protocol of 2025 here. */
export async function connected(version, tools, options = {}) {
  const server = version === 1 ? new McpServer(info) : new server2.McpServer(info);
  const add = (name, run, config = {}) =>
    server.registerTool(name, config, (extra) => {
      const { signal, _meta, sendNotification, notify = sendNotification } = extra.mcpReq ?? extra;
      const params = { progressToken: _meta?.progressToken, progress: 1 };
      const progress = () => notify({ method: "notifications/progress", params });
      return run({ signal, progress, elicit: (asked) => server.server.elicitInput(asked) });
    });
  for (const [name, run] of Object.entries(tools)) add(name, run);
  const client = version === 1 ? new Client(info, options) : new client2.Client(info, options);
  const Transport = version === 1 ? InMemoryTransport : client2.InMemoryTransport;
  const [near, far] = Transport.createLinkedPair();
  await Promise.all([server.connect(far), client.connect(near)]);
  onTestFinished(() => client.close());
  return { client, server, add };
}

/** A client and a stateless server of MCP 2026-07-28. Each tool is given the request's context. */
export async function connectedStateless(tools, options = {}) {
  const handler = server2.createMcpHandler(() => {
    const server = new server2.McpServer(info);
    for (const [name, run] of Object.entries(tools))
      server.registerTool(name, {}, ({ mcpReq }) => run(mcpReq));
    return server;
  });
  const client = new client2.Client(info, { versionNegotiation: { mode: "auto" }, ...options });
  const fetch = (url, init) => handler.fetch(new Request(url, init));
  await client.connect(
    new client2.StreamableHTTPClientTransport(new URL("http://mcp.test/"), { fetch }),
  );
  onTestFinished(() => client.close());
  return client;
}

/** A server with the tool `work`. `answer` gives each call's JSON-RPC `result` or `error`. */
export async function connectedRaw(version, answer) {
  const [near, far] = InMemoryTransport.createLinkedPair();
  const answers = {
    initialize: ({ protocolVersion }) => ({
      result: { protocolVersion, capabilities: { tools: {} }, serverInfo: info },
    }),
    "tools/list": () => ({
      result: { tools: [{ name: "work", inputSchema: { type: "object" } }] },
    }),
    "tools/call": answer,
  };
  far.onmessage = ({ id, method, params }) => {
    if (id !== undefined) void far.send({ jsonrpc: "2.0", id, ...answers[method](params) });
  };
  const client = version === 1 ? new Client(info) : new client2.Client(info);
  await client.connect(near);
  onTestFinished(() => client.close());
  return client;
}

/** A server with the tool `work`, which answers `status` for a session that it does not have. */
export async function connectedWithSessions(version, status) {
  const site = { sessions: new Map(), runs: 0, isFull: false, losesAnswers: false };
  async function fetch(url, init) {
    const request = new Request(url, init);
    const id = request.headers.get("mcp-session-id");
    if (id) {
      if (!site.sessions.has(id)) return new Response("No valid session ID", { status });
      const response = await site.sessions.get(id).handleRequest(request);
      return site.losesAnswers ? new Response("", { status: 504 }) : response;
    }
    if (site.isFull) return new Response("Full", { status: 503 });
    const server = new McpServer(info);
    server.registerTool("work", {}, () => (site.runs++, text("Worked")));
    const transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: () => crypto.randomUUID(),
      enableJsonResponse: true,
      onsessioninitialized: (id) => void site.sessions.set(id, transport),
    });
    await server.connect(transport);
    return transport.handleRequest(request);
  }
  const sdk = version === 1 ? { Client, StreamableHTTPClientTransport } : client2;
  const client = new sdk.Client(info);
  await client.connect(
    new sdk.StreamableHTTPClientTransport(new URL("http://mcp.test/"), { fetch }),
  );
  onTestFinished(() => client.close());
  return { client, site };
}
