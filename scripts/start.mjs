// Builds the package and serves the demo. `--port` chooses its port. The proxy for MCP views must be
// on another origin, and takes any free port.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { main } from "./lib/commands.mjs";
import { dist, root } from "./lib/paths.mjs";
import { runQuietly } from "./lib/steps.mjs";

await main(async () => {
  const { port } = parseArgs({ options: { port: { type: "string" } } }).values;
  console.error(
    "Building the package. The first build installs its tools, and takes a few minutes.",
  );
  await runQuietly(["scripts/build.mjs", "--no-types"]);

  process.env.VITE_MCP_PROXY = await serveProxy();
  const { createServer } = await import("vite");
  const server = await createServer({
    root: join(root, "www"),
    server: { host: "127.0.0.1", ...(port && { port: Number(port), strictPort: true }) },
  });
  await server.listen();
  server.printUrls();
});

async function serveProxy() {
  const page = readFileSync(join(dist, "mcp-apps/proxy.html"));
  const server = createHttpServer((_, response) => {
    response.writeHead(200, { "content-type": "text/html" }).end(page);
  });
  // Only the demo's server keeps the process alive.
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return `http://127.0.0.1:${port}/`;
}
