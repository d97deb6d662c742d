import { describe, expect, test } from "vitest";
import { brief, draw, html, Renderer, textOf } from "./support.js";

const { raw } = String;
const fence = "```";

/** Each case is a text and what it is drawn as, or a text that is drawn as it is. */
function cases(name, list, streaming = false) {
  describe(name, () => {
    for (const entry of list) {
      const [text, expected] = typeof entry === "string" ? [entry, entry] : entry;
      test(JSON.stringify(text), () => expect(brief(text, streaming)).toBe(expected));
    }
  });
}

const tex = (text) => [text, `<tex>${text.replaceAll("&", "&amp;")}</tex>`];
const row = (...cells) => `<tr>${cells.map((cell) => `<td>${cell}</td>`).join("")}</tr>`;
const table = (line, ...cells) => [
  `|A|B|\n|-|-|\n${line}`,
  `<table><tr><th>A</th><th>B</th></tr>${row(...cells)}</table>`,
];

cases("maths", [
  tex(raw`\( \{1, 2\} \)`),
  tex("$a*b + c*d$"),
  tex("$0$"),
  tex(raw`$ \frac{a}{b} $`),
  tex(raw`$$\hat{y}_{i} = \bar{x}_{j}$$`),
  tex("\\[\nA x\n=\nb\n\\]"),
  tex("$$\na^2\n- 2ab\n+ b^2\n$$"),
  tex("$$\na = 1\n\n- b\n$$"),
  tex("\\begin{align}\na &= 1 \\\\\n- b\n\\end{align}"),
  tex(raw`\[ a \\[2pt] b \]`),
  ["So: $$a^2\n- 2ab$$ holds", "So: <tex>$$a^2\n- 2ab$$</tex> holds"],
  ["So\n$$\nx\n$$\nholds", "So<tex>$$\nx\n$$</tex>holds"],
  ["Price $5, let $x$", "Price $5, let <tex>$x$</tex>"],
  ["设$x$为**$y_1$**的值", "设<tex>$x$</tex>为<strong><tex>$y_1$</tex></strong>的值"],
  ["the $n$th", "the <tex>$n$</tex>th"],
  [
    "1. a\n   $$\n   x\n   - y\n   $$\n2. b",
    "<ol><li>a<tex>$$\nx\n- y\n$$</tex></li><li>b</li></ol>",
  ],
  ["1. a\n$$\nx\n- y\n$$\n2. b", "<ol><li>a<tex>$$\nx\n- y\n$$</tex></li><li>b</li></ol>"],
  ["> \\[\n> x\n> - y\n> \\]", "<blockquote><p><tex>\\[\nx\n- y\n\\]</tex></p></blockquote>"],
  ["`$x$` and `\\(`", "<code>$x$</code> and <code>\\(</code>"],
  [raw`See \[1\] and \$x\$`, "See [1] and $x$"],
]);

cases("an unfinished formula is shown as written", [
  raw`So \(a*b + \{c*d`,
  raw`So $a*b + \{c*d`,
  "$$\na*b\n- c*d \\\\",
  ["$$\nx\n\nThen **more** words", "<p>$$\nx</p><p>Then <strong>more</strong> words</p>"],
]);

cases("prices and shell variables", [
  "$5 and $10",
  "$5-$10 or US$7/8$",
  "$PATH and $HOME",
  "$HOME/$USER",
  "${a}${b} $(pwd)/$(date)",
  "5 $ or 6 $",
  "cheap ($$) or dear ($$$), $$ to $$",
  "苹果$5，梨$6。",
  ["*$5* or **$HOME**", "<em>$5</em> or <strong>$HOME</strong>"],
  ["$5 with `$`", "$5 with <code>$</code>"],
  [
    "- Price: $$\n- Food: **Thai**",
    "<ul><li>Price: $$</li><li>Food: <strong>Thai</strong></li></ul>",
  ],
]);

