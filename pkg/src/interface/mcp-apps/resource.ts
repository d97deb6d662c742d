import { textOfResource } from "../../tools/mcp/content.js";
import { type Origin, viewUriOf } from "../../tools/mcp/origin.js";
import { pagesOf } from "../../tools/mcp/pages.js";
import { inSession } from "../../tools/mcp/session.js";
import type { McpClient } from "../../tools/mcp/types.js";
import { type Declared, parseDeclared } from "./policy.js";

const MAX_HTML_LENGTH = 16 * 1024 * 1024;
const VIEW_TYPE = /^text\/html\s*;\s*profile="?mcp-app"?\s*(;|$)/i;

export interface Resource {
  html: string;
  csp: Declared;
  hasBorder: boolean;
  /** The display modes that it says it can be shown in. */
  modes: unknown;
}

/** Reads a tool's view from its server. */
export async function readView({ client, info }: Origin): Promise<Resource> {
  const uri = viewUriOf(info) as string;
  const { contents = [] } = (await inSession(client, () => client.readResource?.({ uri }))) ?? {};
  const resource = contents.find(({ mimeType = "" }) => VIEW_TYPE.test(mimeType));
  if (!resource) throw new Error(`${uri} is not of the type text/html;profile=mcp-app.`);
  if ((resource.text ?? resource.blob ?? "").length > MAX_HTML_LENGTH) {
    throw new Error(`${uri} has more than ${MAX_HTML_LENGTH} characters.`);
  }
  const html = textOfResource(resource);
  if (html === undefined) throw new Error(`${uri} is not text in a known encoding.`);
  const settings = resource._meta?.ui ?? (await listedSettings(client, uri));
  const { csp, prefersBorder, availableDisplayModes } = Object(settings) as Record<string, unknown>;
  return {
    html,
    csp: parseDeclared(csp),
    hasBorder: prefersBorder !== false,
    modes: availableDisplayModes,
  };
}

/** A view's `_meta.ui` may be on its entry in the server's list alone. */
async function listedSettings(client: McpClient, uri: string): Promise<unknown> {
  const list = client.listResources?.bind(client);
  if (!list) return undefined;
  try {
    for await (const { resources } of pagesOf(list)) {
      const entry = resources.find((listed) => listed.uri === uri);
      if (entry) return entry._meta?.ui;
    }
  } catch {
    // A server need not list its resources. The view then gets the strictest policy.
  }
  return undefined;
}
