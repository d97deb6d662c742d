// Builds the package and serves the demo. `--port` chooses the port.
import { join } from "node:path";
import { parseArgs } from "node:util";
import { main, run } from "./lib/commands.mjs";
import { root } from "./lib/paths.mjs";

await main(async () => {
  const { port } = parseArgs({ options: { port: { type: "string" } } }).values;
  run([process.execPath, "scripts/build.mjs", "--no-types"]);

  const { createServer } = await import("vite");
  const server = await createServer({
    root: join(root, "www"),
    server: { host: "127.0.0.1", ...(port && { port: Number(port), strictPort: true }) },
  });
  await server.listen();
  server.printUrls();
});
