// What the model reads of MCP's content.

import { decodeText } from "../../shim/files/text.js";
import type { McpContent, McpResource, McpResult } from "./types.js";

const TEXT_TYPE = /^text\/|^application\/([\w.-]+\+)?(json|xml|x-yaml|yaml|javascript)\b/i;
const UNKNOWN_TYPE = "application/octet-stream";

type ShownFile = { mediaType: string; url: string };
type Shown = { text?: string; file?: ShownFile };

export function toModelOutput({ content = [], structuredContent }: McpResult): {
  text: string;
  files: ShownFile[];
} {
  const shown = content.map(showBlock);
  const texts = shown.flatMap(({ text }) => (text?.trim() ? text : []));
  // A server that writes a text has said in it what the model is to read of the data.
  const hasText = content.some(({ text }) => text?.trim());
  if (!hasText && structuredContent !== undefined) texts.push(JSON.stringify(structuredContent));
  return { text: texts.join("\n"), files: shown.flatMap(({ file }) => file ?? []) };
}

/** Gives `undefined` for a blob that is not text in its stated encoding, or else in Unicode. */
export function textOfResource({ text, blob = "", mimeType }: McpResource): string | undefined {
  if (text !== undefined) return text;
  try {
    const bytes = Uint8Array.from(atob(blob), (letter) => letter.charCodeAt(0));
    const decoded = decodeText(bytes, /;\s*charset="?([\w-]+)/i.exec(mimeType ?? "")?.[1]);
    return decoded?.includes("\0") ? undefined : decoded;
  } catch {
    return undefined;
  }
}

function showBlock(block: McpContent): Shown {
  const { type, text, data, mimeType, resource, uri, name, title, description } = block;
  if (resource) return showResource(resource);
  if (data?.trim()) return { file: fileOf(data, mimeType) };
  if (data !== undefined) return { text: `[The tool gave an empty ${type}.]` };
  if (text !== undefined || uri === undefined) return { text };
  const names = [...new Set([name, title])].filter(Boolean).join(", ");
  return { text: `${names ? `${names} (${uri})` : uri}${description ? `: ${description}` : ""}` };
}

/** The address comes too, since the model may need it to cite the resource or to ask for it. */
function showResource(resource: McpResource): Shown {
  const { uri, blob, mimeType = UNKNOWN_TYPE } = resource;
  if (blob?.trim() && !TEXT_TYPE.test(mimeType)) {
    return { text: `Resource ${uri} (${mimeType}) is attached.`, file: fileOf(blob, mimeType) };
  }
  const text = textOfResource(resource);
  if (text === undefined) return { text: `Resource ${uri} is not shown: its encoding is unknown.` };
  return { text: text ? `Resource ${uri}:\n${text}` : `Resource ${uri} is empty.` };
}

function fileOf(base64: string, mediaType = UNKNOWN_TYPE): ShownFile {
  return { mediaType, url: `data:${mediaType};base64,${base64}` };
}
