// What the model reads of MCP's content.

import type { McpContent, McpResource, McpResult } from "./types.js";

const TEXT_TYPE = /^text\/|^application\/([\w.-]+\+)?(json|xml|x-yaml|yaml|javascript)\b/;

export function toModelOutput({ content = [], structuredContent }: McpResult): {
  text: string;
  files: { mediaType: string; url: string }[];
} {
  const texts: string[] = [];
  const files: { mediaType: string; url: string }[] = [];
  for (const block of content) {
    const data = block.data ?? block.resource?.blob;
    const mediaType = block.mimeType ?? block.resource?.mimeType ?? "application/octet-stream";
    const isText = block.resource && TEXT_TYPE.test(mediaType);
    if (data === undefined || isText) texts.push(textOfBlock(block));
    else files.push({ mediaType, url: `data:${mediaType};base64,${data}` });
  }
  if (texts.length === 0 && structuredContent !== undefined) {
    texts.push(JSON.stringify(structuredContent));
  }
  return { text: texts.join("\n"), files };
}

export function textOfResource({ text, blob = "" }: McpResource): string {
  return text ?? new TextDecoder().decode(Uint8Array.from(atob(blob), (at) => at.charCodeAt(0)));
}

function textOfBlock({ text, resource, uri, name, title, description }: McpContent): string {
  if (resource) return textOfResource(resource);
  if (text !== undefined || uri === undefined) return text ?? "";
  const names = [...new Set([name, title])].filter(Boolean).join(", ");
  return `${names ? `${names} (${uri})` : uri}${description ? `: ${description}` : ""}`;
}
