// One suite for every way of showing Markdown, under Trusted Types and a strict policy.

import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { useBrowser } from "../../support/browser.js";
import { serve } from "../../support/server.js";
import { clientFiles, renderOnServer } from "./site.js";

const openUrl = useBrowser();
const policy = "default-src 'self'; img-src *; require-trusted-types-for 'script'";
const eventually = (read) => expect.poll(read, { timeout: 30_000 });
const times = (count, line) => Array.from({ length: count }, (_, at) => line(at)).join("");
const SELF = { imageOrigins: ["self"] };
const fenced = (language, code) => `\`\`\`${language}\n${code}\n\`\`\``;

const sample = String.raw`# Title

**准备：**3~5天, 2*3*4, [a link](/page), ![own](/own.png) and a note.[^1]
Second line, $a*b$ and <b>HTML</b>.

1. One
  - [x] done
2. Two

| Kind | Size |
|---|--:|
| ${"`a | b`"} | \(|x|\) |

$$
\begin{aligned} a &= \boxed{b} \\ &- 2ab \end{aligned}
$$

${fenced("js", "const a = 1;")}

[^1]: A book.`;

describe.each(["element.ts", "dom.ts", "react.tsx", "vue.ts", "svelte.ts"])("%s", (surface) => {
  const isComponent = !/element|dom/.test(surface);
  let files;
  beforeAll(async () => void (files = await clientFiles(surface)));

  /** A warning or an error on the console fails the test. */
  async function open(html = "") {
    const asked = [];
    const server = await serve(({ url }) => {
      const { pathname } = new URL(url);
      asked.push(pathname);
      if (pathname !== "/") {
        const headers = { "content-type": "text/javascript" };
        return new Response(files.get(pathname) ?? "", { headers });
      }
      const page = `<!doctype html><meta charset="utf-8"><main>${html}</main><script type="module" src="/stdin.js"></script>`;
      const headers = { "content-type": "text/html", "content-security-policy": policy };
      return new Response(page, { headers });
    });
    const page = await openUrl(server.url);
    const complaints = [];
    page.on("console", (message) => {
      if (/warning|error/.test(message.type())) complaints.push(message.text());
    });
    onTestFinished(async () => {
      await server.close();
      expect(complaints).toEqual([]);
    });
    const show = (text, props?) => page.evaluate((given) => show(...given), [text, props]);
    const texts = (selector) =>
      page.evaluate((selector) => all(selector).map((node) => node.textContent), selector);
    return { page, show, texts, asked, url: server.url };
  }

  test("a reply that streams is drawn as one that comes whole", async () => {
    const markup = async ({ page, texts }) => {
      await eventually(() => texts(":is(math, .hljs-keyword)")).toHaveLength(4);
      return page.evaluate(() => {
        const describe = (node) =>
          node.localName
            ? `<${node.localName} ${node.getAttributeNames().sort()}>${[...node.childNodes].map(describe).join("")}</>`
            : node.nodeType === Node.TEXT_NODE
              ? node.data
              : "";
        return all("> *").map(describe);
      });
    };
    const [whole, streamed] = [await open(), await open()];
    await whole.show(sample, SELF);
    await streamed.page.evaluate(async (text) => {
      for (let end = 1; end < text.length; end += 13)
        await show(text.slice(0, end), { streaming: true });
      await show(text, { imageOrigins: ["self"] });
    }, sample);

    expect(await markup(streamed)).toEqual(await markup(whole));
    const { page, texts } = streamed;
    expect(await texts("strong")).toEqual(["准备："]);
    expect(await texts("ol > li > ul > li")).toEqual(["done"]);
    expect(await texts("td > code")).toEqual(["a | b"]);
    expect((await texts("> p"))[1]).toMatch(/^准备：3~5天, 2\*3\*4, a link, .*<b>HTML<\/b>\.$/);
    expect(await page.getByRole("checkbox", { name: "Completed" }).isChecked()).toBe(true);
    expect(await page.evaluate(() => all("mi")[0] instanceof MathMLElement)).toBe(true);
    expect(await page.evaluate(() => all("path")[0] instanceof SVGElement)).toBe(true);
    // Temml draws the box with an inline style, which the policy would refuse as an attribute.
    const border = () => getComputedStyle(all("mrow[style*=border]")[0]).borderTopWidth;
    expect(await page.evaluate(border)).toBe("1px");

    await page.getByRole("button", { name: "1", exact: true }).click();
    expect(await texts(":focus")).toEqual(["1A book."]);
  });

  test("citations are marks that lead to their sources", async () => {
    const { page, show, texts, url } = await open();
    const text = "It turns `fast` 😀 and grinds.";
    const citations = [
      { number: 1, start: 0, end: 12, url: `${url}/wheel`, title: "Wheel" },
      { number: 2, start: 0, end: 17, url: "javascript:alert(1)", title: "<b>Notes</b>" },
    ];
    await show(text, { streaming: true });
    await page.evaluate(
      ([text, citations]) =>
        show(text, { citations, onCitationClick: ({ number }) => (window.heard = number) }),
      [text, citations],
    );

    expect(await texts("p")).toEqual(["It turns fast1 😀2 and grinds."]);
    expect(await texts("code")).toEqual(["fast"]);
    expect(await page.getByRole("link", { name: "1: Wheel" }).getAttribute("href")).toBe(
      `${url}/wheel`,
    );
    await page.getByRole("button", { name: "2: <b>Notes</b>" }).click();
    if (surface === "element.ts")
      expect(await page.locator("li:focus").innerText()).toMatch(/^2\s+<b>Notes<\/b>$/);
    else expect(await page.evaluate(() => window.heard)).toBe(2);
  });

  test("the engines load with the first formula and the first code, and not before", async () => {
    const { show, texts, asked } = await open();
    const engines = () => asked.join().match(/typesetter|highlighter/g) ?? [];
    await show(`It costs $5 and $10.\n\n${fenced("", "plain")}`);
    expect(engines()).toEqual([]);

    await show(String.raw`$x^2$ and \(\frac{1}{\) and $\unknown{a}$`);
    await eventually(() => texts("math")).toEqual(["x2"]);

    expect(engines()).toEqual(["typesetter"]);
    expect(await texts(".md-verbatim")).toEqual([String.raw`\(\frac{1}{\)`, "$\\unknown{a}$"]);
  });

  test("copying gives a formula's source, and the lines of code as they were", async () => {
    const { page, show, texts } = await open();
    await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
    const clipboard = () => page.evaluate(() => navigator.clipboard.readText());
    const copy = async (selector) => {
      await page.evaluate((it) => getSelection().selectAllChildren(all(it)[0]), selector);
      await page.keyboard.press("ControlOrMeta+C");
      return clipboard();
    };
    const code = times(30, (at) => (at % 5 === 2 ? "\n" : `  let a${at};\n`)).trimEnd();
    await show(`So \\(\\frac{a}{b}\\) holds.\n\n${fenced("js", code)}`);
    await eventually(() => texts(":is(math, .hljs-keyword)")).toHaveLength(25);

    expect(await copy("p")).toBe(String.raw`So \(\frac{a}{b}\) holds.`);
    expect(await copy("pre")).toBe(code);
    expect(await texts("pre")).toEqual([code]);
    await page.evaluate(() => navigator.clipboard.writeText(""));
    await page.getByRole("button", { name: "Copy code" }).click();
    await page.getByRole("button", { name: "Copied" }).waitFor();
    expect(await clipboard()).toBe(code);
  });

  test("long code is coloured to its end, and Copy stays in view", async () => {
    const { page, show, texts } = await open();
    const comment = `/*\n${times(20, () => "let not = 0;\n")}*/\n`;
    await show(fenced("js", comment + times(400, (at) => `let a${at} = 1;\n`)));
    await eventually(() => texts(".hljs-keyword")).toHaveLength(400);

    await page.evaluate(() => all(".hljs-keyword")[200].scrollIntoView());

    const { y } = await page.getByRole("button", { name: "Copy code" }).boundingBox();
    expect(y).toBeGreaterThanOrEqual(0);
    expect(y).toBeLessThan(100);
  });

  test("a long table keeps its columns in line, and its last row can be found", async () => {
    const { page, show } = await open();
    await show(`| Id | Name |\n|---|---|\n${times(300, (at) => `| ${at} | Row ${at}. |\n`)}`);

    expect(await page.evaluate(() => window.find("Row 150."))).toBe(true);
    const lefts = await page.evaluate(() =>
      all("tr > :nth-child(2)").map((cell) => Math.round(cell.getBoundingClientRect().left)),
    );
    expect(lefts).toHaveLength(301);
    expect(new Set(lefts).size).toBe(1);
    expect(lefts[0]).toBeGreaterThan(100);
  });

  test("a link that could run code is text, and a foreign image waits to be allowed", async () => {
    const asked = [];
    const other = await serve(({ url }) => (asked.push(new URL(url).pathname), new Response()));
    onTestFinished(other.close);
    const { page, show, texts, url } = await open();
    const text = `[a](javascript:x) [b](/b) <img src=x onerror=x> ![c](${other.url}/c) ![d](${other.url}/d)`;
    await show(text);
    const links = () => all("a").map(({ href, target, rel }) => [href, target, rel]);
    expect(await page.evaluate(links)).toEqual([[`${url}/b`, "_blank", "noopener noreferrer"]]);
    expect(await texts("img")).toEqual([]);

    await page.getByRole("button", { name: /Load image from 127.* c/ }).click();
    await eventually(() => asked).toEqual(["/c"]);
    await show(text, { imageOrigins: [other.url] });
    await eventually(() => asked).toEqual(["/c", "/d"]);
  });

  test("an image of the page's own origin waits too, unless `self` is allowed", async () => {
    const { show, texts, url } = await open();
    const text = `![a](/logout) ![b](${url}/go?d=secret)`;
    await show(text, { imageOrigins: ["cdn.example"] });
    expect(await texts(".md-image")).toHaveLength(2);
    expect(await texts("img")).toEqual([]);

    await show(text, { imageOrigins: ["self"] });
    await eventually(() => texts("img")).toHaveLength(2);
  });

  test("a selection in text that grows stays, and a delta touches nothing before it", async () => {
    const { page } = await open();
    const seen = await page.evaluate(
      async (text) => {
        await show(text, { streaming: true });
        const last = all("li > p").at(-1);
        const node = [...last.childNodes].find(({ data }) => data?.startsWith("Keep"));
        getSelection().setBaseAndExtent(node, 5, node, 10);
        const outside = [];
        const observer = new MutationObserver((records) =>
          outside.push(...records.filter(({ target }) => !last.contains(target))),
        );
        const everything = {
          subtree: true,
          childList: true,
          characterData: true,
          attributes: true,
        };
        observer.observe(last.closest("[part=markdown]"), everything);
        for (const delta of [" and", " **mo", "re**"])
          await show((text += delta), { streaming: true });
        observer.disconnect();
        await show(`${text}\n\n- Next\n\nEnd`);
        return [getSelection().toString(), outside.length];
      },
      `${times(80, (at) => `- Item **${at}**\n`)}- Keep these words`,
    );

    expect(seen).toEqual(["these", 0]);
  });

  test("a language goes to the app's renderer, which is told when the fence closes", async () => {
    const { show, texts } = await open();
    const start = `${fenced("js", "let a;")}\n\n\`\`\`mermaid\na --> b`;
    await show(start, { isCustom: true, streaming: true });
    expect(await texts("figure[data-open=true]")).toEqual(["a --> b"]);

    await show(`${start}\n\`\`\`\n`, { isCustom: true, streaming: true });

    await eventually(() => texts("figure[data-open=false]")).toEqual(["a --> b"]);
    expect(await texts("pre")).toEqual(["let a;"]);
  });

  test.runIf(isComponent)("the app's components get only what the rules allow", async () => {
    const { show, texts, url } = await open();
    const text =
      "[**a**](/a) [b](javascript:x) ![c](/c) ![d](http://127.0.0.1:9/d)\n\n|e|\n|-|\n|f|";
    await show(text, { isCustom: true, imageOrigins: ["self"] });

    expect(await texts(`u[data-href="${url}/a"] > strong`)).toEqual(["a"]);
    expect(await texts(`i[data-src="${url}/c"]`)).toEqual(["c"]);
    expect(await texts(":is(u, i, a, img)")).toHaveLength(2);
    expect(await texts("table.own td")).toEqual(["f"]);
  });

  test.runIf(isComponent)("it renders on a server, and hydrates in place", async () => {
    const html = await renderOnServer(surface, { text: sample, ...SELF });
    expect(html).toMatch(/<strong>.*准备：/);
    expect(html).toContain('href="/page"');
    const { page, show, texts } = await open(html);
    await page.evaluate(() => void (window.before = all(":is(p, li, td, pre, img)")));

    await show(sample, SELF);
    await eventually(() => texts(":is(math, .hljs-keyword)")).toHaveLength(4);

    expect(await page.evaluate(() => before.filter((node) => node.isConnected).length)).toBe(14);
  });
});
