import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { mockModel, turn } from "millrace/testing";
import { beforeAll, onTestFinished } from "vitest";
import { bundleSite, useBrowser } from "../../support/browser.js";
import { serve } from "../../support/server.js";
import { eventually } from "../element/page.js";

export const viewHtml = readFileSync(new URL("view.html", import.meta.url), "utf8");
const proxyHtml = readFileSync(
  createRequire(import.meta.url).resolve("millrace/mcp-apps/proxy.html"),
);

export async function served(handler) {
  const server = await serve(handler);
  onTestFinished(server.close);
  return server.url;
}

/** A server whose tool `show` has a view. `calls` lists the tools that were run. */
export function ownServer({ prefix = "", resource = {}, listed = {}, tools = {} } = {}) {
  const calls = [];
  const uri = "ui://test/view.html";
  const visibilities = { show: undefined, both: undefined, forView: ["app"], forModel: ["model"] };
  const { fetch } = createMcpHandler(() => {
    const server = new McpServer({ name: "Shop", version: "1" });
    for (const [name, visibility] of Object.entries(visibilities)) {
      const _meta = { ui: { visibility, resourceUri: name === "show" ? uri : undefined } };
      server.registerTool(prefix + name, { _meta }, ({ mcpReq }) => {
        calls.push(name);
        return (
          tools[name]?.(mcpReq) ?? {
            content: [{ type: "text", text: name }],
            structuredContent: { n: 1 },
          }
        );
      });
    }
    server.registerResource("view", uri, listed, () => ({
      contents: [{ uri, mimeType: "text/html;profile=mcp-app", text: viewHtml, ...resource }],
    }));
    return server;
  });
  return Object.assign((request) => fetch(request), { calls });
}

/** Calls the tool that the user's message names. */
export const obey = ({ body: { messages } }) =>
  /^call /.test(messages.at(-1).content)
    ? turn.toolCall(messages.at(-1).content.slice(5), { size: 3 })
    : turn.text("Done");

/** Returns the function that opens app.ts, under a strict policy, with these MCP servers by name. */
export function useMcpPage() {
  const open = useBrowser();
  let site;
  beforeAll(async () => {
    site = await bundleSite(new URL("app.ts", import.meta.url));
  });
  return async (
    servers,
    { model = mockModel(obey, { strict: true }), handler, ...options } = {},
  ) => {
    const proxy = await served(
      () => new Response(proxyHtml, { headers: { "content-type": "text/html" } }),
    );
    const url = await served(async (request) => {
      const [, kind, name] = new URL(request.url).pathname.split("/");
      if (kind === "mcp") return servers[name](request);
      if (kind === "chat") return handler(request);
      if (kind === "v1") return model(request.url, { method: "POST", body: await request.text() });
      const response = await site(request);
      const policy = `default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; frame-src ${proxy}`;
      response.headers.set("content-security-policy", policy);
      return response;
    });
    const page = await open(url);
    const start = (on) =>
      on.evaluate((given) => window.start(given), {
        servers: Object.keys(servers),
        proxy,
        ...options,
      });
    await start(page);
    return { page, model, proxy, start, reload: async () => (await page.reload(), start(page)) };
  };
}

/** The frame of a view, once it shows. */
export async function viewIn(scope, index = 0) {
  const proxy = scope.locator("iframe").nth(index);
  await eventually(() => proxy.isVisible()).toBe(true);
  return (await proxy.contentFrame().locator("iframe").elementHandle()).contentFrame();
}

export const rpc = (view, method, params?) =>
  view.evaluate((values) => window.rpc(...values), [method, params]);

export const heard = (view, name) =>
  view.evaluate(
    (name) => window.heard.filter(([method]) => method === name).map(([, params]) => params),
    name,
  );

export const failures = (page) => page.evaluate(() => window.failures);