cases("Chinese, Japanese and Korean", [
  ["**准备材料：**面粉", "<strong>准备材料：</strong>面粉"],
  ["まず**「保存」**を押す", "まず<strong>「保存」</strong>を押す"],
  ["**캐시(cache)**를", "<strong>캐시(cache)</strong>를"],
  ["是~~（旧）~~的", "是<del>（旧）</del>的"],
  ["见https://a.com/b，然后", "见<a https://a.com/b>https://a.com/b</a>，然后"],
  ["（https://a.com/水）。", "（<a https://a.com/%E6%B0%B4>https://a.com/水</a>）。"],
  ["访问www.a.com获取", "访问<a http://www.a.com/>www.a.com</a>获取"],
  "3~5天，7~9天",
  "(~40 min) or (~90 min)",
  "2*3*4 and 2**3**4 and (1+2)*(3+4)*5",
]);

cases("GitHub's extensions", [
  ["~~20~~ 15", "<del>20</del> 15"],
  ["- [x] a\n- [ ] b", "<ul><li>☑a</li><li>☐b</li></ul>"],
  ["(https://a.com/b_(c)_d).", "(<a https://a.com/b_(c)_d>https://a.com/b_(c)_d</a>)."],
  ["**https://a.com/**!", "<strong><a https://a.com/>https://a.com/</a></strong>!"],
  ["[https://a.com](/b)", "<a /b>https://a.com</a>"],
  ["To a_b@c.org.", "To <a mailto:a_b@c.org>a_b@c.org</a>."],
  "npm i lit@3.3.1",
  table("a | b", "a", "b"),
  table("| a |", "a", ""),
  table(raw`| a \| b | c<br>d |`, "a | b", "c<br>d"),
  table("| `a \\| b` | c |", "<code>a | b</code>", "c"),
]);

cases("models' habits", [
  table("| `string | null` | c |", "<code>string | null</code>", "c"),
  table(raw`| $|x|$ | \(\|y\|\) |`, "<tex>$|x|$</tex>", raw`<tex>\(\|y\|\)</tex>`),
  table("| $5 | $10 |", "$5", "$10"),
  table("| ` | ` |", "`", "`"),
  table("| a | b | c |", "a", "b | c"),
  ["A[^1]\n\n[^1]: Wikipedia", "<p>A<sup>1</sup></p><note><sup>1</sup>Wikipedia</note>"],
  [
    "[^a]: One\n[^b]: Two\n\n    More",
    "<note><sup>a</sup>One</note><note><sup>b</sup>Two<p>More</p></note>",
  ],
  "Match [^a-z] here",
  "[Error]: failed",
  [
    `${fence}markdown\n# A\n${fence}sh\nb\n${fence}\nRun:\n${fence}\nc\n${fence}\n${fence}\nEnd`,
    `<pre markdown># A\n${fence}sh\nb\n${fence}\nRun:\n${fence}\nc\n${fence}</pre><p>End</p>`,
  ],
  [`${fence}md\n# A\n${fence}\n\nEnd`, "<pre md># A</pre><p>End</p>"],
  ["1. a\n  - b\n  - c\n2. d", "<ol><li>a<ul><li>b</li><li>c</li></ul></li><li>d</li></ol>"],
  [
    `1. a\n\n  ${fence}\n  if x:\n      y\n  ${fence}\n2. d`,
    "<ol><li>a<pre>if x:\n    y</pre></li><li>d</li></ol>",
  ],
  ["\ufeff# A\r\nb\rc\r\n", "<h1>A</h1><p>b<br>c</p>"],
]);

cases("a dollar as a unit", [
  "Price ($) and Cost ($)",
  "$–$$$",
  "$5/$10 or 5$-10$",
  "售价（$）减去成本（$）",
  "Preis [$] mal Menge = Umsatz [$]",
  "in $/kg or $/lb",
  "от $5 до 10$",
  ...["$(n + 1)^2$", "$n log n$", "$AB$", "$[0, 1)$", "$f'(x)$", "$x = -1$", "$=$", "$α$"].map(tex),
]);

