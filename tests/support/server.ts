import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { vi } from "vitest";

export type Handler = (request: Request) => Response | Promise<Response>;
export type Server = { url: string; close(): Promise<void> };

/**
 * Serves a fetch-style handler on loopback, writing each chunk of a body as it comes.
 * `request.signal` aborts if the client hangs up early.
 */
export async function serve(handler: Handler): Promise<Server> {
  const server = createServer(async (incoming, outgoing) => {
    const hangUp = new AbortController();
    outgoing.on("close", () => outgoing.writableFinished || hangUp.abort());
    try {
      const body = await buffer(incoming);
      const request = new Request(url + incoming.url, {
        method: incoming.method,
        headers: incoming.headers,
        body: body.length > 0 ? body : undefined,
      });
      // A Request follows the signal that it is given only until it is garbage collected.
      Object.defineProperty(request, "signal", { value: hangUp.signal });
      const response = await handler(request);
      outgoing.writeHead(response.status, Object.fromEntries(response.headers));
      await pipeline(Readable.from(response.body ?? []), outgoing);
    } catch (error) {
      outgoing.destroy();
      if (!hangUp.signal.aborted) throw error;
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    url,
    async close() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}

/** The address of a server that has just stopped, so nothing listens there. */
export async function vacantUrl(): Promise<string> {
  const server = await serve(() => new Response());
  await server.close();
  return server.url;
}

/** Starts a server program on a free port, and waits until `healthPath` answers. */
export async function startProgram(
  command: (port: string) => string[],
  {
    healthPath,
    anyStatus,
    env,
  }: { healthPath: string; anyStatus?: boolean; env?: Record<string, string> },
): Promise<Server> {
  const url = await vacantUrl();
  const [program, ...args] = command(new URL(url).port);
  const child = spawn(program, args, { env: { ...process.env, ...env } });
  let log = "";
  for (const output of [child.stdout, child.stderr]) output.on("data", (text) => (log += text));
  const exited = once(child, "close");
  const close = async () => void (child.kill(), await exited);

  const hasExited = () => child.exitCode !== null || child.signalCode !== null;
  // A kept connection would go stale unnoticed while a test blocks on a compiler, and fail its next user.
  const isHealthy = () =>
    fetch(url + healthPath, { headers: { connection: "close" } }).then(
      (response) => anyStatus || response.ok,
      () => false,
    );
  await vi
    .waitUntil(() => hasExited() || isHealthy(), { timeout: 300_000, interval: 250 })
    .catch(close);
  if (hasExited()) throw new Error(`${program} did not start:\n${log}`);
  return { url, close };
}
