import { expect, onTestFinished, test } from "vitest";
import { serve } from "../../support/server.js";
import { assistant, eventually, part, shows, useElementPage } from "./page.js";
import { fullState } from "./states.js";

const open = useElementPage();

/** A second origin, which counts what it is asked for. */
async function otherOrigin() {
  const asked = [];
  const server = await serve(({ url }) => (asked.push(new URL(url).pathname), new Response()));
  onTestFinished(server.close);
  return { url: server.url, asked };
}

const run = "window.ran=true";
const hostile = (other) => [
  `<script>${run}</script>`,
  `<img src=x onerror="${run}">`,
  `text <svg onload=${run}><a xlink:href="javascript:${run}">x</a></svg>`,
  `<iframe srcdoc="<script>parent.ran=true</script>" src="${other}/frame"></iframe>`,
  `<style>@import "${other}/css";</style><link rel=stylesheet href="${other}/link">`,
  `<meta http-equiv=refresh content="0;url=${other}/meta"><base href="${other}">`,
  `<math><mtext><table><mglyph><style><!--</style><img title="--><img src=x onerror=${run}>">`,
  `<video poster="${other}/poster"><object data="${other}/object"><form action="${other}/form">`,
  `javascript:${run}`,
  ` \tJaVa\nScRiPt:${run}`,
  `data:text/html,<script>${run}</script>`,
  `data:image/svg+xml,<svg onload="${run}"/>`,
  `[a](javascript:${run}) [b](JAVASCRIPT:${run}) <javascript:${run}> [c](vbscript:x)`,
  `[a](java&#115;cript:${run}) [b](java&#x09;script:${run}) [c](&#1;javascript:${run})`,
  `[a][r] ![b][r]\n\n[r]: javascript:${run}`,
  `[a](data:text/html;base64,PHNjcmlwdD4=) [b](blob:x) [c](file:///etc/hosts)`,
  `[a](/x "\\" onmouseover=\\"${run}") ![" onerror="${run}](/y)`,
  `![a](${other}/image) ![b](${other.replace("http:", "")}/bare) [![c](${other}/inner)](/)`,
  `![a](${other.replace("http://", "/\\\\")}/slash) ![b][r]\n\n[r]: ${other}/reference`,
  `${other}/plain`,
  `**![a](${other}/bold) \`![b](${other}/code)\` ![c]()**`,
  `\`\`\`"><img src=x onerror=${run}>\n</code><script>${run}</script>\n\`\`\``,
  `\`\`\`html\n<img src=x onerror=${run}>\n\`\`\`\n\`\`\`constructor\nx\n\`\`\``,
  `| <img src=x onerror=${run}> |\n|-|\n| &lt;script&gt; &constructor; &#x110000; |`,
  "constructor",
  "__proto__",
];

test("hostile text, whole or cut anywhere, stays text in every place that shows it", async () => {
  const other = await otherOrigin();
  const page = await open();
  const faults = await page.evaluate(async (samples) => {
    const everywhere = (text, state) => {
      const call = { toolCallId: text, toolName: text, input: { [text]: text } };
      const file = (mediaType) => ({ type: "file", mediaType, url: text, filename: text });
      const parts = [
        { type: "text", text, state },
        { type: "reasoning", text, state },
        { type: "dynamic-tool", ...call, state: "output-available", output: text },
        { type: `tool-${text}`, ...call, toolCallId: "b", state: "output-error", errorText: text },
        { type: "source-url", sourceId: "s", url: text, title: text },
        { type: `data-${text}`, data: text },
        file("image/png"),
        file("text/html"),
      ];
      const fromUser = {
        id: "u",
        role: "user",
        parts: [{ type: "text", text }, file("text/html")],
      };
      return {
        messages: [fromUser, { id: text, role: "assistant", parts }],
        queue: [fromUser],
        pending: [
          { ...call, id: "p", kind: "approval" },
          { ...call, id: "q", kind: "question", input: { question: text, options: [text] } },
        ],
        shell: { b: { chunks: [{ stream: "stdout", text }] } },
        subagents: { b: { task: text, text, status: "running", tools: [] } },
        todos: [{ id: "t", content: text, status: text }],
        threads: [{ id: "t", title: text }],
        notices: [{ text }],
        error: { message: text },
        appState: text,
        model: text,
      };
    };
    const foreign =
      "script, style, link, meta, base, iframe, object, video, math, svg:not(.icon), form[action]";
    const isFaulty = (element) =>
      element.matches(foreign) ||
      element.getAttributeNames().some((name) => name.startsWith("on")) ||
      (element.href && !/^(https?:|data:application\/octet-stream[;,])/.test(element.href)) ||
      (element.src && new URL(element.src).origin !== location.origin);

    await mountState({});
    const faults = [];
    for (const sample of samples) {
      for (let end = 1; end <= sample.length; end++) {
        await show(everywhere(sample.slice(0, end), end < sample.length ? "streaming" : "done"));
        faults.push(
          ...all("*")
            .filter(isFaulty)
            .map((element) => element.outerHTML),
        );
      }
      if (sample.trim() && all(".bubble")[0].textContent !== sample)
        faults.push(`changed: ${sample}`);
      await nextFrames();
    }
    return faults;
  }, hostile(other.url));

  expect(faults).toEqual([]);
  expect(await page.evaluate(() => window.ran)).toBeUndefined();
  expect(other.asked).toEqual([]);
});

