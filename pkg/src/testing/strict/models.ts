// Looks a model up in the table that the core fits its requests by (src/dialect/models).

import { table } from "../../../generated/models.js";
import type { MockRequest } from "../request.js";

const EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];
const NEWEST = 2 ** 16 - 1;

type Row = (typeof table)[number];

export type ModelRules = Omit<Row["takes"], "efforts"> & { efforts: string[] };

/** `undefined` for an id of no known family, of which nothing is refused. */
export function modelOf(request: MockRequest): ModelRules | undefined {
  const id = idOf(request).toLowerCase();
  const row = table.find(({ scope, family, variant, until }) => {
    const version = versionAfter(id, family);
    const hasVariant = !variant || endOfWord(id, variant) !== undefined;
    return version !== undefined && hasVariant && version <= until && isIn(scope, id, request);
  });
  const efforts = EFFORTS.filter((_, bit) => Number(row?.takes.efforts) & (1 << bit));
  return row && { ...row.takes, efforts };
}

export function idOf({ url, body }: MockRequest): string {
  const inPath = /\/models?\/([^/:?]+)[:/][\w-]+(\?|$)/.exec(url)?.[1];
  return String(body.model ?? decodeURIComponent(inPath ?? ""));
}

export function isAt({ url }: MockRequest, domain: string): boolean {
  return !!/^https:\/\/([^/?:]+)/.exec(url)?.[1]?.endsWith(domain);
}

function isIn(scope: Row["scope"], id: string, request: MockRequest): boolean {
  return {
    Anywhere: true,
    Maker: request.dialect !== "bedrock" && !/[/:]/.test(id),
    Groq: isAt(request, "groq.com"),
    Mistral: isAt(request, "mistral.ai"),
    Bedrock: request.dialect === "bedrock",
    Gemini: request.dialect === "gemini",
  }[scope];
}

function endOfWord(id: string, words: string): number | undefined {
  const choices = words.replaceAll(".", "\\.").replaceAll("*", "[a-z]*");
  const found = words && new RegExp(`(?<![a-z])(${choices})(?![a-z])`).exec(id);
  return found ? found.index + found[0].length : undefined;
}

/** `undefined` for an id of another family. */
export function versionAfter(id: string, family: string): number | undefined {
  const end = endOfWord(id, family);
  return end === undefined ? undefined : versionIn(id.slice(end));
}

/** `major * 100 + minor`. The first number of an id counts only if it is no date or revision. */
function versionIn(rest: string): number {
  const numbers = /(?:^|[^a-z\d])(v?\d+|\do)(?![a-z\d])(?:[^a-z\d](\d|1\d(?![^a-z\d]\d+\b))\b)?/;
  const [, major = "", minor = 0] = numbers.exec(rest.replace(/^-v/, "")) ?? [];
  return /^[1-9]o?$/.test(major) ? parseInt(major) * 100 + Number(minor) : NEWEST;
}
