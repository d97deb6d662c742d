import { tests } from "commonmark-spec";
import { JSDOM, VirtualConsole } from "jsdom";
import { expect, test } from "vitest";
import { draw, html, textOf } from "./support.js";

const range = (from, to) => Array.from({ length: to - from + 1 }, (_, at) => from + at);

/** The examples in which we differ on purpose, for the reasons that docs/markdown.md lists. */
const differences = {
  "HTML is shown as written": [
    ...[21, 31, ...range(148, 191), 201, 308, 309, 344, 475, 476, 477, 491, 494, 524, 536],
    ...[...range(613, 617), 623, ...range(625, 631), 642, 643],
  ],
  "only HTML4's named references are known": [25],
  "a reference to a line feed is a space": [39],
  "\\[ and \\] hold a formula": [12],
  "a definition whose target is one plain word is also shown": [194, 203, 204],
  "two spaces make a child of a numbered item": [297],
  "stars between digits are stars": [356],
  "a link that is empty, or not for the web, mail or a phone, is text": [
    200, 485, 486, 487, 567, 596, 598, 599, 601,
  ],
  "a URL is normalised as the browser does it": [20, 501, 597, 603],
  "a bare URL or address is a link, as on GitHub": [602, 608, 611, 612],
};

const { document } = new JSDOM("", { virtualConsole: new VirtualConsole() }).window;
const decoded = (url) => decodeURIComponent(url.replace(/%(?![\da-f]{2})/gi, "%25"));

/** The specification's HTML, in the form in which `html` writes ours. */
function expected(node): string {
  const inner = Array.from(node.childNodes, expected).join("");
  const tag = node.localName;
  if (!tag) return html(node.data).replaceAll("\n", "<br>");
  if (tag === "pre") {
    const language = node.firstChild?.className?.replace("language-", " ") ?? "";
    return `<pre${language}>${html(node.textContent.replace(/\n$/, ""))}</pre>`;
  }
  if (tag === "a") return `<a ${node.getAttribute("href")}>${inner}</a>`;
  if (tag === "img") return `<img ${node.getAttribute("src")}>${node.alt}`;
  if (tag === "ol" && node.start !== 1) return `<ol ${node.start}>${inner}</ol>`;
  if (tag === "br") return "";
  if (tag === "hr") return "<hr>";
  return tag === "body" ? inner : `<${tag}>${inner}</${tag}>`;
}

/** Leaves out what is only a matter of layout: space between blocks, and whether a list is tight. */
function normal(markup: string): string {
  let depth = 0;
  return markup
    .replace(/(?:<br>)*(<\/?(?:p|ul|ol|li|blockquote|pre|h\d|hr)\b[^>]*>)(?:<br>)*/g, "$1")
    .replace(/<\/p><p>|<\/?(?:p|li)>/g, (tag) => {
      if (tag.includes("li")) depth += tag === "<li>" ? 1 : -1;
      return depth > 0 && /^<\/?p>$/.test(tag) ? "" : tag;
    })
    .replace(/<(a|img) ([^>]*)>/g, (_, tag, url) => `<${tag} ${decoded(url).replace(/\/$/, "")}>`)
    .replaceAll("h6>", "h5>");
}

const examples = tests.map((example) => ({
  ...example,
  markdown: example.markdown.replaceAll("→", "\t"),
  html: example.html.replaceAll("→", "\t"),
}));

function isFollowed(example): boolean {
  document.body.innerHTML = example.html;
  return normal(html(draw(example.markdown))) === normal(expected(document.body));
}

test("every example of CommonMark is followed, but for those that are listed", () => {
  const differing = examples.filter((example) => !isFollowed(example));

  expect(examples.length).toBeGreaterThan(650);
  expect(differing.map(({ number }) => number)).toEqual(
    Object.values(differences)
      .flat()
      .sort((a, b) => a - b),
  );
});

test("where HTML is shown as written, none of its tags is lost", () => {
  const tags = (text) => text.match(/<\/?[a-z]+/gi) ?? [];
  for (const number of differences["HTML is shown as written"]) {
    const { markdown } = examples[number - 1];
    expect(tags(textOf(draw(markdown))), markdown).toEqual(tags(markdown));
  }
});
