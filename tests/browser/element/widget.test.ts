import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { mockModel, turn } from "millrace/testing";
import { expect, onTestFinished, test } from "vitest";
import { dist } from "../../../scripts/lib/paths.mjs";
import { staticFiles } from "../../consumers/support/static.js";
import { useBrowser } from "../../support/browser.js";
import { serve } from "../../support/server.js";
import {
  button,
  composer,
  eventually,
  expectAccessible,
  part,
  policy,
  say,
  shows,
} from "./page.js";

const open = useBrowser();
const files = staticFiles(join(dist, "standalone"));
const widget = (attributes = "", children = "") =>
  `<millrace-widget base-url="/v1" model="m" ${attributes}>${children}</millrace-widget>`;

/** A shop's page, with nothing but the standalone folder on a static host. */
async function openShop(
  body,
  { turns = [turn.text("**Two** days")], lang = "en", isStrict = true, dir = "ltr" } = {},
) {
  const model = mockModel(turns, { strict: true });
  const host = { sent: 0, isDown: false };
  const html = `<!doctype html><html lang="${lang}" dir="${dir}"><meta charset="utf-8"><title>Shop</title>
    <script type="module" src="/index.js"></script><main><a href="#sale">Sale</a>${body}</main>`;
  const headers = { "content-type": "text/html" };
  if (isStrict)
    headers["content-security-policy"] = `${policy}; require-trusted-types-for 'script'`;
  const server = await serve(async (request) => {
    if (request.method === "POST") return model(request);
    if (new URL(request.url).pathname === "/") return new Response(html, { headers });
    if (host.isDown)
      return new Response(null, { status: 503, headers: { "content-type": "text/javascript" } });
    const response = await files(request);
    if (response.ok) host.sent += gzipSync(await response.clone().arrayBuffer()).length;
    return response;
  });
  onTestFinished(server.close);
  return { page: await open(server.url), host, model };
}

test("the widget costs at most 5 KB until it is hovered, and then chats", async () => {
  const { page, host, model } = await openShop(widget(`system="Be brief." token="first"`));
  await button(page, "Open chat").waitFor();
  await page.waitForLoadState("networkidle");
  expect(host.sent).toBeLessThanOrEqual(5000);

  await button(page, "Open chat").hover();
  await eventually(() => host.sent).toBeGreaterThan(20_000);
  await button(page, "Open chat").click();
  await page
    .locator("millrace-widget")
    .evaluate((widget) => widget.setAttribute("token", "second"));
  await say(page, "Delivery?");

  await shows(page.getByRole("dialog", { name: "Chat" }).locator("strong"), "Two");
  await part(page, "usage").waitFor({ state: "attached" });
  expect(await part(page, "usage").isVisible()).toBe(false);
  expect(model.requests[0].headers.authorization).toBe("Bearer second");
  expect(model.requests[0].body.messages[0].content).toBe("Be brief.");
});

test("the focus goes in and comes back, and Escape stops a reply before it closes", async () => {
  const { page } = await openShop(widget(), { turns: [turn.hold("Half")], isStrict: false });
  const hasFocus = (locator) =>
    eventually(() => locator.evaluate((node) => node.matches(":focus")));
  await button(page, "Open chat").press("Enter");
  await hasFocus(composer(page)).toBe(true);
  await say(page, "Go");
  await shows(part(page, "assistant"), "Half");
  await expectAccessible(page);
  // Beside the dialog, the page stays in use.
  await page.getByRole("link", { name: "Sale" }).click();

  await composer(page).press("Escape");
  await shows(part(page, "incomplete"), "Stopped");
  await composer(page).press("Escape");

  await hasFocus(button(page, "Open chat")).toBe(true);
  expect(await page.getByRole("dialog").count()).toBe(0);
  await page.keyboard.press("Enter");
  await shows(page.getByRole("dialog").locator("[part~=message]"), "Go", "Half");
});

test("at a phone's width it is modal and fills the screen", async () => {
  const { page } = await openShop(widget("open"));
  await composer(page).fill("Kept");

  await page.setViewportSize({ width: 360, height: 700 });

  const dialog = page.getByRole("dialog");
  await eventually(() => dialog.boundingBox()).toEqual({ x: 0, y: 0, width: 360, height: 700 });
  expect(await dialog.evaluate((dialog) => dialog.matches(":modal"))).toBe(true);
  expect(await composer(page).inputValue()).toBe("Kept");
  await button(page, "Close chat").click();
  await dialog.waitFor({ state: "hidden" });
});

