// An MCP tool with a view. The object below stands in for a client and its server, so that the demo needs no service.

import { mcpApps } from "millrace/mcp-apps";
import { liveMcpTools } from "millrace/tools";
import view from "./bill-view.html?raw";

const uri = "ui://bill/view.html";
const numbers = { euros: { type: "number" }, people: { type: "integer", minimum: 1 } };

const splitBill = {
  name: "splitBill",
  title: "Split the bill",
  description: "Split a bill, and let the user choose the tip",
  inputSchema: { type: "object", properties: numbers, required: ["euros", "people"] },
  _meta: { ui: { resourceUri: uri } },
};

export const billTools = liveMcpTools(
  {
    listTools: async () => ({ tools: [splitBill] }),
    readResource: async () => ({
      contents: [{ uri, mimeType: "text/html;profile=mcp-app", text: view }],
    }),
    callTool({ arguments: bill }) {
      const share = (Number(bill?.euros) / Number(bill?.people)).toFixed(2);
      return {
        content: [{ type: "text", text: `€${share} each, before the tip.` }],
        structuredContent: bill,
      };
    },
  },
  { needsApproval: false },
);

/** `npm start` serves a proxy. The static site has none, and shows the usual card. */
export const proxy: string | undefined = import.meta.env.VITE_MCP_PROXY;

export const apps = mcpApps({ tools: billTools, proxy });
