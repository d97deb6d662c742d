import { expect, test } from "vitest";
import { composer, eventually, part, useElementPage, user } from "./page.js";
import { fullState } from "./states.js";

const open = useElementPage();

/** In the page: the labels that are cut short, or reach past the edge. */
function cutLabels() {
  const selector = "button, summary, .badge, .queue small, .activity, .error, .notices, .empty";
  return all(selector)
    .filter((label) => label.checkVisibility() && !label.matches(".skip, .thread, .toggle"))
    .filter((label) => {
      const { left, right } = label.getBoundingClientRect();
      return left < 0 || right > innerWidth || label.scrollWidth > label.clientWidth + 1;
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
