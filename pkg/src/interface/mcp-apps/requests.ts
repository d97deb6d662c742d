// What a view may ask of its host, and on what terms.

import type { Tool, ToolSet } from "../../shim/agent/tool.js";
import type { Chat } from "../../conversation/chat/types.js";
import { fill } from "../element/labels.js";
import { revealed } from "../element/revealed.js";
import type { Message, ViewNotes } from "../../shim/message.js";
import { grantsIn } from "../../shim/run/grants.js";
import { isObject } from "../../shim/run/input.js";
import { toModelOutput } from "../../tools/mcp/content.js";
import { isVisibleTo, type Origin, originOf } from "../../tools/mcp/origin.js";
import { callTool, SILENCE_MS } from "../../tools/mcp/sdk.js";
import { inSession } from "../../tools/mcp/session.js";
import type { McpContent } from "../../tools/mcp/types.js";
import { randomId } from "../../shim/random.js";
import type { Handlers, Params } from "./channel.js";
import type { SandboxFrame } from "./frame.js";
import type { ViewLabels } from "./types.js";

export interface Host {
  chat: Chat;
  origin: Origin;
  frame: SandboxFrame;
  title: string;
  labels: ViewLabels;
  signal: AbortSignal;
  listTools(): Promise<ToolSet>;
  notes(): ViewNotes;
  save(change: ViewNotes): Promise<void>;
}

export function requestHandlers(host: Host): Handlers {
  const { chat, frame, labels, title } = host;
  const { client } = host.origin;
  return {
    ping() {},
    "notifications/message"() {},
    "tools/call": (params) => callServerTool(host, params),

    "resources/read"({ uri }) {
      if (typeof uri !== "string") throw new Error("`uri` must be a string.");
      return inSession(client, () => client.readResource?.({ uri }));
    },
    "resources/list": (params) => inSession(client, () => client.listResources?.(pageIn(params))),
    "resources/templates/list": (params) =>
      inSession(client, () => client.listResourceTemplates?.(pageIn(params))),

    async "ui/open-link"({ url }) {
      const target = typeof url === "string" && URL.canParse(url) ? new URL(url) : undefined;
      if (!target || !/^https?:$/.test(target.protocol)) return { isError: true };
      // An address can carry data past the view's policy, so none opens behind the person's back.
      if (!frame.isInUse) {
        const prompt = { title: fill(labels.viewLink, { name: title }), details: target.href };
        if ((await frame.ask({ ...prompt, choices: ["open", "cancel"] })) !== "open")
          return { isError: true };
      }
      open(target, "_blank", "noopener,noreferrer");
      return {};
    },

    async "ui/message"({ role = "user", content }) {
      const text = textIn(content);
      if (role !== "user" || !text.trim())
        throw new Error("A message must be the user's, and have text.");
      const prompt = { title: fill(labels.viewMessage, { name: title }), details: revealed(text) };
      if ((await frame.ask({ ...prompt, choices: ["send", "cancel"] })) !== "send")
        return { isError: true };
      frame.setFullScreen(false);
      // That resolves only with the reply, which the view need not wait for.
      await Promise.race([chat.sendMessage(text), new Promise((done) => setTimeout(done))]);
      return {};
    },

    "ui/update-model-context"({ content = [], structuredContent }) {
      const texts = [textIn(content), structuredContent && JSON.stringify(structuredContent)];
      return host.save({ context: texts.filter(Boolean).join("\n") || undefined });
    },

    "ui/set-view-state"({ state }) {
      if (state !== null && !isObject(state))
        throw new Error("`state` must be an object, or null.");
      return host.save({ state: state ?? undefined });
    },
  };
}

function pageIn({ cursor }: Params): { cursor: string } | undefined {
  return typeof cursor === "string" ? { cursor } : undefined;
}

/** The specification has one block where its SDK has a list. */
function textIn(content: unknown): string {
  const blocks = [content].flat() as (McpContent | undefined)[];
  if (!blocks.every((block) => block?.type === "text" && typeof block.text === "string")) {
    throw new Error("This host takes only text content.");
  }
  return toModelOutput({ content: blocks as McpContent[] }).text;
}

async function callServerTool(
  host: Host,
  { name, arguments: input = {} }: Params,
): Promise<unknown> {
  const found = typeof name === "string" && (await findTool(host, name));
  if (!found) throw new Error("The view's server has no such tool for it.");
  if (!isObject(input)) throw new Error("`arguments` must be an object.");
  const { tool } = found;
  if (!(await isApproved(host, name, found, input))) throw new Error("The user denied the call.");

  host.signal.throwIfAborted();
  // The SDK would tell the server of an abort even after the call has ended.
  const controller = new AbortController();
  const abort = (): void =>
    controller.abort(new Error("The call was given up. Its outcome is unknown."));
  const timer = setTimeout(abort, Math.min(tool.timeoutMs || SILENCE_MS, 2 ** 31 - 1));
  host.signal.addEventListener("abort", abort);
  try {
    const params = { name, arguments: input as Params };
    return await callTool(host.origin.client, params, { signal: controller.signal });
  } finally {
    clearTimeout(timer);
    host.signal.removeEventListener("abort", abort);
  }
}

interface Found {
  tool: Tool;
  /** What the model calls it, if the model has it. */
  offeredAs?: string;
}

/** A tool that the app has kept from its agent is kept from the view too. */
async function findTool({ listTools, origin }: Host, name: string): Promise<Found | undefined> {
  let { hidden } = origin;
  for (const [offeredAs, tool] of Object.entries(await listTools())) {
    const other = originOf(tool);
    if (other?.client !== origin.client) continue;
    if (other.info.name === origin.info.name) hidden = other.hidden;
    if (other.info.name !== name) continue;
    return isVisibleTo("app", other.info) ? { tool: tool as Tool, offeredAs } : undefined;
  }
  const tool = hidden.get(name);
  const info = originOf(tool)?.info;
  return tool && info && isVisibleTo("app", info) ? { tool } : undefined;
}

async function isApproved(
  host: Host,
  name: string,
  { tool, offeredAs }: Found,
  input: object,
): Promise<boolean> {
  const { chat, frame, labels, signal } = host;
  const messages = (): Message[] => chat.getState().messages;
  const allowed = (): string[] => [host.notes().allowed ?? []].flat();
  const isGranted = (): boolean =>
    allowed().includes(name) || (!!offeredAs && grantsIn(messages()).includes(offeredAs));
  const { needsApproval } = tool;
  if (!needsApproval || isGranted()) return true;
  if (typeof needsApproval === "function") {
    const context = { toolCallId: randomId(), messages: messages(), signal, abortSignal: signal };
    if (!(await needsApproval(input, context))) return true;
  }

  const title = fill(labels.approval, { name: revealed(offeredAs ?? name) });
  const details = Object.keys(input).length > 0 ? revealed(JSON.stringify(input, null, 2)) : "";
  const choice = await frame.ask(
    { title, details, choices: ["approve", "always", "deny"] },
    isGranted,
  );
  // If that cannot be saved, the person is only asked again.
  if (choice === "always") host.save({ allowed: [...allowed(), name] }).catch(() => {});
  return choice !== "deny";
}
