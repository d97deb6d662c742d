import { withCitations } from "millrace/markdown";
import { describe, expect, test, vi } from "vitest";
import { html, Renderer, textOf } from "./support.js";

/** Takes each `‸` out of the text, and cites what comes before it. */
function cited(marked) {
  const pieces = marked.split("‸");
  const citations = pieces.slice(1).map((_, index) => ({
    number: index + 1,
    start: 0,
    end: pieces.slice(0, index + 1).join("").length,
  }));
  return { text: pieces.join(""), citations };
}

const draw = (text, options) => new Renderer().render(text, options, true);
const brief = (nodes) =>
  html(nodes)
    .replace(/<sup>(\d+)<\/sup>/g, "[$1]")
    .replace(/<\/?p>/g, "");
const marksOf = (node) =>
  typeof node === "string"
    ? []
    : node.attributes?.part === "citation"
      ? node.children
      : (node.children ?? node).flatMap(marksOf);

test.each([
  ["One.‸ Two.‸‸", "One.[1] Two.[2][3]"],
  ["One. ‸Two.\n\n‸Three", "One.[1] Two.[2]Three"],
  ["One\r\nTwo‸ three\rfour‸", "One<br>Two[1] three<br>four[2]"],
  [
    "**Bold.**‸x and **in‸ it** *‸*y**",
    "**Bold.**[1]x and <strong>in[2] it</strong> <strong>[3]y</strong>",
  ],
  [
    "A `co‸de` and $a‸+b$ &am‸p; \\‸*",
    "A <code>code</code>[1] and <tex>$a+b$</tex>[2] &amp;[3] *[4]",
  ],
  ["[a‸ b](/u‸rl) c", "<a /url>a b</a>[1][2] c"],
  ["https://a.te‸st/x y", "<a https://a.test/x>https://a.test/x</a>[1] y"],
  ["ab‸ ![long ‸words](/i.png) c", "ab[1] <img /i.png>long words[2] c"],
  ["\ud83d‸\ude00 e‸\u0301 👩‸‍👩‍👧 🇳‸🇴 水‸車", "😀[1] e\u0301[2] 👩‍👩‍👧[3] 🇳🇴[4] 水[5]車"],
  ["1. One\n2. ‸Two\n\n```js\n‸a\n```", "<ol><li>One[1]</li><li>Two[2]</li></ol><pre js>a</pre>"],
  ["## Title‸ more ##‸", "<h2>Title[1] more[2]</h2>"],
  [
    "> - [x] one‸ a\n>   two‸ b\n> - ‸three",
    "<blockquote><ul><li>☑one[1] a<br>two[2] b[3]</li><li>three</li></ul></blockquote>",
  ],
  [
    "|a‸a|b|\n|-|-|\n|c|d‸|‸",
    "<table><tr><th>aa[1]</th><th>b</th></tr><tr><td>c</td><td>d[2][3]</td></tr></table>",
  ],
  ["```\na‸b\n```‸\n\nc", "<pre>ab</pre>[1][2]c"],
  ["$$\na‸\n+b\n$$", "<tex>$$\na\n+b\n$$</tex>[1]"],
])("%j", (marked, expected) => {
  const { text, citations } = cited(marked);
  expect(brief(draw(text, { citations }))).toBe(expected);
});

const sample =
  "# Wheels\n\nAn **over*shot*** wheel, `P` and $a*b$ 😀 [here](/a).  \nNext[^1] ~~x~~\n\n" +
  "1. One\n   - two\n\n| A | B |\n|---|---|\n| `a|b` | c |\n\n```js\nlet a;\n```\n\n---\n\n[^1]: A book.";

test("a mark at any offset is shown once, and changes nothing else", () => {
  const plain = brief(draw(sample, {}));
  for (let end = 3; end <= sample.length; end++) {
    const shown = brief(draw(sample, { citations: [{ number: 7, start: 0, end }] }));
    expect(shown.split("[7]"), `at ${end}`).toHaveLength(2);
    expect(shown.replace("[7]", "")).toBe(plain);
  }
});

test("marks that come while the text streams end up as those of the whole text", () => {
  const text = `${sample}\n\n`.repeat(3);
  const citations = Array.from({ length: 20 }, (_, at) => ({
    number: at + 1,
    start: 0,
    end: 20 * at + 9,
  }));
  const renderer = new Renderer();
  for (let end = 1; end <= text.length; end++)
    renderer.render(text.slice(0, end), { streaming: true, citations }, true);
  expect(html(renderer.render(text, { citations }, true))).toBe(html(draw(text, { citations })));
  expect(html(renderer.render(text, {}, true))).toBe(html(draw(text, {})));
});

test("a new citation draws only its own block again", () => {
  const { text, citations } = cited("One.‸\n\n- a\n- b‸\n\nThree.");
  const renderer = new Renderer();
  const before = renderer.render(text, { citations: [{ ...citations[0] }] }, true);
  const after = renderer.render(text, { citations }, true);
  expect(after.map((node, at) => node === before[at])).toEqual([true, false, true]);
  expect(after[1].children[0]).toBe(before[1].children[0]);
  expect(textOf(after[1])).toBe("ab2");
});

