import type { Block } from "../blocks.js";
import { h, icon, type MarkdownElement, type MarkdownNode } from "../nodes.js";
import { type DrawContext, SETTINGS } from "./context.js";
import { grouped } from "./groups.js";
import { highlighter, spend } from "./engines.js";

const COPIED_MS = 2000;
const ICONS = {
  copyCode: "M5.5 5.5h8v8h-8zM10.5 3V2.5h-8v8H3",
  copied: "m3 8.5 3.5 3.5L13 4.5",
  copyFailed: "m4 4 8 8m0-8-8 8",
};

interface Piece {
  node: MarkdownElement;
  /** What the highlighter needs for the next piece. Absent until this one is coloured. */
  lead?: string;
}

const pieces = new WeakMap<Block, Piece>();
const broken = new WeakMap<MarkdownElement, MarkdownElement>();
/** The first pieces of the blocks that have a job in the queue. */
const waiting = new WeakSet<Block>();

export function drawCode(block: Block, context: DrawContext): MarkdownElement {
  const { children, info, key, isOpen } = block;
  const language = info.split(/\s/, 1)[0]!;
  context.depend(SETTINGS);
  context.depend(`code ${key}`);
  if (language && !context.isStatic) colour(block, language, context);

  let code = "";
  const lines: MarkdownNode[] = [];
  children.forEach((piece, index) => {
    const { node } = pieces.get(piece) ?? keep(piece, piece.text ? [piece.text] : []);
    const isLast = index === children.length - 1;
    code += isLast ? piece.text : `${piece.text}\n`;
    // Between two pieces a line break takes no room, but it is part of the text.
    // An empty last line is drawn only if its own break is inside the piece.
    if (isLast) lines.push(node);
    else if (piece.text.endsWith("\n")) lines.push(withBreak(node), "");
    else lines.push(node, "\n");
  });
  const groups = grouped(lines, 0, (nodes) =>
    h("span", { class: "md-pieces" }, nodes.filter(Boolean)),
  );
  const kind = children.length > 1 ? "md-code md-long" : "md-code";
  const element = h("div", { class: kind, part: "code", dir: "ltr" }, [
    copyButton(code, key, context),
    h("div", { class: "md-language" }, language ? [language] : []),
    h("pre", { tabindex: "0" }, [h("code", {}, groups)]),
  ]);
  return { ...element, code: { code, language, streaming: isOpen } };
}

function keep(piece: Block, nodes: MarkdownNode[], lead?: string): Piece {
  const drawn = { node: h("span", { class: "md-lines" }, nodes), lead };
  pieces.set(piece, drawn);
  return drawn;
}

function withBreak(node: MarkdownElement): MarkdownElement {
  if (!broken.has(node)) broken.set(node, { ...node, children: [...node.children, "\n"] });
  return broken.get(node)!;
}

/** Colours as many pieces as this task has time for, and leaves the rest for later. */
function colour(block: Block, language: string, context: DrawContext, isJob = false): void {
  const { children, key, isOpen } = block;
  const engine = highlighter.module;
  if (engine && !engine.knows(language)) return;
  let lead: string | undefined = "";
  for (const [index, piece] of children.entries()) {
    if (pieces.get(piece)?.lead === undefined) {
      // The lines that are being written would flicker if they had to wait.
      const isUrgent = isOpen && index >= children.length - 2;
      if (!engine || !(isUrgent || spend(piece.text.length))) break;
      const coloured = engine.highlight(piece.text, language, lead!);
      keep(piece, coloured.nodes, coloured.lead);
    }
    lead = pieces.get(piece)!.lead;
  }
  if (children.length === 0 || pieces.get(children.at(-1)!)?.lead !== undefined) return;
  if (!isJob && waiting.has(children[0]!)) return;
  waiting.add(children[0]!);
  highlighter.later(() => {
    waiting.delete(children[0]!);
    if (context.isStopped) return;
    colour(block, language, context, true);
    context.change(`code ${key}`);
  }, isJob);
}

function copyButton(code: string, key: string, context: DrawContext): MarkdownElement {
  const { copies, labels } = context;
  const state = copies.get(key)?.outcome ?? "copyCode";
  const onClick = async (): Promise<void> => {
    const copy = { outcome: "copied" as "copied" | "copyFailed" };
    try {
      await navigator.clipboard.writeText(code);
    } catch {
      copy.outcome = "copyFailed";
    }
    copies.set(key, copy);
    context.change(`code ${key}`);
    setTimeout(() => {
      if (copies.get(key) === copy) copies.delete(key);
      context.change(`code ${key}`);
    }, COPIED_MS);
  };
  const attributes = { type: "button", class: "md-copy", part: "button" };
  const names = { "aria-label": labels[state], title: labels[state] };
  return { ...h("button", { ...attributes, ...names }, [icon(ICONS[state])]), onClick };
}
