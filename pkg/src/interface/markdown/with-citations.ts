// Turns a message's sources, and the spans that they keep, into what `Markdown` takes.

import type { MessagePart, Span, TextPart } from "../../shim/message.js";
import { isSame } from "./blocks.js";
import type { Citation } from "./options.js";

/** A page or, without `url`, a document. Only one that is cited has a `number`. */
export type Source = Partial<Pick<Citation, "number" | "url" | "title">>;

export type CitedText = TextPart & { citations?: readonly Citation[] };

export type CitedPart<Part> = Exclude<Part, { type: "text" }> | CitedText;

export interface Cited<Part> {
  parts: CitedPart<Part>[];
  sources: Source[];
}

interface Support {
  span: Span;
  source: Source;
}

/** Parts and citations that have not changed keep their identity, so that they are not drawn again. */
const texts = new WeakMap<TextPart, { inputs: unknown[]; part: CitedText }>();
const citations = new WeakMap<Span, Citation>();
/** By a message's first part. */
const latest = new WeakMap<object, { given: MessagePart[]; result: Cited<MessagePart> }>();

/**
 * Readies a message's parts for `Markdown`. Each text gets its `citations`, and texts that a
 * provider has cut at a citation are joined. `sources` has each source once: first those that are
 * cited, numbered in the order of their first marks, and then the rest.
 *
 * @example
 * const { parts, sources } = withCitations(messages.at(-1)!.parts);
 * for (const part of parts) {
 *   if (part.type !== "text") continue;
 *   createMarkdown(document.body).update(part.text, { citations: part.citations });
 * }
 */
export function withCitations<Part extends { type: string }>(parts: readonly Part[]): Cited<Part> {
  const given = parts as readonly MessagePart[];
  const [first = {}] = given;
  const earlier = latest.get(first);
  const result = (earlier && afterDelta(earlier.given, earlier.result, given)) ?? cite(given);
  latest.set(first, { given: [...given], result });
  return result as Cited<Part>;
}

/** The result, if only the last text has grown since `before`. A delta then reads no span again. */
function afterDelta(
  before: MessagePart[],
  result: Cited<MessagePart>,
  now: readonly MessagePart[],
): Cited<MessagePart> | undefined {
  const was = before.at(-1);
  const is = now.at(-1);
  if (was?.type !== "text" || is?.type !== "text" || is.state !== "streaming") return undefined;
  // Whether it joins the text before it depends on its first character.
  if (was.text[0] !== is.text[0] || !isSame(before.slice(0, -1), now.slice(0, -1)))
    return undefined;
  if (was === is) return result;
  const parts = [...result.parts];
  const index = parts.findLastIndex(({ type }) => type === "text");
  const { text, citations } = parts[index] as CitedText;
  const start = text.slice(0, text.length - was.text.length);
  parts[index] =
    start || citations || "citations" in is ? { ...is, text: start + is.text, citations } : is;
  return { ...result, parts };
}

function cite(parts: readonly MessagePart[]): Cited<MessagePart> {
  const known = new Map<string, Source>();
  const cited: Source[] = [];
  const shown = stepsOf(parts).flatMap((step) => {
    const found = step.filter(isSource);
    if (found.length === 0 && !step.some((part) => "citations" in part)) return step;
    const supports = found.flatMap((part) => {
      const source = sourceOf(part, known);
      return spansOf(part).map((span) => ({ span, source }));
    });
    return citeStep(step, supports, cited);
  });
  const rest = [...known.values()].filter(({ number }) => !number);
  return { parts: shown, sources: [...cited, ...rest] };
}

type SourcePart = Extract<MessagePart, { sourceId: string }>;

function isSource(part: MessagePart): part is SourcePart {
  return part.type === "source-url" || part.type === "source-document";
}

function stepsOf(parts: readonly MessagePart[]): MessagePart[][] {
  const steps: MessagePart[][] = [[]];
  for (const part of parts) {
    if (part.type === "step-start") steps.push([]);
    steps.at(-1)!.push(part);
  }
  return steps;
}