test("HTML in a reply is shown as it was written", async () => {
  const page = await open();
  const text = "<b>block</b>\n\nInline <i>tag</i> and `<u>code</u>`";
  await page.evaluate(
    (message) => mountState({ messages: [message] }),
    assistant([{ type: "text", text }]),
  );

  await shows(
    part(page, "markdown").locator("p"),
    "<b>block</b>",
    "Inline <i>tag</i> and <u>code</u>",
  );
});

test.each([">", "- ", "[", "*a "])("thousands of nested %j still render", async (mark) => {
  const page = await open();
  const text = `${mark.repeat(2000)}end`;
  await page.evaluate(
    (message) => mountState({ messages: [message] }),
    assistant([{ type: "text", text }]),
  );

  await shows(part(page, "markdown"), "end");
});

test.each([
  ["a very long paragraph", `*marked* ${"<a ".repeat(4000)}`, "em"],
  ["a very long line of code", `\`\`\`js\nconst ${"a".repeat(4000)}\n\`\`\``, ".hljs-keyword"],
  [
    "a table of more cells than text",
    "|a".repeat(50) + "\n" + "|-".repeat(50) + "\nx".repeat(50),
    "td",
  ],
])("%s, which could hold up the page, is shown plainly", async (_, text, formatted) => {
  const page = await open();
  const parts = [text, "```js\nlet a = 1\n```"].map((text) => ({ type: "text", text }));
  await page.evaluate((message) => mountState({ messages: [message] }), assistant(parts));
  await page.locator(".hljs-number").waitFor();

  const shown = part(page, "markdown").first();
  expect(await shown.locator(formatted).count()).toBe(0);
  expect(await shown.textContent()).toContain(text.slice(-60, -10));
});

test("a field of a part that holds the wrong kind of JSON does not stop the drawing", async () => {
  const page = await open();
  const faults = await page.evaluate(async ({ messages: [, { parts }] }) => {
    const junk = [
      null,
      1,
      { toString: 1 },
      { _$litType$: 1 },
      { _$litDirective$: 1 },
      [[{ toString: 1 }]],
    ];
    const optional = ["title", "filename", "rawInput", "errorText", "approval", "toolMetadata"];
    // The chat itself refuses a message in which these are not strings.
    const checked = ["type", "text", "toolCallId", "state", "parts"];
    await mountState({});
    const faults = [];
    for (const part of parts) {
      for (const name of [...Object.keys(part), ...optional]) {
        for (const value of checked.includes(name) ? [] : junk) {
          const inner = { approved: false, reason: value, state: value };
          const changed = [value, inner].map((field) => ({ ...part, [name]: field }));
          const metadata = { millrace: inner };
          const message = {
            id: "a",
            role: "assistant",
            status: "incomplete",
            metadata,
            parts: changed,
          };
          await show({ messages: [message] }).catch((error) => {
            faults.push(`${part.type}.${name}: ${error.message}`);
          });
        }
      }
    }
    return faults;
  }, fullState);

  expect(faults).toEqual([]);
});

test("characters that reorder a file's name or an approval's input are spelled out", async () => {
  const page = await open();
  const name = "invoice\u202efdp.exe";
  await page.evaluate((state) => mountState(state), {
    messages: [assistant([{ type: "file", mediaType: "a/b", url: "data:,", filename: name }])],
    pending: [{ kind: "approval", id: "p", toolCallId: "c", toolName: "run", input: { name } }],
  });

  await shows(part(page, "file"), "invoice\\u202efdp.exe");
  await shows(part(page, "approval"), "invoice\\u202efdp.exe");
});

test("a foreign image is fetched only once it is clicked, or its origin is allowed", async () => {
  const other = await otherOrigin();
  const page = await open();
  const text = `![first](${other.url}/first) ![second](${other.url}/second)`;
  await page.evaluate(
    (message) => mountState({ messages: [message] }),
    assistant([{ type: "text", text }]),
  );

  await page.getByRole("button", { name: /Load image from 127.* first/ }).click();
  await eventually(() => other.asked).toEqual(["/first"]);

  await page.evaluate((origin) => element.setAttribute("image-origins", origin), other.url);
  await eventually(() => other.asked).toEqual(["/first", "/second"]);
});

test("of images on the page's own origin, only the user's attachment loads unasked", async () => {
  const page = await open();
  const image = (url) => ({ type: "file", mediaType: "image/png", url });
  const messages = [
    { id: "u", role: "user", parts: [image("/uploads/1.png")] },
    assistant([image("/logout"), { type: "text", text: "![](/logout)" }]),
  ];
  await page.evaluate((messages) => mountState({ messages }), messages);

  await eventually(() => page.getByRole("button", { name: /Load image/ }).count()).toBe(2);
  expect(await page.locator("img").getAttribute("src")).toMatch(/uploads\/1\.png$/);
});
