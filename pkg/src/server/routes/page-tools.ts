// The tools that an AG-UI client declares with each request, and runs itself.

import type { Tool } from "../../shim/agent/tool.js";
import { check } from "../../shim/error.js";
import { isObject } from "../../shim/run/input.js";
import type { Port } from "../../shim/run/port.js";
import type { Body } from "../body.js";
import type { Settings } from "../options.js";

const MAX_TOOLS = 128;

/** A client's schema is only shown to the model. Running its patterns here could stall the server. */
const ANY_INPUT = {
  "~standard": { version: 1, vendor: "millrace", validate: (value: unknown) => ({ value }) },
} as const;

/** None unless `allow` names them. */
export function pageToolsIn({ tools }: Body, { allow }: Settings): Map<string, Tool> {
  if (!allow.includes("tools") || tools === undefined) return new Map();
  check(Array.isArray(tools) && tools.length <= MAX_TOOLS, "tools", `at most ${MAX_TOOLS} tools`);
  const declared = tools as { name?: unknown; description?: unknown; parameters?: unknown }[];
  return new Map(
    declared.map((tool, index) => {
      const { name, description, parameters } = tool ?? {};
      const isName = typeof name === "string" && /^[\w-]{1,64}$/.test(name);
      check(isName, `tools[${index}].name`, "1 to 64 letters, digits, _ or -");
      const jsonSchema = { type: "object", ...(isObject(parameters) && parameters) };
      const text = typeof description === "string" ? description : undefined;
      return [name, { description: text, inputSchema: ANY_INPUT, jsonSchema } as Tool];
    }),
  );
}

export function withPageTools(port: Port, pageTools: Map<string, Tool>): Port {
  if (pageTools.size === 0) return port;
  return {
    ...port,
    drive(activeRun) {
      activeRun.request.pageTools = pageTools;
      return port.drive(activeRun);
    },
  };
}