/** A backend's parts are kept as they came, so any field may hold any JSON. */
function sourceOf(part: SourcePart, known: Map<string, Source>): Source {
  const [url, title, filename, id] = ["url", "title", "filename", "sourceId"].map((name) => {
    const value = (part as Record<string, unknown>)[name];
    return (typeof value === "string" && value) || undefined;
  });
  const key = url ?? JSON.stringify((title ?? filename) ? [title, filename] : (id ?? null));
  const source = known.get(key) ?? (url ? { url } : {});
  if (title ?? filename) source.title ??= title ?? filename;
  known.set(key, source);
  return source;
}

function spansOf({ providerMetadata }: SourcePart): Span[] {
  const spans: unknown = providerMetadata?.millrace?.spans;
  const isSpan = (span: Span): boolean =>
    Number.isInteger(span?.start) && Number.isInteger(span.end);
  return Array.isArray(spans) ? spans.filter(isSpan) : [];
}

/** Numbers each source that is new to `cited`, and adds it there. */
function citeStep(step: MessagePart[], supports: Support[], cited: Source[]): MessagePart[] {
  supports.sort((one, other) => one.span.end - other.span.end);
  let offset = 0;
  let next = 0;
  return withPiecesGathered(step, supports).map((pieces) => {
    if (!Array.isArray(pieces)) return pieces;
    const from = offset;
    for (const { text } of pieces) offset += text.length;
    const own = new Map<string, Citation>();
    for (let support; (support = supports[next]) && support.span.end <= offset; next++) {
      const { span, source } = support;
      if (span.end <= from) continue;
      source.number ??= cited.push(source);
      own.set(`${source.number} ${span.end}`, citationOf(span, source, from));
    }
    return joined(
      pieces,
      [...own.values()].sort((one, other) => one.end - other.end || one.number - other.number),
    );
  });
}

/** The step's parts, with a list of pieces in the place of each text. */
function withPiecesGathered(
  step: MessagePart[],
  supports: Support[],
): (MessagePart | TextPart[])[] {
  const edges = new Set(supports.flatMap(({ span }) => [span.start, span.end]));
  const gathered: (MessagePart | TextPart[])[] = [];
  let pieces: TextPart[] | undefined;
  let offset = 0;
  for (const part of step) {
    if (part.type !== "text") {
      if (!isSource(part)) pieces = undefined;
      gathered.push(part);
      continue;
    }
    // A block that still streams has no span yet, so a cut is also known by its place in a sentence.
    const isCut =
      pieces &&
      ((edges.has(offset) && !isWhole(pieces.at(-1)!)) ||
        isMidSentence(pieces.at(-1)!.text, part.text));
    if (isCut) pieces!.push(part);
    else gathered.push((pieces = [part]));
    offset += part.text.length;
  }
  return gathered;
}

/** A message of OpenAI's is whole, even if a span ends with it. */
function isWhole({ providerMetadata }: TextPart): boolean {
  return providerMetadata?.openai !== undefined;
}

function isMidSentence(before: string, after: string): boolean {
  return /[\s,:(*、，：]/.test(before.slice(-1)) || /[\s.,;:)。、，]/.test(after.slice(0, 1));
}

function citationOf(span: Span, source: Source, from: number): Citation {
  const citation = {
    ...source,
    start: Math.max(0, span.start - from),
    end: span.end - from,
  } as Citation;
  const earlier = citations.get(span);
  if (earlier && isSame(Object.values(earlier), Object.values(citation))) return earlier;
  citations.set(span, citation);
  return citation;
}

/** A backend may have put `citations` of its own shape on a text, which these replace. */
function joined(pieces: TextPart[], own: Citation[]): CitedText {
  const last = pieces.at(-1)!;
  if (pieces.length === 1 && own.length === 0 && !("citations" in last)) return last;
  const inputs = [...pieces, ...own];
  const earlier = texts.get(last);
  if (earlier && isSame(earlier.inputs, inputs)) return earlier.part;
  const part = {
    ...last,
    text: pieces.reduce((text, piece) => text + piece.text, ""),
    citations: own,
  };
  texts.set(last, { inputs, part });
  return part;
}