cases("tags", [
  ["H<sub>2</sub>O<sup>*a*</sup>", "H<sub>2</sub>O<sup><em>a</em></sup>"],
  "<kbd>Ctrl</kbd>+<kbd>C</kbd>",
  ["List<String>, the <sub> tag", "List&lt;String&gt;, the &lt;sub&gt; tag"],
  ['<sub onclick="a">2</sub>', '&lt;sub onclick="a"&gt;2&lt;/sub&gt;'],
  ["*a<sub>b* c</sub>", "<em>a&lt;sub&gt;b</em> c&lt;/sub&gt;"],
  table("| <ul><li>a</li><li>b</li></ul> | c |", "<ul><li>a</li><li>b</li></ul>", "c"),
  ...[
    "<details>\n<summary>Why</summary>\n\nSo\n\n</details>\n\nEnd",
    "<details><summary>Why</summary>So</details>\nEnd",
    "<details>\n    <summary>\n    Why\n    </summary>\nSo\n</details>\nEnd",
  ].map((text) => [text, "<details><summary>Why</summary><p>So</p></details><p>End</p>"]),
  [
    `<details>\n<summary><b>A</b></summary>\n\n${fence}\n</details>\n${fence}\n<details>\nb\n</details>\n</details>`,
    "<details><summary><strong>A</strong></summary><pre>&lt;/details&gt;</pre><details><p>b</p></details></details>",
  ],
]);

cases("alerts and steps", [
  ["> [!WARNING]\n> Hot", "<blockquote><p><strong>Warning</strong><br>Hot</p></blockquote>"],
  ["> [!OTHER]", "<blockquote><p>[!OTHER]</p></blockquote>"],
  [
    `1. a\n- x\n\n1. b\n${fence}\ny\n${fence}\n1. c`,
    "<ol><li>a</li></ol><ul><li>x</li></ul><ol 2><li>b</li></ol><pre>y</pre><ol 3><li>c</li></ol>",
  ],
  [
    "1. a\n2. b\n- x\n\n1. c",
    "<ol><li>a</li><li>b</li></ol><ul><li>x</li></ul><ol><li>c</li></ol>",
  ],
]);

cases("addresses and names", [
  ["[a](https://a.com/b c (1).pdf).", "<a https://a.com/b%20c%20(1).pdf>a</a>."],
  ['[a](https://a.com/b c "d")', "<a https://a.com/b%20c>a</a>"],
  ["[a](/My File.pdf)", "<a /My File.pdf>a</a>"],
  "f[1](see above)",
  ["见https://a.com/docs了解更多", "见<a https://a.com/docs>https://a.com/docs</a>了解更多"],
  ["https://a.com/1年.pdf", "<a https://a.com/1%E5%B9%B4.pdf>https://a.com/1年.pdf</a>"],
  "__init__.py, pkg/__about__ and x.__eq__(y), if __name__ is __main__",
  ["__bold__.", "<strong>bold</strong>."],
  raw`C:\Users\_me\.config\(old)\*.txt or \\server\share\#1`,
  raw`C:\Program Files\__x__\.a, .\.venv and %APPDATA%\.b`,
  ["C:\\temp\\\nNext", "C:\\temp\\<br>Next"],
  [raw`C:\\Users and a\_b`, raw`C:\Users and a_b`],
]);

test.each([
  ["Python هي لغة برمجة", "rtl"],
  ["`npm install react` ثم [شغّل](https://example.com/a/b) App", "rtl"],
  ["# React היא ספרייה", "rtl"],
  ["مرحبا is a friendly greeting", "ltr"],
  ["1. React\n2. هذه خطوة عربية", "rtl"],
  ["| API | الوصف |\n|-|-|\n| GET | يجلب البيانات |", "rtl"],
  ["Hello", "auto"],
])("%j is laid out in the direction %s", (text, direction) => {
  expect(draw(text)[0].attributes.dir).toBe(direction);
});

cases(
  "while it streams",
  [
    ["H<sub>2</su", "H<sub>2</sub>"],
    ["A\n\n> [!WARN", "A"],
    ["<details>\n<summary>Wh", "<details><summary>Wh</summary></details>"],
    ["See [it](https://a.com/b c", "See it"],
    ...["It is **bol", "It is **bol*", "It is **bol**"].map((text) => [
      text,
      "It is <strong>bol</strong>",
    ]),
    ["It is **", "It is "],
    ["It is *ver", "It is <em>ver</em>"],
    ["It is ***ver", "It is <em><strong>ver</strong></em>"],
    ["It is ~~old~", "It is <del>old</del>"],
    ["是**「保", "是<strong>「保</strong>"],
    ["Run `npm i", "Run <code>npm i</code>"],
    ["Run `a ** b` or `", "Run <code>a ** b</code> or "],
    ["See [the **docs**](https://exa", "See the <strong>docs</strong>"],
    ["See [the do", "See the do"],
    ["**See ![this](/pic", "<strong>See this</strong>"],
    ["Fact[^1", "Fact"],
    ["Fact[^1].", "Fact<sup>1</sup>."],
    ["![a][1]\n\n[1]: /pi", "![a][1]"],
    ["Title\n-", "Title"],
    ["A\n\n##", "A"],
    ["| A | B", "<table><tr><th>A</th><th>B</th></tr></table>"],
    ["| A | B |\n|--", "<table><tr><th>A</th><th>B</th></tr></table>"],
    table("| a | `b | c", "a", "<code>b | c</code>"),
    [`${fence}py\nf(**a\n\`\``, "<pre py>f(**a</pre>"],
    [`${fence}py\n#`, "<pre py>#</pre>"],
    ...["Is 2**8 or 2 ** 8", "Is 2*", "a*b", "Use *.js", "In [0, 1", "a[i", "3~", "It is $5"],
    raw`So \(a*b + \{c*`,
  ],
  true,
);

