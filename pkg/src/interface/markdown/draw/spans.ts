import type { Token } from "markdown-it";
import { splitAtNumbers } from "../direction.js";
import { append, h, icon, type MarkdownElement, type MarkdownNode } from "../nodes.js";
import { parse } from "../syntax/parser.js";
import { type Env, LONGEST_TEXT } from "../syntax/state.js";
import { imageSource, linkTarget, staticImageSource, staticLinkTarget } from "../urls.js";
import { type DrawContext, SETTINGS, STREAMING } from "./context.js";
import { spend, typesetter } from "./engines.js";

/** Marks that are nested more deeply are shown as they were written. */
const DEEPEST = 24;
/** A text with more marks than this was made to be slow. */
const MOST_MARKS = 1000;
/** The tags that are drawn, if they have no attributes and are closed. A paragraph cannot hold a list. */
const TAGS = /^<(\/?)(su[bp]|kbd)>$/;
const CELL_TAGS = /^<(\/?)(su[bp]|kbd|[uo]l|li|details|summary)>$/;
const EMAIL = /(?<![\w.+/:-])([\w.+-]+@[\w-]+(?:\.[\w-]*[a-z])+)(?![\w-])/i;

/** A node that goes at an offset of a text, or after the code, formula or link that is there. */
export interface Insert {
  at: number;
  node: MarkdownElement;
}

export function verbatim(tag: string, text: string): MarkdownElement {
  return h(tag, { class: "md-verbatim" }, text ? [text] : []);
}

