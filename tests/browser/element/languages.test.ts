import { expect, test } from "vitest";
import { assistant, composer, eventually, part, useElementPage, user } from "./page.js";
import { fullState } from "./states.js";

const open = useElementPage();

/** In the page: the labels that are cut short, or reach past the edge. */
function cutLabels() {
  const selector = "button, summary, .badge, .queue small, .activity, .error, .notices, .empty";
  return all(selector)
    .filter((label) => label.checkVisibility() && !label.matches(".skip, .thread, .toggle"))
    .filter((label) => {
      const { left, right } = label.getBoundingClientRect();
      // An inline box clips nothing, and only Firefox gives it a `scrollWidth`.
      const isBlock = getComputedStyle(label).display !== "inline";
      const overflows = isBlock && label.scrollWidth > label.clientWidth + 1;
      return left < 0 || right > innerWidth || overflows;
    })
    .map((label) => label.textContent.trim() || label.ariaLabel);
}

test.each(["en", "ar", "de", "es", "fr", "ja", "ko", "pt", "zh"])(
  "in %s at 360 px, no label is cut, and a queued message can be read",
  async (lang) => {
    const page = await open({ isPhone: true });
    await page.evaluate(([state, lang]) => mountState(state, { lang }), [fullState, lang]);
    await part(page, "queue").waitFor();

    expect(await page.evaluate(cutLabels)).toEqual([]);
    const queued = await part(page, "queue").getByText("And the costs?").boundingBox();
    expect(queued.width).toBeGreaterThan(130);
    const frame = page.locator(".frame");
    expect(await frame.evaluate((it) => it.matches(":dir(rtl)"))).toBe(lang === "ar");
  },
);

test("the composer, a message and its editor take the direction of most of their words", async () => {
  const page = await open();
  const text = "Python هي لغة برمجة";
  await page.evaluate((message) => mountState({ messages: [message] }), user(text));
  const directionOf = (locator) =>
    eventually(() => locator.evaluate((it) => getComputedStyle(it).direction));

  await composer(page).fill(text);
  await directionOf(composer(page)).toBe("rtl");
  await directionOf(part(page, "bubble")).toBe("rtl");
  expect(await part(page, "bubble").textContent()).toBe(text);
  await part(page, "edit").click();
  await directionOf(page.getByLabel("Edit message")).toBe("rtl");
  await page.getByLabel("Edit message").fill("مرحبا is a greeting");
  await directionOf(page.getByLabel("Edit message")).toBe("ltr");
});

test("among Arabic words, a phone number's groups keep their order", async () => {
  const page = await open();
  const numbers = ["+966 11 234 5678", "(011) 234-5678", "+٩٦٦ ١١ ٢٣٤ ٥٦٧٨"];
  const text = `اتصل على ${numbers.join(" أو ")} اليوم`;
  const table = `| الفرع | الهاتف |\n|-|-|\n| الرياض | ${numbers[0]} |`;
  const reply = assistant([{ type: "text", text: `**${text}**\n\n${table}` }]);
  await page.evaluate((state) => mountState(state), {
    messages: [user(text), reply],
    queue: [user(text, "next")],
    threads: [{ id: "t", title: numbers[0] + " هاتفي" }],
  });
  await page.locator("td").first().waitFor();

  /** In the page: the characters of a line, from left to right. */
  const asSeen = (line) => {
    const walker = document.createTreeWalker(line, NodeFilter.SHOW_TEXT);
    const placed = [];
    for (let node; (node = walker.nextNode());) {
      for (let at = 0; at < node.length; at++) {
        const range = new Range();
        range.setStart(node, at);
        range.setEnd(node, at + 1);
        const { left, width } = range.getBoundingClientRect();
        placed.push([left + width / 2, node.data[at]]);
      }
    }
    return placed
      .sort(([one], [other]) => one - other)
      .map(([, character]) => character)
      .join("");
  };
  for (const line of [part(page, "bubble"), page.locator("strong"), page.locator(".queue p")])
    for (const number of numbers) expect(await line.evaluate(asSeen)).toContain(number);
  expect(await page.locator(".thread").evaluate(asSeen)).toContain(numbers[0]);
  expect(await page.locator("td").last().evaluate(asSeen)).toBe(numbers[0]);
});
