import { once } from "node:events";
import { createServer } from "node:net";
import { afterAll, beforeAll } from "vitest";

/**
 * Frameworks and browsers call their vendors, for telemetry and updates. The returned environment
 * turns that off, and sends what is left to a proxy that hangs up.
 */
export function useOfflineEnvironment(): Record<string, string> {
  const proxy = createServer((socket) => socket.destroy());
  const env = {
    NEXT_TELEMETRY_DISABLED: "1",
    WRANGLER_SEND_METRICS: "false",
    NODE_USE_ENV_PROXY: "1",
  };
  beforeAll(async () => {
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    const url = `http://127.0.0.1:${proxy.address().port}`;
    const settings = { http_proxy: url, https_proxy: url, no_proxy: "127.0.0.1,localhost" };
    for (const [name, value] of Object.entries(settings)) {
      env[name] = env[name.toUpperCase()] = value;
    }
  });
  afterAll(() => void proxy.close());
  return env;
}
