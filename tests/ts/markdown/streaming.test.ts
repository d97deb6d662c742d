import { tests } from "commonmark-spec";
import { expect, test } from "vitest";
import { random } from "../../simulation/random.js";
import { draw, Renderer, textOf } from "./support.js";

const fence = "```";
const times = (count, line) => Array.from({ length: count }, (_, at) => line(at)).join("");

const pieces = [
  ...["\n", "\n", "\n\n", "\r\n", "  ", "    ", "\t", "> ", "- ", "  - ", "1. ", "2) ", "- [x] "],
  ...["# ", "---\n", "===\n", `${fence}\n`, `${fence}js\n`, `${fence}md\n`, "~~~\n", "<div>\n"],
  ...["word ", "more words\n", "**", "*", "_", "~~", "`", "|", "水：", "2*3", "https://a.com/b "],
  ...["$", "$$", "$$\n", "\\[\n", "\\]\n", "\\(", "\\)", "x^2\n", "- 2ab\n"],
  ...["[a]", "[b](/u)", "![c][a]", "[a]: /one\n", "[a]: /two\n", '"title"\n', "[^n]", "[^n]: "],
  ...["<details>\n", "<summary>", "</summary>\n", "</details>\n", "<sub>", "</sub>", "مرحبا "],
  ...["> [!NOTE]\n", "1. step\n- bullet\n\n", "C:\\a"],
  ...["| a | b |\n|---|--:|\n", "| 1 | 2 |\n"],
  ...["- item [a]\n", "  - child\n", "1. item\n", "| 3 | `4|` |\n", "> quote\n>\n", "line\n"].map(
    (line) => line.repeat(14),
  ),
];

/** At every cut, and at the end, the text that grew is drawn as that text is when it is new. */
function expectSameAsWhole(text, step, name) {
  const renderer = new Renderer();
  for (let end = 0; end < text.length + 1; end += step()) {
    const start = text.slice(0, end);
    const [grown, whole] = [renderer.render(start, { streaming: true }, true), draw(start, true)];
    if (JSON.stringify(grown) !== JSON.stringify(whole))
      expect(grown, `${name}: ${JSON.stringify(start)}`).toEqual(whole);
  }
  expect(JSON.stringify(renderer.render(text, {}, true)), name).toBe(JSON.stringify(draw(text)));
}

const first = Number(process.env.SEED ?? 1);
const seeds = Number(process.env.SEEDS ?? 150);

test("random Markdown, cut at random, is drawn as it is when it comes whole", () => {
  for (let seed = first; seed < first + seeds; seed++) {
    const next = random(seed).below;
    const text = times(40, () => pieces[next(pieces.length)]);
    expectSameAsWhole(text, () => 1 + next(seed % 5 ? 60 : 8), `SEED=${seed}`);
  }
});

test("so are runs of CommonMark's examples", () => {
  for (let seed = first; seed < first + seeds; seed++) {
    const next = random(seed).below;
    const text = times(12, () => tests[next(tests.length)].markdown.replaceAll("→", "\t"));
    expectSameAsWhole(text, () => 1 + next(20), `SEED=${seed}`);
  }
});

test("a text that is replaced or cut back is drawn afresh", () => {
  const renderer = new Renderer();
  const long = `[a]: /u\n\n${times(30, (at) => `- [a] ${at}\n`)}`;
  for (const text of [long, long.slice(0, 50), "[a] is other", "", long])
    expect(renderer.render(text, { streaming: true }, true)).toEqual(draw(text, true));
});

test("wherever a reply is cut, its words and formulas are on show, and its marks are not", () => {
  const reply = [
    "## Sums\n\nIt is **very bold**, *slanted*, ~~gone~~, `coded` and [linked](/).",
    "1. **准备：**3~5天, 2*3*4\n  - so \\(a*b + \\{c*d\\}\\)",
    "$$\na^2\n- 2ab \\\\\n$$",
    "| Name | Kind |\n|---|---|\n| **one** | `two` |",
  ].join("\n\n");
  const words = (text) => text.replace(/^1\.?/m, "").replace(/[^\p{L}\d]/gu, "");
  for (let end = 1; end <= reply.length; end++) {
    const text = reply.slice(0, end);
    const shown = textOf(draw(text, true));
    if (!text.endsWith("\n1")) expect(words(shown), text).toBe(words(text));
    expect(shown, text).not.toMatch(/\*\*|~~|[`#|[\]]|\*s/);
    for (const kept of [/3~5?/, /2\*3?\*?4?/, /\\\(.*/, /- 2a.*/])
      expect(shown, text).toContain(kept.exec(text)?.[0].trimEnd() ?? "");
  }
});

const shapes = {
  prose: ["", (at) => `Paragraph **${at}**\n\n`],
  "prose after a definition": ["See [1].\n\n[1]: /u\n\n", (at) => `Paragraph [1] ${at}\n\n`],
  "a list": ["", (at) => `- Item **${at}**\n`],
  "a list in an item": ["1. Steps\n", (at) => `   - Item **${at}**\n`],
  "a table": ["| A | B |\n|---|---|\n", (at) => `| **${at}** | b |\n`],
  code: [`${fence}js\n`, (at) => `let a = ${at};\n`],
  "code in an item": [`1. Run\n   ${fence}js\n`, (at) => `   let a = ${at};\n`],
  "a quote": ["", (at) => `> Paragraph **${at}**\n>\n`],
  "one paragraph": ["", (at) => `A line of a paragraph that has no end, **${at}**\n`],
};

test.each(Object.keys(shapes))("a delta at the end of %s reads and draws only the end", (name) => {
  const [start, line] = shapes[name];
  const renderer = new Renderer();
  const all = (node) => (typeof node === "string" ? [] : [node, ...node.children.flatMap(all)]);
  let text = start + times(1000, line);
  const before = new Set(renderer.render(text, { streaming: true }, true).flatMap(all));

  // The parser looks at every character that it is given through this.
  const { charCodeAt } = String.prototype;
  let reads = 0;
  String.prototype.charCodeAt = function (index) {
    reads++;
    return charCodeAt.call(this, index);
  };
  let after;
  try {
    after = renderer.render((text += line(1000)), { streaming: true }, true);
  } finally {
    String.prototype.charCodeAt = charCodeAt;
  }

  expect(textOf(after)).toContain("1000");
  expect(reads).toBeGreaterThan(0);
  expect(reads).toBeLessThan(2000);
  expect(after.flatMap(all).filter((node) => !before.has(node)).length).toBeLessThan(25);
});
