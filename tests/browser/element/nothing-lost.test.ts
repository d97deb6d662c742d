// On a phone, no text of a reply is clipped, and every character of it is on show or is markup.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { assistant, eventually, part, useElementPage } from "./page.js";

const open = useElementPage();
const times = (count, line) => Array.from({ length: count }, (_, at) => line(at)).join("");

const written = [
  "Price ($) and Cost ($), $–$$$, 售价（$）减去成本（$）",
  String.raw`So $\text{total} = 1500 \times 10 + (250 + 125 + 75) \times 5 + \sqrt{0} + \frac{0}{1} = 17250$ in all.`,
  String.raw`- $\left(1500 \times 10 + 250 \times 5 + 125 \times 5 + 75 \times 5 + 100000 - 100000\right)$`,
  `${times(12, (at) => `${at + 1}. Step\n`)}\nEnd`,
  `${times(120, (at) => `${at + 1}. Step\n`)}\nEnd`,
  "2024. A year\n2025. Another\n\nEnd",
  "| 名称 | 价格 | 产地 | 说明 | 备注 |\n|-|-|-|-|-|\n| 龙井绿茶 | 三百元 | 浙江杭州 | 清明前采摘的嫩芽，香气清高持久 | 适合送礼 |",
  "1. **React** مكتبة لبناء واجهات المستخدم\n2. هذه خطوة عربية بالكامل!\n\nEnd",
  "> [!WARNING]\n> H<sub>2</sub>O, <kbd>Esc</kbd> and List<String>",
  `A ${"verylongword".repeat(9)} and \`${"long_name".repeat(9)}\`\n\n\`\`\`\n${"code ".repeat(40)}\n\`\`\``,
];

/** The text of each recorded response, with the public recordings if they are at hand. */
const recorded = ["tests/corpus/quirks", process.env.PROVIDER_CORPUS]
  .filter(Boolean)
  .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name)))
  .filter((path) => path.endsWith(".json"))
  .map((path) => JSON.parse(readFileSync(path, "utf8")).text)
  .filter((text) => typeof text === "string" && text.trim());

const withoutMarks = (text) => text.replace(/[\s*_`#>|~+\-\\[\]()!:]/g, "").toLowerCase();
const contentOf = (source) =>
  withoutMarks(
    source.replace(/(```[^]*?```)|^\s*\d+[.)] |\]\(http\S+?\)|<\/?(sub|sup|kbd|br)>/gm, "$1"),
  );

/** In the page: what lies outside a box that clips it, and cannot be scrolled to. */
function clippedIn(root) {
  const isClipped = (element, { left, right }) => {
    for (let box = element; box; box = box.parentElement) {
      const { overflowX, contain } = getComputedStyle(box);
      const edges = box.getBoundingClientRect();
      if (overflowX === "auto") ({ left, right } = edges);
      const clips = overflowX !== "visible" || contain.includes("paint");
      if (clips && (left < edges.left - 1 || right > edges.right + 1)) return true;
    }
    return false;
  };
  const clipped = [];
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  for (let node; (node = walker.nextNode());) {
    const range = new Range();
    range.selectNode(node);
    if (node.parentElement.matches(".md-source") || !node.data.trim()) continue;
    if (isClipped(node.parentElement, range.getBoundingClientRect())) clipped.push(node.data);
  }
  const pen = document.createElement("canvas").getContext("2d");
  for (const list of root.querySelectorAll("ol")) {
    const { fontSize, fontFamily, paddingInlineStart } = getComputedStyle(list);
    const marker = `${list.start + list.querySelectorAll(":scope > li, :scope > div > li").length - 1}. `;
    pen.font = `${fontSize} ${fontFamily}`;
    if (pen.measureText(marker).width > parseFloat(paddingInlineStart)) clipped.push(marker);
  }
  return clipped;
}

/** In the page. A formula counts as its source. */
function shownIn(root) {
  const copy = root.cloneNode(true);
  for (const formula of copy.querySelectorAll("math")) formula.remove();
  return copy.textContent;
}

async function openReply(page, text) {
  await page.evaluate(
    (message) => show({ messages: [message] }),
    assistant([{ type: "text", text }]),
  );
  return part(page, "markdown");
}

async function openPhone() {
  const page = await open({ isPhone: true });
  await page.evaluate(() => mountState({}));
  return page;
}

test("every reply is whole at 360 px", async () => {
  const page = await openPhone();
  await (await openReply(page, "$x$")).locator("math").waitFor();

  for (const text of new Set([...written, ...recorded])) {
    const root = await openReply(page, text);

    expect.soft(await root.evaluate(clippedIn), text).toEqual([]);
    expect.soft(withoutMarks(await root.evaluate(shownIn)), text).toBe(contentOf(text));
  }
});

test("a long sum in a sentence wraps, since a phone would show no scroll bar", async () => {
  const root = await openReply(await openPhone(), written[1]);

  const overflow = (formula) => formula.scrollWidth - formula.clientWidth;
  expect(await root.locator(".md-math").evaluate(overflow)).toBe(0);
});

test("a Chinese table keeps readable columns, and scrolls", async () => {
  const page = await openPhone();
  const root = await openReply(page, written[6]);

  const widths = await root.locator("td").evaluateAll((cells) => cells.map((it) => it.clientWidth));

  expect(Math.min(...widths)).toBeGreaterThan(45);
  expect(await root.locator(".md-table").evaluate((it) => it.scrollWidth)).toBeGreaterThan(360);
});

const fence = "```";
test.each([
  ["after a line", "a()\n", `${fence}js\nb()\n${fence}`, ["a()\nb()"]],
  ["within a line", "a(1,", `${fence}js\n 2)\n${fence}`, ["a(1, 2)"]],
  ["and writes the line again", "a(1,", `\n${fence}\na(1, 2)\n${fence}`, ["a(1, 2)"]],
  ["after a sentence", "a()\n", `The rest:\n\n${fence}js\nb()\n${fence}`, ["a()", "b()"]],
  ["or only closes it", "a()\n", `${fence}\n\nDone`, ["a()"]],
  ["or only goes on", "a()\n", `b()\n${fence}\nDone`, ["a()\nb()"]],
])("after Continue, a model opens its code again %s", async (_, cut, rest, blocks) => {
  const page = await open();
  await page.evaluate(
    async ([first, rest]) => {
      await mount([turn.text(first, { finishReason: "length" }), turn.text(rest)]);
      await chat.sendMessage("Go");
      await chat.resumeStream({ continue: true });
    },
    [`${fence}js\n${cut}`, rest],
  );

  await eventually(() => page.locator("pre").allTextContents()).toEqual(blocks);
});