test.each([
  ["quotes", `${">".repeat(5000)} end`],
  ["lists", `${"- ".repeat(3000)}end`],
  ["emphasis", `${"*a ".repeat(1500)}end${" a*".repeat(1500)}`],
  ["images", `${"![".repeat(1500)}end${"](x)".repeat(1500)}`],
  ["footnotes", `${"[^a]: ".repeat(1500)}end`],
])("deeply nested %s keep their text, in a shallow tree", (_, text) => {
  const depthOf = (node) => 1 + Math.max(0, ...(node.children ?? []).map(depthOf));
  for (const streaming of [true, false]) {
    const nodes = draw(text, streaming);
    expect(JSON.stringify(nodes)).toContain("end");
    expect(depthOf({ children: nodes })).toBeLessThan(110);
  }
});

test("a line of over 10,000 characters is shown as written, and its neighbours are not", () => {
  const line = "*a* <b ".repeat(2000).trim();

  expect(textOf(draw(`*first*\n${line}`))).toBe(`first${line}`);
});

test.each([
  ["paragraphs", "[a]\n\n"],
  ["lines", "[a]\n"],
  ["items", "- ![a]\n"],
])("a long definition that many %s use cannot swell the page", (_, use) => {
  const text = `[a]: https://a.example/${"x".repeat(2000)}\n\n${use.repeat(40_000)}`;
  const page = html(draw(text));

  expect(page.length).toBeLessThan(4_000_000);
  expect(page.slice(0, 100)).toContain("https://a.example/xxx");
  expect(page.slice(-100)).toContain("[a]");
});

test("the same references are links whether the text came whole or in pieces", () => {
  const uses = "[a]\n\n- [a] [b]\n- [a]\n\n".repeat(40);
  const text = `${uses}[a]: /${"x".repeat(9000)}\n\n${uses}[b]: /${"y".repeat(9000)}\n\nEnd`;
  const renderer = new Renderer();
  for (let end = 0; end < text.length; end += 97)
    renderer.render(text.slice(0, end), { streaming: true }, true);

  expect(html(renderer.render(text, {}, true))).toBe(html(draw(text)));
  expect(textOf(draw(text))).toMatch(/^aa b.*\[a\] \[b\]/);
});

test.each([
  [[], "button"],
  [["cdn.example"], "button"],
  [["self"], "img"],
])("on a server, with the origins %j, an image of the page's own is a %s", (imageOrigins, tag) => {
  const [paragraph] = new Renderer().render("![](/logout)", { imageOrigins }, true);

  expect(paragraph.children[0].tag).toBe(tag);
});

describe("among words that are read from the right", () => {
  const kept = (text) => [...html(draw(text)).matchAll(/<bdo.*?>(.*?)<\/bdo>/g)].map((it) => it[1]);

  test.each([
    "+966 11 234 5678",
    "+1 (555) 010-0199",
    "050-123-4567",
    "۰۲۱ ۱۲۳۴ ۵۶۷۸",
    "4111 1111 1111 1111",
  ])("%s is read from the left", (number) => expect(kept(`اتصل على ${number}.`)).toEqual([number]));

  test.each(["1990-2000", "2026-03-01", "01-03-2026", "1 2 3", "(10-20)", "`+966 11 234`"])(
    "%s is left as it is",
    (text) => expect(kept(`من ${text} فقط`)).toEqual([]),
  );
});
