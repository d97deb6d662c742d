import type { ToolSet } from "../../shim/agent/tool.js";
import { callSafely, check } from "../../shim/error.js";
import { isToolPart, type Message, toolNameOf } from "../../shim/message.js";
import { type Origin, originOf, viewUriOf } from "../../tools/mcp/origin.js";
import { importLazily } from "../../shim/wasm/lazy.js";
import type { McpApps, McpAppsOptions, MountOptions } from "./types.js";
import type { ViewedCall, McpView } from "./view.js";

export type { McpApps, McpAppsOptions } from "./types.js";

const loadView = /* @__PURE__ */ importLazily(() => import("./view.js"), "McpView");

/**
 * Tells a server that its views can be drawn.
 *
 * @example
 * const client = new Client({ name: "shop", version: "1" }, { capabilities: mcpAppsCapabilities });
 */
export const mcpAppsCapabilities: { extensions: Record<string, { mimeTypes: string[] }> } = {
  extensions: { "io.modelcontextprotocol/ui": { mimeTypes: ["text/html;profile=mcp-app"] } },
};

/**
 * Draws the views of MCP tools: as the element's `apps`, or through `mount` in your own interface.
 *
 * @example
 * const apps = mcpApps({ tools, proxy: "https://views.example.net/proxy.html" });
 * document.querySelector("millrace-chat")!.apps = apps;
 */
export function mcpApps(options: McpAppsOptions): McpApps {
  check(options?.tools, "tools", "the agent's tools");
  const { tools, timeoutMs = 15_000, onError = warn } = options;
  check(timeoutMs > 0, "timeoutMs", "above 0");
  if (!options.proxy) return { mount: () => () => {} };
  const proxy = checkProxy(options.proxy);

  /** The calls of a thread that opens share one listing. */
  let listing: Promise<ToolSet> | undefined;
  const listTools = (): Promise<ToolSet> =>
    (listing ??= Promise.resolve()
      .then(() => (typeof tools === "function" ? tools() : tools))
      .finally(() => (listing = undefined)));

  function mount(container: Element, mounting: MountOptions): () => void {
    const { chat, toolCallId } = mounting;
    let call: ViewedCall | undefined;
    /** Stands for one call's view, from before it has loaded. */
    let slot: { view?: McpView } = {};
    const fail = (error: Error): void => callSafely(onError, error, toolCallId);

    async function open(own: typeof slot, name: string): Promise<void> {
      const origin = viewOriginOf(await listTools(), name);
      if (!origin) return;
      const { McpView } = await loadView();
      if (own !== slot || !call) return;
      own.view = new McpView(
        { ...mounting, container, origin, proxy, timeoutMs, listTools, fail },
        call,
      );
    }

    function follow(now: ViewedCall | undefined): void {
      const before = call;
      call = now;
      if (now && now.message.id === before?.message.id) return slot.view?.update(now);
      // Another thread or branch may have a call with the same id.
      void slot.view?.close();
      slot = {};
      if (now) open(slot, toolNameOf(now.part)).catch(fail);
    }

    const unsubscribe = chat.subscribe(({ messages }) => follow(find(messages, toolCallId, call)));
    return () => {
      unsubscribe();
      follow(undefined);
    };
  }
  return { mount };
}

function viewOriginOf(tools: ToolSet, name: string): Origin | undefined {
  const origin = originOf(tools[name]);
  return origin && viewUriOf(origin.info) ? origin : undefined;
}

/** A delta in another message must not cost a search. */
function find(
  messages: Message[],
  toolCallId: string,
  known: ViewedCall | undefined,
): ViewedCall | undefined {
  if (known && messages[known.index] === known.message) return known;
  for (let index = messages.length - 1; index >= 0; index--) {
    const message = messages[index] as Message;
    const part = message.parts.filter(isToolPart).find((one) => one.toolCallId === toolCallId);
    if (part) return { index, message, part };
  }
  return undefined;
}

/** On the page's own origin, the proxy's frame would be no barrier. */
function checkProxy(proxy: string | URL): URL {
  const url = URL.canParse(proxy) ? new URL(proxy) : undefined;
  const isForeign = url && /^https?:$/.test(url.protocol) && url.origin !== globalThis.origin;
  check(isForeign, "proxy", "an http or https URL on another origin than the page's");
  return url;
}

function warn(error: Error): void {
  console.warn("[millrace] A tool's view is not shown:", error);
}
