/** The attributes of the element that holds a text's nodes, outside `<millrace-chat>`. */
export const ROOT = { class: "millrace-markdown", part: "markdown" };

/**
 * The rules for all that is drawn, to be nested in one for the root.
 *
 * A browser keeps what it has painted of a contained element, which halves the cost of a frame.
 * One that the reader is at is not contained, so that an outline or an app's pop-up is not clipped.
 */
export const rules: string = /* css */ `
  overflow-wrap: break-word;
  p, pre, ul, ol, blockquote { margin: 0; }
  :is(&, blockquote, details) > :not(:first-child) { margin-top: 0.7em; }
  li > :not(:first-child), li + li, .md-group > li, .md-footnote p + p { margin-top: 0.25em; }
  [role="heading"] { font-weight: 650; line-height: 1.3; }
  [role="heading"]:not(:first-child) { padding-top: 0.4em; }
  [aria-level="2"] { font-size: 1.35em; }
  [aria-level="3"] { font-size: 1.15em; }
  ul, ol { padding-inline-start: 1.6em; list-style: revert; }
  ol { padding-inline-start: 3.5ch; }
  a { color: var(--_accent); text-decoration: underline; }
  img { max-width: 100%; }
  bdo { display: inline-block; }
  blockquote { padding-inline-start: 0.9em; border-inline-start: 3px solid var(--_border); color: var(--_muted); }
  .md-alert { --_tone: var(--_accent); border-color: var(--_tone); color: inherit; }
  .md-warning, .md-caution { --_tone: color-mix(in srgb, #e50 70%, currentColor); }
  summary { display: list-item; min-height: 0; list-style: revert; cursor: pointer; }
  hr { border: 0; border-top: 1px solid var(--_border); }
  code, kbd { padding: 0.1em 0.3em; border-radius: 4px; background: var(--_surface); font-family: var(--_mono); font-size: 0.9em; }
  :is(& > :is(p, ul, ol, blockquote, .md-code, .md-table):not(:last-child), .md-group, .md-long tbody):not(:hover, :focus-within), .md-long .md-pieces { contain: paint; }
  .md-group { display: flow-root; margin-inline-start: -4em; padding-inline-start: 4em; }
  .md-pieces { display: block; width: max-content; }
  .md-verbatim { white-space: pre-wrap; }
  .md-task { list-style: none; }
  .md-task input { width: 1em; margin: 0; margin-inline: -1.4em 0.4em; font: inherit; vertical-align: -0.1em; }
  .md-icon { flex: none; width: 1rem; height: 1rem; fill: none; stroke: currentColor; stroke-width: 1.5; stroke-linecap: round; stroke-linejoin: round; }
  .md-copy, .md-image, .md-reference { padding: 0; border: 0; border-radius: 6px; background: none; color: inherit; font: inherit; cursor: pointer; }
  .md-image { display: inline-flex; gap: 0.4em; align-items: center; max-width: 100%; padding: 0.2em 0.6em; border: 1px solid var(--_border); font-size: 0.875em; }
  .md-image bdi, .md-language, .md-footnote { color: var(--_muted); }
  sub, sup { line-height: 0; }
  .md-reference { min-height: 0; padding: 0 0.15em; color: var(--_accent); line-height: 1; }
  .md-citation > * { min-height: 0; margin-inline: 0.2em 0; padding: 0 0.35em; border: 0; border-radius: 6px; background: var(--_border); color: inherit; font: inherit; font-size: 0.85em; line-height: 1.2; text-decoration: none; user-select: none; }
  .md-citation { vertical-align: 0.25em; }
  @media (pointer: coarse) { .md-citation > * { display: inline-block; min-width: 24px; line-height: 24px; text-align: center; } }
  .md-citation > button { cursor: pointer; }
  .md-footnote { display: flex; gap: 0.5em; align-items: baseline; font-size: 0.875em; }
  .md-footnote > div { min-width: 0; }
  .md-table { overflow-x: auto; }
  table { min-width: 100%; border-collapse: collapse; font-size: 0.9375em; }
  th, td { padding: 0.35em 0.75em; border-bottom: 1px solid var(--_border); text-align: start; word-break: keep-all; }
  [data-wide] { min-width: 8em; word-break: normal; }
  :is(th, td):first-child { padding-inline-start: 0; }
  :is(th, td):last-child { padding-inline-end: 0; }
  .md-center { text-align: center; }
  .md-right { text-align: end; }
  .md-long :is(table, thead, tbody) { display: block; min-width: var(--_least); }
  .md-long tr { display: grid; grid-template-columns: var(--_columns); grid-auto-flow: column; grid-auto-columns: 1fr; }
  .md-code { border-radius: var(--_radius); background: var(--_surface); }
  .md-language { height: 2.25rem; padding: 0 0.85rem; overflow: hidden; font-size: 0.75rem; line-height: 2.25rem; }
  .md-copy { display: grid; place-items: center; float: right; width: 2rem; height: 2rem; min-height: 0; margin: 0.125rem; color: var(--_muted); }
  .md-long > .md-copy { position: sticky; top: var(--millrace-sticky-top, 0.25rem); background: var(--_surface); }
  pre { clear: both; padding: 0 0.85rem 0.75rem; overflow-x: auto; tab-size: 2; }
  pre code { display: block; padding: 0; background: none; font-size: 0.8125rem; line-height: 1.55; white-space: normal; }
  .md-lines { display: block; white-space: pre; }
  .md-display { display: block; padding-block: 0.6em; }
`;

/**
 * The style sheet of the `Markdown` components and of `createMarkdown`, which add it to the page
 * themselves. A server can put it in a `<style>`, so that its HTML is styled before any script runs.
 * Its colours are translucent or mixed with the text's, so they suit a light page and a dark one.
 *
 * @example
 * const head = `<style>${markdownStyles}</style>`;
 */
export const markdownStyles: string = /* css */ `:where(.millrace-markdown) {
  --_accent: var(--millrace-accent, color-mix(in srgb, #08a 65%, currentColor));
  --_muted: var(--millrace-muted, color-mix(in srgb, #888 55%, currentColor));
  --_border: var(--millrace-border, #8885);
  --_surface: var(--millrace-surface, #8882);
  --_radius: var(--millrace-radius, 10px);
  --_mono: var(--millrace-mono-font, ui-monospace, Menlo, Consolas, monospace);
  ${rules}
}`;

const sheets: Record<string, CSSStyleSheet> = {};

/** A test's simulated page may have no such sheets. */
function sheet(text: string): CSSStyleSheet | undefined {
  if (!document.adoptedStyleSheets) return undefined;
  if (!sheets[text]) (sheets[text] = new CSSStyleSheet()).replaceSync(text);
  return sheets[text];
}

/** For the rules that come with the highlighter and the typesetter. */
export function addRule(rule: string): void {
  sheet("")?.insertRule(rule);
}

/**
 * Adds our sheets to the document or shadow root that holds `node`. A strict policy allows
 * these. `hasRules` is for a root whose own styles include `rules`.
 */
export function adoptStyles(node: Node, hasRules = false): void {
  const root = node.getRootNode();
  const scope = (root instanceof ShadowRoot ? root : document).adoptedStyleSheets;
  for (const added of hasRules ? [sheet("")] : [sheet(markdownStyles), sheet("")])
    if (added && !scope.includes(added)) scope.unshift(added);
}
