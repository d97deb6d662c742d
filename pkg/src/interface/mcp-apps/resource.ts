import { textOfResource } from "../../tools/mcp/content.js";
import { type Origin, viewUriOf } from "../../tools/mcp/origin.js";
import { type Declared, parseDeclared } from "./policy.js";

const MAX_HTML_LENGTH = 16 * 1024 * 1024;
const VIEW_TYPE = /^text\/html\s*;\s*profile="?mcp-app"?\s*(;|$)/i;

export interface Resource {
  html: string;
  csp: Declared;
  hasBorder: boolean;
}

/** Reads a tool's view from its server. */
export async function readView({ client, info }: Origin): Promise<Resource> {
  const uri = viewUriOf(info) as string;
  const { contents = [] } = (await client.readResource?.({ uri })) ?? {};
  const resource = contents.find(({ mimeType = "" }) => VIEW_TYPE.test(mimeType));
  if (!resource) throw new Error(`${uri} is not of the type text/html;profile=mcp-app.`);
  if ((resource.text ?? resource.blob ?? "").length > MAX_HTML_LENGTH) {
    throw new Error(`${uri} has more than ${MAX_HTML_LENGTH} characters.`);
  }
  const { csp, prefersBorder } = Object(resource._meta?.ui) as Record<string, unknown>;
  return {
    html: textOfResource(resource),
    csp: parseDeclared(csp),
    hasBorder: prefersBorder !== false,
  };
}
