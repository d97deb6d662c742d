import { expect, test } from "vitest";
import {
  assistant,
  button,
  expectAccessible,
  isChromium,
  part,
  shows,
  useElementPage,
  user,
} from "./page.js";
import { fullState } from "./states.js";

const open = useElementPage();
const optionalParts =
  "message reasoning tool approval question subagent terminal todos goal memory workspace usage notices error queue threads mode status app-state sources output".split(
    " ",
  );

async function openWith(state, properties?) {
  const page = await open();
  await page.evaluate((values) => mountState(...values), [state, properties]);
  return page;
}

test("each panel is there only while it has something to show", async () => {
  const page = await openWith({});
  const present = () =>
    page.evaluate(
      (names) =>
        names.filter((name) => all(`[part~=${name}]`).some((element) => element.checkVisibility())),
      optionalParts,
    );
  expect(await present()).toEqual([]);

  await page.evaluate((state) => show(state), fullState);

  expect(await present()).toEqual(optionalParts);
});

test("the seven tool states, structured output, sources and files each have their words", async () => {
  const page = await openWith(fullState);

  await shows(
    part(page, "tool").locator(".badge"),
    "Preparing",
    "Running",
    "Needs approval",
    "Approved",
    "Done",
    "Failed",
    "Denied",
  );
  await shows(part(page, "output"), "Preparing the result", '"best": "Alder"');
  await shows(part(page, "sources").locator("li"), "example.com", "Survey");
  await shows(part(page, "steering"), "Keep it short");
  await shows(part(page, "terminal"), "3 found 1 stale Exit code 0");
  await shows(part(page, "goal"), "Active · 1 of 5 · Choose a mill");
  await shows(part(page, "memory").locator("label"), "900 / 3K");
  await shows(part(page, "workspace"), "Ready · survey · Changed files: 1");
  expect(await part(page, "file").locator("a").getAttribute("download")).toBe("mills.csv");
});

test.each([
  ["light", 360, "ltr"],
  ["dark", 360, "rtl"],
  ["light", 1280, "rtl"],
  ["dark", 1280, "ltr"],
])(
  "%s, %i px wide, %s: nothing overflows, and axe finds nothing serious",
  async (colorScheme, width, dir) => {
    const page = await openWith(fullState, { dir });
    await page.setViewportSize({ width, height: 2600 });
    // Firefox's driver cannot change the system's scheme.
    if (isChromium(page)) await page.emulateMedia({ colorScheme });
    else await page.evaluate((theme) => element.setAttribute("theme", theme), colorScheme);
    await page.locator(".hljs-keyword").first().waitFor();
    await page.evaluate(() => all("details").forEach((details) => (details.open = true)));

    await expectAccessible(page);
    const seen = await page.evaluate(() => ({
      overflowing: all(".frame, .scroller, .dock").filter(
        (box) => box.scrollWidth > box.clientWidth,
      ).length,
      isDark: getComputedStyle(element).backgroundColor !== "rgb(255, 255, 255)",
      isBubbleOnRight:
        all(".bubble")[0].getBoundingClientRect().left >
        all(".card")[0].getBoundingClientRect().left,
    }));
    expect(seen).toEqual({
      overflowing: 0,
      isDark: colorScheme === "dark",
      isBubbleOnRight: dir === "ltr",
    });
  },
);

test("paragraphs and quotes take the direction of their text, and code stays left to right", async () => {
  const page = await openWith({
    messages: [user("שלום"), assistant([{ type: "text", text: "مرحبا `f()`\n\nHello\n\n> שלום" }])],
  });

  const directions = await page.evaluate(() =>
    all(".message :is(p, code, blockquote)").map((text) => getComputedStyle(text).direction),
  );

  expect(directions).toEqual(["rtl", "rtl", "ltr", "ltr", "rtl", "rtl"]);
});

test.each(["display: flex", "position: fixed", "display: grid; place-items: center"])(
  "in a parent with %s, it has a width, and no more than a phone's",
  async (style) => {
    const page = await openWith({});
    await page.setViewportSize({ width: 360, height: 700 });

    await page.locator("main").evaluate((main, style) => (main.style = style), style);

    expect(await page.evaluate(() => element.offsetWidth)).toBe(360);
  },
);

test("settings that are given again unchanged draw nothing again", async () => {
  const page = await openWith(fullState);

  const counts = await page.evaluate(async () => {
    let count = 0;
    const search = () => void count++;
    const counts = [];
    for (const send of ["Go", "Go", "Off"]) {
      Object.assign(element, { labels: { send }, models: ["a"], toolRenderers: { search } });
      await element.updateComplete;
      counts.push(count);
    }
    return counts;
  });

  expect(counts).toEqual([7, 7, 14]);
});

