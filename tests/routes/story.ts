// Another project's chat in Chromium, on PostgreSQL, with a server that is killed in mid-reply.

import { once } from "node:events";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { turn } from "millrace/testing";
import { expect, onTestFinished } from "vitest";
import { startPostgres } from "../../scripts/lib/postgres.mjs";
import { serveModel } from "../support/guide.js";
import { serve } from "../support/server.js";

/** Bundles one of `pages/` with the packages in the folder `peer`. */
export async function bundlePage(name: string, peer: string, alias = {}): Promise<string> {
  const modules = join(peer, "node_modules");
  const { outputFiles } = await build({
    entryPoints: [fileURLToPath(new URL(`pages/${name}`, import.meta.url))],
    nodePaths: [modules],
    alias: { react: join(modules, "react"), "react-dom": join(modules, "react-dom"), ...alias },
    loader: { ".css": "empty" },
    bundle: true,
    format: "esm",
    jsx: "automatic",
    write: false,
  });
  return outputFiles[0].text;
}

/** Serves the script in a page, and gives every request below `/api` to `api`. */
export async function servePage(script: string, api?): Promise<string> {
  const html =
    '<!doctype html><meta charset="utf-8"><main></main><script type="module" src="/app.js"></script>';
  const { url, close } = await serve((request) => {
    const { pathname } = new URL(request.url);
    if (pathname.startsWith("/api/")) return api(request);
    const type = pathname === "/app.js" ? "text/javascript" : "text/html";
    return new Response(pathname === "/app.js" ? script : html, {
      headers: { "content-type": type },
    });
  });
  onTestFinished(close);
  return url;
}

/** `reconnects` if the page goes on by itself after its server has died. Otherwise it is reloaded. */
export async function surviveStory(open, script: string, startServer, { reconnects }) {
  const database = await startPostgres();
  onTestFinished(() => database.close());
  const { env, requests } = await serveModel([
    turn.hold("First try"),
    turn.toolCall("refund", {}, { text: "I can refund that." }),
    turn.hold("Second try"),
    turn.text("It is refunded."),
  ]);
  const servers = [];
  const start = async () => servers.push(await startServer({ ...env, DATABASE_URL: database.url }));
  await start();
  const page = await open(await serveProxy(script, () => servers.at(-1).url));
  const shown = (text) => page.getByText(text, { exact: true }).waitFor({ timeout: 60_000 });
  async function kill() {
    servers.at(-1).child.kill("SIGKILL");
    await servers.at(-1).exited;
    await start();
    if (!reconnects) await page.reload();
  }

  await page.waitForLoadState("networkidle");
  expect(await page.locator("p[role=alert]").allInnerTexts()).toEqual([]);
  await page.getByRole("textbox").fill("Refund me");
  await page.keyboard.press("Enter");
  await shown("First try");
  await page.reload();
  await shown("First try");
  expect(requests).toHaveLength(1);
  await kill();
  await shown("I can refund that.");
  await page.getByRole("button", { name: "Approve" }).waitFor();
  await page.reload();
  await page.getByRole("button", { name: "Approve" }).click();
  await shown("Second try");
  await kill();
  await shown("It is refunded.");

  const texts = async () =>
    (await page.locator("main").innerText()).match(/Refund me|\w+ try|\bI can|It is/g);
  expect(await texts()).toEqual(["Refund me", "I can", "It is"]);
  await page.reload();
  await shown("It is refunded.");
  expect(await texts()).toEqual(["Refund me", "I can", "It is"]);
  expect(servers.flatMap(({ output }) => output.match(/Refunded/g) ?? [])).toHaveLength(1);
  expect(requests).toHaveLength(4);
}

/** Like a load balancer, it answers 502 while no server is up, and a cut response stays cut. */
async function serveProxy(script: string, backend: () => string): Promise<string> {
  const site = await servePage(script);
  const proxy = createServer((incoming, outgoing) => {
    const { method, headers, url } = incoming;
    const upstream = request((url.startsWith("/api/") ? backend() : site) + url, {
      method,
      headers,
      agent: false,
    });
    upstream.on("response", (response) => {
      outgoing.writeHead(response.statusCode, response.headers);
      pipeline(response, outgoing, () => {});
    });
    upstream.on("error", () => outgoing.headersSent || outgoing.writeHead(502).end());
    incoming.pipe(upstream);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => proxy.close().closeAllConnections());
  return `http://127.0.0.1:${proxy.address().port}`;
}
