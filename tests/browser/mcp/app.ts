// The page of the tests of MCP views. Its clients are the official SDK's.

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { createAgent, createChat } from "millrace";
import "millrace/element";
import { mcpApps, mcpAppsCapabilities } from "millrace/mcp-apps";
import { connect } from "millrace/remote";
import { indexedDBStorage } from "millrace/storage";
import { mcpTools } from "millrace/tools";

async function toolsOf(name, options) {
  const capabilities = { ...mcpAppsCapabilities, elicitation: { form: {}, url: {} } };
  const client = new Client(
    { name: "test", version: "1" },
    { capabilities, versionNegotiation: { mode: "auto" } },
  );
  await client.connect(new StreamableHTTPClientTransport(new URL(`/mcp/${name}`, location.href)));
  return mcpTools(client, options);
}

async function start({ servers, asksFor = [], isOnServer = false, ...options }) {
  const tools = {};
  const needsApproval = asksFor.length > 0 && (({ name }) => asksFor.includes(name));
  for (const name of servers) Object.assign(tools, await toolsOf(name, { needsApproval }));
  const agent = createAgent({ model: "test", baseURL: "/v1", retry: false, tools });
  const chat = isOnServer
    ? createChat({ agent: connect({ protocol: "millrace", url: "/chat", threads: "server" }) })
    : createChat({ agent, storage: indexedDBStorage() });
  const failures = [];
  const apps = mcpApps({ tools, onError: (error) => failures.push(error.message), ...options });
  const element = Object.assign(document.createElement("millrace-chat"), { chat, apps });
  element.style.height = "95vh";
  document.querySelector("main").append(element);
  Object.assign(window, { chat, apps, element, failures });
  await chat.settled();
}

document.documentElement.lang = "en";
Object.assign(window, { start, mcpApps });