test("marks are placed anew in a text that is replaced", () => {
  const [renderer, citations] = [new Renderer(), [{ number: 1, start: 0, end: 3 }]];
  renderer.render("One two", { citations }, true);
  expect(brief(renderer.render("Six ten", { citations }, true))).toBe("Six[1] ten");
});

test("a mark is a link only to a safe URL, and otherwise a button if someone listens", () => {
  const citations = [
    { number: 1, start: 0, end: 1, url: "https://a.test/", title: "A" },
    { number: 2, start: 0, end: 1, url: "javascript:alert(1)", title: "B" },
    { number: 3, start: 0, end: 1, title: "C" },
  ];
  const marks = marksOf(draw("x", { citations }));
  expect(
    marks.map(({ tag, attributes }) => [tag, attributes.href, attributes["aria-label"]]),
  ).toEqual([
    ["a", "https://a.test/", "1: A"],
    ["span", undefined, "2: B"],
    ["span", undefined, "3: C"],
  ]);
  const heard = marksOf(draw("x", { citations, onCitationClick() {} }));
  expect(heard.map(({ tag }) => tag)).toEqual(["a", "button", "button"]);
});

describe("withCitations", () => {
  const step = { type: "step-start" };
  const text = (text, more) => ({ type: "text", text, ...more });
  const page = (url, ...spans) => ({
    type: "source-url",
    sourceId: url,
    url,
    providerMetadata: { millrace: { spans: spans.map(([start, end]) => ({ start, end })) } },
  });
  const textsOf = (parts) =>
    withCitations(parts)
      .parts.filter(({ type }) => type === "text")
      .map(({ text, citations = [] }) => [
        text,
        ...citations.map(({ number, start, end }) => `${number} ${text.slice(start, end)}`),
      ]);

  test("numbers sources by their first marks, across steps, and joins what a citation cut", () => {
    const parts = [
      ...[
        step,
        page("found"),
        page("b", [3, 5]),
        text("据说"),
        text("水"),
        page("a", [2, 3]),
        text("車だ"),
      ],
      ...[step, text("Again."), page("b", [0, 6]), page("b", [0, 6]), page("late", [0, 7])],
    ];
    expect(textsOf(parts)).toEqual([
      ["据说水車だ", "1 水", "2 車だ"],
      ["Again.", "2 Again."],
    ]);
    expect(withCitations(parts).sources).toEqual([
      { number: 1, url: "a" },
      { number: 2, url: "b" },
      { url: "found" },
      { url: "late" },
    ]);
  });

  test("joins a cited block before its span has come, but not texts that stand alone", () => {
    expect(textsOf([page("a"), text("It says "), text("th")])).toEqual([["It says th"]]);
    expect(textsOf([page("a"), text("One."), text("Two.")])).toEqual([["One."], ["Two."]]);
    expect(textsOf([text("One "), text("two")])).toEqual([["One "], ["two"]]);
    const whole = text("One.", { providerMetadata: { openai: { id: "m" } } });
    expect(textsOf([whole, text("Two."), page("a", [0, 4], [4, 8])])).toEqual([
      ["One.", "1 One."],
      ["Two.", "1 Two."],
    ]);
  });

  test("what has not changed keeps its identity", () => {
    const [first, source] = [
      [step, text("One."), page("a", [0, 4]), step, text("Two")],
      page("b", [0, 3]),
    ];
    const [before, after] = [" t", " th"].map(
      (tail) => withCitations([...first, source, text(tail)]).parts,
    );
    expect(after[1]).toBe(before[1]);
    expect(after[4].citations[0]).toBe(before[4].citations[0]);
  });

  test("a delta reads no span again, and gives what the whole message would", () => {
    const source = page("a", [0, 3]);
    const { millrace } = source.providerMetadata;
    const spans = vi.fn().mockReturnValue(millrace.spans);
    Object.defineProperty(millrace, "spans", { get: spans, enumerable: true });
    const first = [{ ...step }, source, text("One")];
    const grown = (tail) => [...first, text(tail, { state: "streaming" })];
    withCitations(grown(", t"));
    spans.mockClear();
    const result = withCitations(grown(", two"));
    expect(spans).not.toHaveBeenCalled();
    expect(result).toEqual(withCitations(structuredClone(grown(", two"))));
    expect(result.parts.at(-1).text).toBe("One, two");
  });

  test("takes whatever a backend has sent", () => {
    const odd = (spans) => ({
      type: "source-document",
      title: {},
      providerMetadata: { millrace: { spans } },
    });
    const parts = [
      text("One", { citations: ["theirs"] }),
      odd("x"),
      odd([null, { start: "0", end: 1 }, { start: -5, end: -1 }]),
    ];
    expect(textsOf(parts)).toEqual([["One"]]);
    expect(textsOf(parts.slice(0, 1))).toEqual([["One"]]);
  });
});