test("it follows the page's language, unless it has its own, and labels win", async () => {
  const { page } = await openShop(widget(`labels='{"widgetTitle": "Hilfe", "send": "Los"}'`), {
    lang: "de",
  });
  await button(page, "Chat öffnen").click();
  await page.getByRole("dialog", { name: "Hilfe" }).getByText("Wie kann ich helfen?").waitFor();

  await page.evaluate(() => (document.documentElement.lang = "fr"));
  await button(page, "Joindre des fichiers").waitFor();
  await page.locator("millrace-widget").evaluate((widget) => (widget.lang = "es"));

  await button(page, "Cerrar el chat").waitFor();
  await button(page, "Los").waitFor();
});

test("properties, slots and parts reach the chat inside", async () => {
  const style = "<style>millrace-widget::part(bubble) { color: rgb(4, 5, 6) }</style>";
  const { page } = await openShop(style + widget("", `<b slot="empty">Ask us</b>`), {
    isStrict: false,
  });
  await page.evaluate(`import("/index.js").then(async ({ load }) => {
    const { createAgent, createChat } = await load();
    const chat = createChat({ agent: createAgent({ model: "own", baseURL: "/v1" }) });
    Object.assign(document.querySelector("millrace-widget"), { chat, starters: ["Delivery?"], open: true });
  })`);
  await page.getByText("Ask us").waitFor();

  await button(page, "Delivery?").click();

  await shows(part(page, "model"), "own");
  expect(await part(page, "bubble").evaluate((node) => getComputedStyle(node).color)).toBe(
    "rgb(4, 5, 6)",
  );
});

test("a chat that cannot be downloaded says so, and the next opening tries again", async () => {
  const { page, host } = await openShop(widget());
  await button(page, "Open chat").waitFor();
  host.isDown = true;
  await button(page, "Open chat").press("Enter");
  await shows(page.getByRole("alert"), "could not be loaded");
  await button(page, "Close chat").press("Enter");

  host.isDown = false;
  await button(page, "Open chat").press("Enter");

  await composer(page).waitFor();
});

test("the same script makes a <millrace-chat> work, also one that is added later", async () => {
  const { page } = await openShop("", { isStrict: false });
  await page.evaluate(async () => {
    await customElements.whenDefined("millrace-widget");
    document.querySelector("main").innerHTML =
      `<millrace-chat base-url="/v1" model="m"></millrace-chat>`;
  });

  await say(page, "Delivery?");

  await shows(page.locator("strong"), "Two");
});

test.each([
  ["millrace-chat", 1],
  ["millrace-widget", 0],
])("<%s storage> asks the browser %i times to keep its chats", async (tag, times) => {
  const { page } = await openShop(`<${tag} base-url="/v1" model="m" storage open></${tag}>`, {
    turns: () => turn.text("Yes"),
  });
  let asked = 0;
  await page.exposeFunction("onAsked", () => ++asked);
  await page.addInitScript(() => void (navigator.storage.persist = () => window.onAsked()));
  for (const text of ["One", "Two"]) {
    await page.reload();
    await composer(page).waitFor();
    if (text === "One") expect(asked).toBe(0);
    await say(page, text);
    await part(page, "bubble").getByText(text).waitFor();
    await page.locator(tag).evaluate(({ chat }) => chat.settled());
  }

  expect(asked).toBe(times);
});

const sheetOf = (name) => readFileSync(join(dist, "../../node_modules", name), "utf8");

/** In the page: the box and the type of everything that the widget draws. */
function looksOf(widget) {
  const { shadowRoot } = widget;
  const inner = shadowRoot.querySelector("millrace-chat").shadowRoot;
  const all = [...shadowRoot.querySelectorAll("*"), ...inner.querySelectorAll("*")];
  return all.map((element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    const { font, color, textTransform, textShadow, letterSpacing } = getComputedStyle(element);
    return [x, y, width, height, font, color, textTransform, textShadow, letterSpacing].join();
  });
}

