import type { Tool } from "../agent/tool.js";
import { check } from "../error.js";
import { isObject } from "../run/input.js";
import type { Connection, Dynamic, Timeouts } from "../run/options.js";
import type { Agent, Listener } from "../run/types.js";
import { checkChoice } from "../run/validate.js";

const PROTOCOLS = ["millrace", "mastra", "mastra-turn", "selectools", "ai-sdk", "ag-ui"] as const;

export type Protocol = (typeof PROTOCOLS)[number];

export interface ConnectOptions extends Connection {
  protocol: Protocol;
  /** Where a turn is posted. For `mastra`, the controller's base. */
  url: string;
  /** Added to the JSON of each turn. */
  body?: Dynamic<object | undefined>;
  /** For `millrace`: the handler has a `store`, from which threads and live replies come. */
  threads?: "server";
  /** For `mastra`: whose session it is. */
  resourceId?: string;
  /** For `ag-ui`: tools that the page runs. A call waits for `addToolOutput`. */
  tools?: Record<string, Pick<Tool, "description" | "inputSchema" | "jsonSchema">>;
  timeouts?: Timeouts;
  /** `maxFrameBytes` bounds one record of a stream. Default 32 MiB. */
  limits?: { maxFrameBytes?: number };
  onEvent?: Listener;
}

export interface RemoteAgent<Output = unknown> extends Agent<Output> {
  /** Closes every connection. The agent cannot be used again. */
  dispose(): void;
}

export function checkConnectOptions(options: ConnectOptions): void {
  check(isObject(options), "options", "an object with `protocol` and `url`");
  const { protocol, url, token, body, timeouts, limits } = options;
  checkChoice(protocol ?? null, "protocol", PROTOCOLS);
  check(url && typeof url === "string", "url", "the backend's URL, as a string");
  const isNamed =
    protocol !== "mastra" || (options.resourceId && typeof options.resourceId === "string");
  check(isNamed, "resourceId", "a string, which names the Mastra session");
  checkChoice(options.threads, "threads", ["server"]);
  check(!options.threads || protocol === "millrace", "threads", "left out, except for millrace");
  check(!options.tools || protocol === "ag-ui", "tools", "left out, except for ag-ui");
  for (const [name, tool] of Object.entries(options.tools ?? {})) {
    const isDeclaration = isObject(tool?.inputSchema) || tool?.inputSchema?.["~standard"];
    check(
      isDeclaration && !("execute" in tool),
      `tools.${name}`,
      "an `inputSchema` without `execute`",
    );
  }
  check(!token || /string|function/.test(typeof token), "token", "a string or a function");
  check(!body || isObject(body) || typeof body === "function", "body", "an object or a function");
  for (const [group, values] of Object.entries({ timeouts, limits })) {
    for (const [name, value = 1] of Object.entries(values ?? {})) {
      check(value > 0, `${group}.${name}`, "above 0");
    }
  }
}
