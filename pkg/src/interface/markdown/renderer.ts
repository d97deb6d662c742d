import { type Block, isSame } from "./blocks.js";
import { Document } from "./document.js";
import { drawBlocks, type Remembered } from "./draw/blocks.js";
import { type DrawContext, SETTINGS, STREAMING } from "./draw/context.js";
import { type Mark, markOf } from "./marks.js";
import type { MarkdownElement } from "./nodes.js";
import {
  type Citation,
  defaultLabels,
  type MarkdownLabels,
  type RenderOptions,
} from "./options.js";
import { Pacer } from "./pacer.js";

/** What references may copy from links' definitions, in characters, unless the text is longer. */
const COPY_ALLOWANCE = 2 ** 20;

interface Drawing {
  element: MarkdownElement;
  /** What it depends on, besides its block, and the blocks that were drawn as parts of it. */
  topics: string[];
  parts: Block[];
  /** The round in which it was made, or was last found to hold. */
  round: number;
  /** What was left of the allowance before it, and how much of that it asked for. */
  room: number;
  copied: number;
}

/**
 * Turns one growing text into nodes. It holds all the state and behaviour, so that a framework's
 * component has only to draw the nodes, and to ask for them again when it is told of a change.
 */
export class Renderer {
  /** Counts the changes that did not come from the text, such as colours that are ready. */
  version = 0;

  #document = this.#newDocument();
  #blocks: Block[] = [];
  #text: string | undefined;
  #settings: unknown[] = [];
  #citations: Citation[] = [];
  #listener: (() => void) | undefined;
  #isDue = false;

  readonly #pacer = new Pacer(() => this.#notify());
  readonly #drawings = new WeakMap<Block, Drawing>();
  #current: Pick<Drawing, "topics" | "parts"> | undefined;
  /** By topic, the round in which it last changed. A round ends with each change. */
  readonly #changes = new Map<string, number>();
  #round = 0;
  /** What is left of the allowance, at the block that is being drawn. */
  #room = 0;

  readonly #context: DrawContext = {
    labels: defaultLabels,
    imageOrigins: [],
    isStreaming: false,
    isStatic: false,
    isStopped: false,
    marks: new Map(),
    accepted: new Set(),
    copies: new Map(),
    formulas: new Map(),
    definition: (label) => {
      const found = this.#document.definition(label);
      const size = found ? found.href.length + found.title.length : 0;
      this.#room -= size;
      // A short text must not become a huge page, so past the allowance a reference is plain text.
      return size > 0 && this.#room < 0 ? undefined : found;
    },
    depend: (topic) => void this.#current?.topics.push(topic),
    change: (topic) => {
      this.#outdate(topic);
      this.#notify();
    },
  };

  /** `isStatic` is for a server and for hydration, whose nodes must be the same. */
  render(whole: string, options: RenderOptions, isStatic = false): MarkdownElement[] {
    const context = this.#context;
    const { streaming: isStreaming = false, imageOrigins = [], onCitationClick } = options;
    const text = this.#pacer.show(whole, isStreaming && !!this.#listener);
    const labels = { ...defaultLabels };
    for (const name of Object.keys(labels) as (keyof MarkdownLabels)[])
      labels[name] = options.labels?.[name] ?? labels[name];
    const settings = [isStatic, !onCitationClick, ...Object.values(labels), ...imageOrigins];
    if (!isSame(settings, this.#settings)) this.#outdate(SETTINGS);
    this.#settings = settings;

    const before = this.#text ?? "";
    if (isStreaming !== context.isStreaming) this.#outdate(STREAMING);
    if (text !== this.#text || isStreaming !== context.isStreaming) {
      if (!this.#document.isContinuedBy(text)) {
        this.#document = this.#newDocument();
        context.formulas.clear();
      }
      this.#blocks = this.#document.read((this.#text = text), isStreaming);
    }
    const citations = options.citations?.filter((citation) => citation?.end <= text.length) ?? [];
    if (context.marks.size > 0 && text.slice(0, before.length) !== before) this.#cite([], text);
    if (!isSame(citations, this.#citations)) this.#cite(citations, text);
    Object.assign(context, { labels, imageOrigins, isStreaming, isStatic, onCitationClick });
    // It grows in steps, so that a delta seldom changes it.
    this.#room = Math.max(COPY_ALLOWANCE, 4 * 2 ** Math.ceil(Math.log2(text.length)));
    return drawBlocks(this.#blocks, context, this.#remembered);
  }

  /** Calls `listener` when `render` would give other nodes for the same text. */
  readonly subscribe = (listener: () => void): (() => void) => {
    const context = this.#context;
    this.#listener = listener;
    if (context.isStopped) {
      // Work may have been dropped meanwhile.
      for (const [source, math] of context.formulas) if (!math) context.formulas.delete(source);
      context.isStopped = false;
      context.change(SETTINGS);
    }
    return () => {
      this.#listener = undefined;
      context.isStopped = true;
    };
  };

  /** Only the blocks that gain or lose a mark are drawn again. */
  #cite(citations: Citation[], text: string): void {
    const earlier = this.#context.marks;
    const marks = (this.#context.marks = new Map<string, Mark>());
    for (const citation of (this.#citations = citations)) {
      const key = JSON.stringify(citation);
      marks.set(key, earlier.get(key) ?? markOf(citation, text));
    }
    for (const [key, { line }] of [...earlier, ...marks]) {
      if (earlier.has(key) && marks.has(key)) continue;
      for (
        let block, blocks = this.#blocks;
        (block = blocks.findLast((it) => it.line <= line));
        blocks = block.children
      )
        this.#drawings.delete(block);
    }
  }

  #notify(): void {
    this.version++;
    if (this.#isDue) return;
    this.#isDue = true;
    queueMicrotask(() => {
      this.#isDue = false;
      this.#listener?.();
    });
  }

  #newDocument(): Document {
    return new Document((label) => this.#outdate(`label ${label}`));
  }

  #outdate(topic: string): void {
    this.#changes.set(topic, ++this.#round);
  }

  readonly #remembered: Remembered = (block, draw) => {
    const outer = this.#current;
    outer?.parts.push(block);
    const room = this.#room;
    let drawing = this.#drawings.get(block);
    if (!drawing || !this.#holds(block) || !hasSameLinks(drawing, room)) {
      const needs = (this.#current = { topics: [], parts: [] });
      const element = draw();
      drawing = { ...needs, element, round: this.#round, room, copied: room - this.#room };
      this.#drawings.set(block, drawing);
      this.#current = outer;
    }
    this.#room = room - drawing.copied;
    return drawing.element;
  };

  #holds(block: Block): boolean {
    const drawing = this.#drawings.get(block);
    if (!drawing || drawing.round === this.#round) return Boolean(drawing);
    const isOutdated = (topic: string): boolean => this.#changes.get(topic)! > drawing.round;
    if (drawing.topics.some(isOutdated) || !drawing.parts.every((part) => this.#holds(part)))
      return false;
    drawing.round = this.#round;
    return true;
  }
}

/** Whether the drawing's references would come out the same with this much of the allowance left. */
function hasSameLinks(drawing: Drawing, room: number): boolean {
  return drawing.room === room || drawing.copied <= Math.max(0, Math.min(drawing.room, room));
}
