import { AMEND } from "../../shim/agent/amend.js";
import type { Tool } from "../../shim/agent/tool.js";
import type { JsonSchema } from "../../shim/run/options.js";
import { call } from "./call.js";
import { toModelOutput } from "./content.js";
import { isVisibleTo, type Origin, ORIGIN } from "./origin.js";
import { pagesOf } from "./pages.js";
import { routeQuestions } from "./request.js";
import { inSession } from "./session.js";
import type { McpClient, McpOptions, McpResult, McpToolInfo } from "./types.js";
import { withViewContexts } from "./views.js";

const MAX_NAME_LENGTH = 64;

type Tools = Record<string, Tool>;

/**
 * The tools that a connected MCP client has now, less those that are meant only for a view.
 *
 * @example
 * const agent = createAgent({ model, baseURL, tools: await mcpTools(client) });
 */
export function mcpTools(client: McpClient, options: McpOptions = {}): Promise<Tools> {
  return liveMcpTools(client, options)();
}

/**
 * `mcpTools` as a function, which lists the tools anew before each request. If that fails, the
 * last list stands.
 *
 * @example
 * const agent = createAgent({ model, baseURL, tools: liveMcpTools(client) });
 */
export function liveMcpTools(client: McpClient, options: McpOptions = {}): () => Promise<Tools> {
  /** Ours by the server's. None is used again, so an approval never passes to another tool. */
  const names = new Map<string, string>();
  let last: Tools | undefined;

  function toolsOf(infos: McpToolInfo[]): Tools {
    const offered = new Map<string, Tool>();
    const hidden = new Map<string, Tool>();
    // Such a question does not name its call, so only one may be under way.
    const sequential = routeQuestions(client);
    for (const info of infos) {
      const tool = {
        ...toTool({ client, info, hidden }, options),
        ...(sequential && { sequential }),
      };
      if (isVisibleTo("model", info)) {
        const name = names.get(info.name) ?? freeName(`${options.prefix ?? ""}${info.name}`, names);
        names.set(info.name, name);
        offered.set(name, tool);
      } else {
        hidden.set(info.name, tool);
      }
    }
    return Object.fromEntries(offered);
  }

  return async () => {
    try {
      return (last = toolsOf(await listAll(client)));
    } catch (error) {
      if (!last) throw error;
      return last;
    }
  };
}

async function listAll(client: McpClient): Promise<McpToolInfo[]> {
  const infos = new Map<string, McpToolInfo>();
  for await (const page of pagesOf((params) => inSession(client, () => client.listTools(params)))) {
    // A server that means the end by an empty cursor gives its first page twice.
    for (const info of page.tools) infos.set(info.name, info);
  }
  return [...infos.values()];
}

/** A name that every dialect takes, and no other tool has. */
function freeName(wanted: string, names: Map<string, string>): string {
  const taken = new Set(names.values());
  const valid = wanted.replace(/[^\w-]/g, "_").replace(/^(?![A-Za-z_])/, "_");
  for (let count = 1; ; count++) {
    const suffix = count === 1 ? "" : `_${count}`;
    const name = valid.slice(0, MAX_NAME_LENGTH - suffix.length) + suffix;
    if (!taken.has(name)) return name;
  }
}

function toTool(origin: Origin, { needsApproval = true, timeoutMs }: McpOptions): Tool {
  const { client, info } = origin;
  const tool: Tool = {
    description: info.description,
    inputSchema: info.inputSchema as JsonSchema,
    needsApproval:
      typeof needsApproval === "function" ? (input) => needsApproval(info, input) : needsApproval,
    timeoutMs,
    execute: (input, context) =>
      call(client, { name: info.name, arguments: input as Record<string, unknown> }, context),
    toModelOutput: (result) => toModelOutput((result ?? {}) as McpResult),
  };
  return Object.assign(tool, { [ORIGIN]: origin, [AMEND]: withViewContexts });
}