test.each([
  ["Bootstrap", () => sheetOf("bootstrap/dist/css/bootstrap.css")],
  ["Tailwind's reset", () => sheetOf("tailwindcss/preflight.css")],
  [
    "a shop's own rules",
    () => `html { font-size: 62.5% }
      body { text-transform: uppercase; letter-spacing: 3px; word-spacing: 9px; text-indent: 2em; white-space: nowrap; text-shadow: 1px 1px red }
      * { position: relative; margin: 9px; padding: 9px; border: 2px solid; font: italic 700 11px/3 serif; color: red; text-align: center }`,
  ],
])("it looks the same under %s, and above a sticky header", async (_, css) => {
  const header = `<header style="position: fixed; inset: 0 0 50%; z-index: 99999"></header>`;
  const looks = [];
  for (const style of ["", css()]) {
    const body = `<style>${style} html { overflow: hidden }</style>${widget("open")}${header}`;
    const { page } = await openShop(body, { isStrict: false });
    await say(page, "Delivery?");
    await part(page, "regenerate").waitFor();
    await page.locator("millrace-widget").evaluate(({ chat }) => chat.settled());
    // The clock may have moved on between the two pages.
    await page.locator("millrace-widget").evaluate((it) => it.setAttribute("features", ""));
    await shows(part(page, "time"));
    looks.push(await page.locator("millrace-widget").evaluate(looksOf));
    await button(page, "Close chat").click({ timeout: 10_000 });
  }

  expect(looks[1]).toEqual(looks[0]);
});

test("a visitor who follows a link in mid-reply finds it open, and the reply going on", async () => {
  const turns = [turn.hold("Half"), turn.text("Half of it, and the rest")];
  const { page } = await openShop(widget("storage"), { turns });
  await button(page, "Open chat").click();
  await say(page, "Delivery?");
  await shows(part(page, "assistant"), "Half");

  await page.goto(`${page.url()}?next`);

  await shows(part(page, "assistant"), "and the rest");
  await shows(part(page, "incomplete"));
  expect(await page.evaluate(() => document.activeElement.localName)).toBe("body");
  await button(page, "Close chat").click();
  await page.reload();
  await button(page, "Open chat").waitFor();
  expect(await page.getByRole("dialog").count()).toBe(0);
});

test("a message that was queued before the link follows that reply, ahead of a newer one", async () => {
  const turns = [turn.hold("Half"), ...["Whole", "Two", "Three"].map((text) => turn.text(text))];
  const { page } = await openShop(widget("storage"), { turns });
  await button(page, "Open chat").click();
  await say(page, "First");
  await shows(part(page, "assistant"), "Half");
  await say(page, "Second");
  await shows(part(page, "queue"), "Second");
  // An export waits for the thread to be saved.
  await page.locator("millrace-widget").evaluate(({ chat }) => chat.exportThread());

  await page.goto(`${page.url()}?next`);
  await part(page, "bubble").getByText("First").waitFor();
  await say(page, "Third");

  await shows(part(page, "message"), "First", "Whole", "Second", "Two", "Third", "Three");
});

test("the Escape that ends a composition in Safari does not close it", async () => {
  const { page } = await openShop(widget("open"));

  await composer(page).evaluate((field) => {
    const event = new KeyboardEvent("keydown", { key: "Escape", bubbles: true, composed: true });
    field.dispatchEvent(Object.defineProperty(event, "keyCode", { value: 229 }));
  });

  expect(await page.getByRole("dialog").count()).toBe(1);
});

test.each(["#1a237e", "#ffd600"])("the accent %s keeps icons and links legible", async (accent) => {
  const style = `<style>millrace-widget { --millrace-accent: ${accent} }</style>`;
  const turns = () => turn.text("[Terms](/terms)");
  const contrast = (element, behind) => {
    const pen = document.createElement("canvas").getContext("2d");
    const luminance = (color) => {
      pen.fillStyle = color;
      pen.fillRect(0, 0, 1, 1);
      const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((it) => (it / 255) ** 2.2);
      return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const { color, backgroundColor } = getComputedStyle(element);
    const ratio = luminance(color) / luminance(behind ?? backgroundColor);
    return Math.max(ratio, 1 / ratio);
  };
  for (const [theme, background] of Object.entries({ light: "#fff", dark: "#15181c" })) {
    const { page } = await openShop(style + widget(`open theme="${theme}"`), {
      turns,
      isStrict: false,
    });
    await say(page, "Terms?");

    const link = page.getByRole("link", { name: "Terms" });
    expect(await link.evaluate(contrast, background)).toBeGreaterThan(4.5);
    for (const name of ["launcher", "send"])
      expect(await part(page, name).evaluate(contrast)).toBeGreaterThan(4.5);
  }
});

test("on a right-to-left page with no translation, a label keeps its question mark at its end", async () => {
  const { page } = await openShop(widget("open"), { lang: "he", dir: "rtl" });

  const isAtEnd = await part(page, "empty").evaluate((empty) => {
    const text = empty.querySelector("bdi").lastChild;
    const leftOf = (at) => {
      const range = new Range();
      range.setStart(text, at);
      range.setEnd(text, at + 1);
      return range.getBoundingClientRect().left;
    };
    return leftOf(text.length - 1) > leftOf(0);
  });

  expect(isAtEnd).toBe(true);
});