/** The text of a paragraph, a heading or a cell. */
export function drawText(
  text: string,
  isOpen: boolean,
  context: DrawContext,
  inserts: Insert[],
  isCell = false,
): MarkdownNode[] {
  const rest = (): MarkdownNode[] => inserts.map(({ node }) => node);
  if (text.length > LONGEST_TEXT || text.split(/[[*`<]/).length > MOST_MARKS)
    return [verbatim("span", text), ...rest()];
  const lookUp = (label: string) => (context.depend(`label ${label}`), context.definition(label));
  const env: Env = {
    references: new Proxy({}, { get: (_, label) => lookUp(label as string) }),
    isOpen,
    // Footnotes come at the end, so until then every reference is taken on trust.
    hasFootnote: (label) => !!lookUp(label) || (context.depend(STREAMING), context.isStreaming),
    insert(state) {
      // An image's description is parsed as a text of its own.
      if (state.linkLevel > 0 || state.src !== text) return undefined;
      while (inserts[0] && inserts[0].at <= state.pos)
        state.push("insert", "", 0).meta = { ...inserts.shift() };
      return inserts[0]?.at;
    },
  };
  const tokens = parse("inline", text, env);
  pairTags(tokens, isCell ? CELL_TAGS : TAGS, isOpen);
  return drawTokens(tokens, context).concat(rest());
}

/** Makes tags that pair up open and close an element, as emphasis does. The others stay text. */
function pairTags(tokens: Token[], tags: RegExp, isOpen: boolean): void {
  const open: Token[] = [];
  for (const token of tokens) {
    if (token.nesting > 0) open.push(token);
    // A tag that is still open where its emphasis or link ends has no partner.
    if (token.nesting < 0) open.length = open.findLastIndex(({ nesting }) => nesting > 0);
    const [, slash, tag] = (token.type === "html_inline" && tags.exec(token.content)) || [];
    if (!tag) continue;
    token.tag = tag;
    if (!slash) open.push(token);
    else if (open.at(-1)?.tag === tag) {
      open.pop()!.nesting = 1;
      token.nesting = -1;
    }
  }
  for (const token of isOpen ? open : []) {
    token.nesting = 1;
    tokens.push({ ...token, nesting: -1 } as Token);
  }
}

function drawTokens(tokens: Token[], context: DrawContext): MarkdownNode[] {
  const open: { token?: Token; nodes: MarkdownNode[] }[] = [{ nodes: [] }];
  let links = 0;
  tokens.forEach((token, index) => {
    if (token.tag === "a") links += token.nesting;
    if (token.nesting > 0) return void open.push({ token, nodes: [] });
    const inner = token.nesting < 0 ? open.pop()! : undefined;
    const { nodes } = open.at(-1)!;
    if (inner) return append(nodes, ...wrap(inner.token!, inner.nodes, open.length, context));
    // A formula on a line of its own needs no break.
    const isDisplay = (at: number): boolean => tokens[at]?.info === "display";
    if (token.tag === "br" && (isDisplay(index - 1) || isDisplay(index + 1))) return;
    append(nodes, ...drawLeaf(token, links > 0, context));
  });
  return open[0]!.nodes;
}

function wrap(
  token: Token,
  nodes: MarkdownNode[],
  depth: number,
  context: DrawContext,
): MarkdownNode[] {
  const { tag, markup } = token;
  if (tag === "a")
    return link(token.attrGet("href") as string, nodes, context, token.attrGet("title") as string);
  return depth > DEEPEST ? [markup, ...nodes, markup] : [h(tag === "s" ? "del" : tag, {}, nodes)];
}

function drawLeaf(token: Token, isInLink: boolean, context: DrawContext): MarkdownNode[] {
  const { type, content, markup } = token;
  switch (type) {
    case "softbreak":
    case "hardbreak":
      return [h("br")];
    case "html_inline":
      // Models have no other way of breaking a line in a table.
      return [/^<br ?\/?>$/i.test(content) ? h("br") : content];
    case "code_inline":
      return [h("code", { dir: "ltr" }, [content])];
    case "verbatim":
      return [markup.includes("\n") ? verbatim("span", markup) : markup];
    case "bare_link":
      return link(content, [token.info || markup], context);
    case "image":
      return [image(token, context)];
    case "maths":
      return [formula(token, context)];
    case "insert":
      return [token.meta!.node as MarkdownElement];
    case "footnote":
      return [footnoteReference(content)];
    default:
      if (isInLink || !content.includes("@")) return words(content);
      return content
        .split(EMAIL)
        .flatMap((text, index) =>
          index % 2 ? link(`mailto:${text}`, [text], context) : words(text),
        );
  }
}

function words(text: string): MarkdownNode[] {
  return splitAtNumbers(text).map((text, index) =>
    index % 2 ? h("bdo", { dir: "ltr" }, [text]) : text,
  );
}

/** Only its content, if the URL is not one to follow. */
export function link(
  url: string,
  nodes: MarkdownNode[],
  context: DrawContext,
  name?: string,
): MarkdownNode[] {
  if (!/^https?:\/\//.test(url)) context.depend(SETTINGS);
  const href = context.isStatic ? staticLinkTarget(url) : linkTarget(url)?.href;
  if (!href) return nodes;
  // The model's title must not hide where the link leads.
  const title = [name, href].filter(Boolean).join("\n");
  return [h("a", { href, title, target: "_blank", rel: "noopener noreferrer" }, nodes)];
}

/** An image's URL can carry the conversation away, or act as the user, so it waits for a click. */
function image(token: Token, context: DrawContext): MarkdownNode {
  const url = token.attrGet("src") as string;
  const alt = altOf(token);
  context.depend(SETTINGS);
  const source = (context.isStatic ? staticImageSource : imageSource)(url, context.imageOrigins);
  if (!source) return alt;
  const { src, host } = source;
  if (!host || context.accepted.has(url))
    return h("img", { part: "image", referrerpolicy: "no-referrer", alt, src });

  context.depend(`image ${url}`);
  const onClick = (event: Event): void => {
    // The image may be inside a link.
    event.preventDefault();
    context.accepted.add(url);
    context.change(`image ${url}`);
  };
  const button = h("button", { type: "button", class: "md-image", part: "button", title: src }, [
    icon("M2 3h12v10H2zM2 11l4-4 6 6M11 6v.01"),
    h("span", {}, [context.labels.loadImage.replace("{host}", () => host)]),
    " ",
    h("bdi", {}, alt ? [alt] : []),
  ]);
  return { ...button, onClick };
}

function altOf({ type, tag, content, markup, children }: Token): string {
  if (type === "image") return children!.map(altOf).join("");
  if (tag === "br") return " ";
  return /^(maths|verbatim|bare_link|footnote)$/.test(type) ? markup : content;
}

function formula({ content, markup, info }: Token, context: DrawContext): MarkdownElement {
  const { formulas } = context;
  context.depend(SETTINGS);
  context.depend(`formula ${markup}`);
  if (!context.isStatic && !formulas.has(markup)) {
    const typeset = () => formulas.set(markup, typesetter.module?.typeset(content, !!info));
    // Even a short formula takes some time.
    const size = 100 + content.length;
    if (typesetter.module && spend(size)) typeset();
    else {
      formulas.set(markup, undefined);
      typesetter.later(() => {
        if (context.isStopped) return;
        spend(size);
        typeset();
        context.change(`formula ${markup}`);
      });
    }
  }
  const math = formulas.get(markup);
  const kind = `${math ? "md-math" : "md-verbatim"}${info && " md-display"}`;
  // The source lies unseen over the formula. It is what a reader selects, copies and finds.
  const source = h("span", { class: "md-source", "aria-hidden": "true" }, [markup]);
  return h("span", { class: kind, dir: "ltr" }, math ? [math, source] : [markup]);
}

/** A button, since an `id` would not be unique among replies, nor be found in a shadow root. */
function footnoteReference(label: string): MarkdownElement {
  const onClick = ({ target }: Event): void => {
    const notes = (target as Element).closest("[part=markdown]")!.querySelectorAll(".md-footnote");
    const isMeant = (note: Element): boolean =>
      note.firstElementChild?.textContent?.toLowerCase() === label.slice(1).toLowerCase();
    (Array.from(notes).find(isMeant) as HTMLElement | undefined)?.focus();
  };
  const button = h("button", { type: "button", class: "md-reference" }, [label.slice(1)]);
  return h("sup", {}, [{ ...button, onClick }]);
}