test("an approval gives a text of several lines its lines", async () => {
  const input = { title: "Plan", plan: "1. Dig\n2. Sell" };
  const page = await openWith({ pending: [{ ...fullState.pending[0], input }] });

  const shown = await part(page, "approval").locator("pre, .caption").allInnerTexts();

  expect(shown).toEqual(['{\n  "title": "Plan"\n}', "plan", input.plan]);
});

test("a sub-agent that was cut short is marked", async () => {
  const page = await openWith(fullState);
  const child = { ...fullState.subagents["input-available"], status: "max-steps" };

  await page.evaluate((child) => show({ subagents: { "input-available": child } }), child);

  await shows(part(page, "subagent").locator(".badge"), "Stopped at the step limit");
});

test("it does not claim to be working while a prompt waits", async () => {
  const page = await openWith({ status: "streaming" });
  await shows(part(page, "status"), "Working");

  await page.evaluate((pending) => show({ pending }), fullState.pending);

  await shows(part(page, "status"));
});

test("the drawer of threads closes when the reader turns to the conversation", async () => {
  const page = await openWith({ threads: fullState.threads, threadId: "t1" });
  await page.setViewportSize({ width: 360, height: 700 });
  await button(page, "Chats · Mills").click();

  await part(page, "input").click();

  expect(await button(page, "New chat").isVisible()).toBe(false);
});

test("Tab reaches every control", async () => {
  const page = await openWith(fullState);
  await page.evaluate(() => {
    window.missed = new Set(
      all("button, a, input, textarea, select, summary").filter(
        (control) => !control.disabled && control.checkVisibility(),
      ),
    );
    element.shadowRoot.addEventListener("focusin", ({ target }) => missed.delete(target));
  });
  const count = await page.evaluate(() => missed.size);

  for (let presses = 0; presses < count + 15; presses++) await page.keyboard.press("Tab");

  expect(count).toBeGreaterThan(30);
  expect(await page.evaluate(() => [...missed].map((control) => control.outerHTML))).toEqual([]);
});

test("the theme attribute, custom properties, parts and labels change it", async () => {
  const page = await openWith({ messages: [user("Hi")] }, { labels: { send: "Senden" } });
  await page.addStyleTag({
    content:
      "millrace-chat { --millrace-accent: rgb(1, 2, 3) } ::part(bubble) { color: rgb(4, 5, 6) }",
  });
  await page.evaluate(() => element.setAttribute("theme", "dark"));
  const style = (locator, name) =>
    locator.evaluate((node, name) => getComputedStyle(node)[name], name);

  expect(await style(button(page, "Senden"), "backgroundColor")).toBe("rgb(1, 2, 3)");
  expect(await style(part(page, "bubble"), "color")).toBe("rgb(4, 5, 6)");
  expect(await style(page.locator("millrace-chat"), "backgroundColor")).not.toBe(
    "rgb(255, 255, 255)",
  );
});

test("a tool's renderer replaces its card, unless it declines or throws", async () => {
  const call = (name) => ({
    type: `tool-${name}`,
    toolCallId: name,
    state: "output-available",
    input: {},
    output: 21,
  });
  const page = await openWith({
    messages: [assistant(["node", "text", "declines", "throws"].map(call))],
  });

  await page.evaluate(() => {
    element.toolRenderers = {
      node: ({ output }) =>
        Object.assign(document.createElement("mark"), { textContent: `${output}°` }),
      text: () => "<b>text</b>",
      declines: () => undefined,
      throws: ({ missing }) => missing.field,
    };
  });

  await shows(part(page, "tool"), "21°", "<b>text</b>", "Done", "Done");
});

test.each([360, 1280])(
  "threads are made, switched, renamed and deleted at %i px",
  async (width) => {
    const page = await openWith({ threads: fullState.threads, threadId: "t1" });
    await page.setViewportSize({ width, height: 700 });
    const press = async (name) => {
      if (width < 800) await button(page, "Chats · Mills").press("Enter");
      await button(page, name).press("Enter");
    };

    await press("New chat");
    await press("Weirs");
    await press("Rename Weirs");
    await page.keyboard.type(" and dams\n");
    await press("Delete Mills");
    await button(page, "Delete").click();
    await page.evaluate(() => element.remove());

    expect(await page.evaluate(() => calls)).toEqual([
      ["newThread"],
      ["switchThread", "t2"],
      ["renameThread", "t2", "Weirs and dams"],
      ["deleteThread", "t1"],
      ["unsubscribe"],
    ]);
  },
);
