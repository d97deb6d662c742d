import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Renderer, textOf } from "./support.js";

let isReduced;
beforeEach(() => {
  isReduced = false;
  vi.useFakeTimers({ toFake: ["setTimeout", "performance"] });
  vi.stubGlobal("document", { hidden: false });
  vi.stubGlobal("matchMedia", () => ({ matches: isReduced }));
});
afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllGlobals();
});

/** `shown` has each text that was drawn. */
function mount() {
  const renderer = new Renderer();
  const shown = [];
  let text = "";
  const draw = (streaming = true) => {
    const now = textOf(renderer.render(text, { streaming }));
    if (now !== shown.at(-1)) shown.push(now);
  };
  renderer.subscribe(draw);
  const add = (more, streaming?) => {
    text += more;
    draw(streaming);
  };
  return { shown, add };
}

test("bursts flow evenly, and none waits for more than a quarter of a second", async () => {
  const { shown, add } = mount();
  add("a");

  for (let burst = 0; burst < 5; burst++) {
    add("😀".repeat(101));
    await vi.advanceTimersByTimeAsync(200);
    expect(shown.at(-1).length).toBe(1 + 202 * (burst + 1));
  }

  const steps = shown.slice(1).map((text, at) => text.length - shown[at].length);
  expect(Math.max(...steps)).toBeLessThan(55);
  expect(shown.every((text) => text.isWellFormed())).toBe(true);
});

test("a delta in each frame is drawn in a third of them", async () => {
  const { shown, add } = mount();

  for (let frame = 0; frame < 60; frame++) {
    add("word");
    await vi.advanceTimersByTimeAsync(16);
  }

  expect(shown.length).toBeLessThanOrEqual(22);
});

test.each(["at the end", "with reduced motion", "in a hidden tab"])("nothing waits %s", (when) => {
  const { shown, add } = mount();
  add("First");
  expect(shown).toEqual(["First"]);
  add(" and second");
  isReduced = when.endsWith("motion");
  document.hidden = when.endsWith("tab");

  add(" and third", when !== "at the end");

  expect(shown.at(-1)).toBe("First and second and third");
});
