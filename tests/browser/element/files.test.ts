import { mkdirSync, mkdtempSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { anonymous, createHandler } from "millrace/server";
import { turn } from "millrace/testing";
import { expect, onTestFinished, test } from "vitest";
import { setUp } from "../../support/agent.js";
import { secret } from "../../support/handler.js";
import { CSV, HEIC, OLD_OFFICE, utf16, WEBP } from "../../support/files.js";
import {
  button,
  composer,
  eventually,
  expectAccessible,
  part,
  say,
  shows,
  useElementPage,
} from "./page.js";

const open = useElementPage();

/** Writes the files, or for `null` makes a folder, and gives their paths. */
function onDisk(files) {
  const folder = mkdtempSync(join(tmpdir(), "millrace-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return Object.entries(files).map(([name, contents]) => {
    if (contents === null) mkdirSync(join(folder, name));
    else writeFileSync(join(folder, name), contents);
    return join(folder, name);
  });
}

async function pick(page, paths) {
  const choosing = page.waitForEvent("filechooser");
  await button(page, "Attach files").click();
  await (await choosing).setFiles(paths);
}

/** As from a file manager: the browser itself makes the files. */
async function drop(page, files) {
  const session = await page.context().newCDPSession(page);
  const data = { items: [], files, dragOperationsMask: 1 };
  for (const type of ["dragEnter", "dragOver", "drop"]) {
    await session.send("Input.dispatchDragEvent", { type, x: 400, y: 200, data });
  }
}

function skipInFirefox({ task, skip }) {
  skip(task.file.projectName === "firefox", "Its driver cannot drop files or use the clipboard");
}

async function chatPage(options = {}) {
  const page = await open();
  await page.evaluate((given) => mount(() => window.turn.text("Read"), given), options);
  return page;
}

const bodies = (page) =>
  page.evaluate(() => model.requests.map(({ body }) => JSON.stringify(body)));
const problems = (page) => part(page, "composer").locator("[part=file-problem]");
const ready = (page, count) =>
  eventually(() => page.locator("[data-status=ready]").count()).toBe(count);

/** A noisy JPEG whose left half is red. `orientation` is its Exif tag. */
async function jpeg(page, width, height, orientation = 1) {
  const base64 = await page.evaluate(
    ([width, height]) => {
      const canvas = Object.assign(document.createElement("canvas"), { width, height });
      const image = new ImageData(width, height);
      for (let at = 0; at < image.data.length; at += 4) {
        image.data[at + ((at / 4) % width < width / 2 ? 0 : 2)] = 255;
        image.data[at + 1] = Math.random() * 128;
        image.data[at + 3] = 255;
      }
      canvas.getContext("2d").putImageData(image, 0, 0);
      return canvas.toDataURL("image/jpeg", 0.95).split(",")[1];
    },
    [width, height],
  );
  const exif = `ffd8ffe100224578696600004d4d002a0000000800010112000300000001000${orientation}000000000000`;
  return Buffer.concat([Buffer.from(exif, "hex"), Buffer.from(base64, "base64").subarray(2)]);
}

/** The first request's image, as one sees it who ignores Exif. */
const sentImage = (page) =>
  page.evaluate(async () => {
    const { data } = model.requests[0].body.messages[0].content[0].source;
    const binary = atob(data).replace("Exif", "None");
    const image = await createImageBitmap(
      new Blob([Uint8Array.from(binary, (it) => it.charCodeAt(0))]),
    );
    const context = new OffscreenCanvas(image.width, image.height).getContext("2d");
    context.drawImage(image, 0, 0);
    const isRedAtTopRight = context.getImageData(image.width - 2, 1, 1, 1).data[0] > 128;
    return { width: image.width, height: image.height, length: data.length, isRedAtTopRight };
  });

test.for([pick, drop])(
  "files are read, or named with a remedy, when attached (%#)",
  async (attach, context) => {
    if (attach === drop) skipInFirefox(context);
    const page = await chatPage();
    await attach(
      page,
      onDisk({
        "App.tsx": "const a = 1;\n",
        "app.ts": "const b = 2;\n",
        Dockerfile: "FROM scratch\n",
        "wide.csv": utf16(CSV),
        "logo.png": WEBP,
        "legacy.csv": Buffer.from(CSV, "latin1"),
        "empty.png": "",
        "cut.jpg": Buffer.from("ffd8ffe000104a46494600", "hex"),
        "phone.heic": HEIC,
        "old.xls": OLD_OFFICE,
      }),
    );
    const told = [
      "legacy.csv is not in UTF-8. Save it as UTF-8",
      "empty.png is empty",
      "cut.jpg is damaged",
      "cannot read phone.heic",
      "cannot read old.xls",
    ];
    await shows(problems(page), ...told);
    await ready(page, 5);
    expect(await bodies(page)).toEqual([]);
    await expectAccessible(page);

    await say(page, "Read these");
    await shows(part(page, "assistant"), "Read");
    expect((await bodies(page))[0]).toMatch(
      /a = 1.*b = 2.*FROM scratch.*José;Tromsø.*data:image\/webp.*File not shown/,
    );
    await shows(part(page, "user").locator("[part=file-problem]"), ...told);
  },
);

test("a pasted picture is sent", async (context) => {
  skipInFirefox(context);
  const page = await chatPage();
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await composer(page).click();
  await page.evaluate(async () => {
    const canvas = new OffscreenCanvas(2_400, 60);
    canvas.getContext("2d").fillRect(0, 0, 9, 9);
    await navigator.clipboard.write([new ClipboardItem({ "image/png": canvas.convertToBlob() })]);
  });
  await page.keyboard.press("ControlOrMeta+V");
  await ready(page, 1);
  await button(page, "Send").click();

  await shows(part(page, "assistant"), "Read");
  expect((await bodies(page))[0]).toContain("data:image/png;base64,iVBOR");
  await eventually(() => part(page, "image").evaluate((image) => image.naturalWidth)).toBe(2_000);
});

/** A real Ctrl+V of these texts, and a picture beside them. */
async function pasteWithPicture(page, texts) {
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await page.evaluate(async (texts) => {
    const canvas = new OffscreenCanvas(60, 20);
    canvas.getContext("2d").fillRect(0, 0, 9, 9);
    const item = new ClipboardItem({ ...texts, "image/png": canvas.convertToBlob() });
    await navigator.clipboard.write([item]);
  }, texts);
  await page.keyboard.press("ControlOrMeta+V");
}

test.for(["composer", "conversation"])(
  "a paste after a click in the %s gives the words, and a picture only if it is no copy of them",
  async (place, context) => {
    skipInFirefox(context);
    const page = await chatPage();
    await say(page, "Hello");
    await shows(part(page, "assistant"), "Read");
    const target = place === "composer" ? composer(page) : part(page, "user");

    await target.click();
    await pasteWithPicture(page, { "text/plain": "a\t1", "text/html": "<td>a</td><td>1</td>" });
    await eventually(() => composer(page).inputValue()).toBe("a\t1");
    await target.click();
    await pasteWithPicture(page, { "text/plain": "https://a.test/b", "text/html": "<img alt>" });
    await ready(page, 1);
    expect(await composer(page).inputValue()).toBe("a\t1");
  },
);

test("a file dropped on an open editor joins that message", async () => {
  const page = await chatPage();
  await say(page, "Hello");
  await shows(part(page, "assistant"), "Read");
  await part(page, "user").hover();
  await button(page, "Edit").click();
  const dataTransfer = await page.evaluateHandle(() => {
    const transfer = new DataTransfer();
    transfer.items.add(new File(["Dropped words"], "a.txt"));
    return transfer;
  });
  await part(page, "editor").locator("textarea").dispatchEvent("drop", { dataTransfer });
  await part(page, "editor").locator("button.primary").click();

  await eventually(async () => (await bodies(page))[1]).toMatch(/Dropped words.*Hello/);
  await shows(part(page, "attachments"));
});

test("a long screenshot goes in pieces, at its own scale", async () => {
  const page = await chatPage();
  await pick(page, onDisk({ "orders.jpg": await jpeg(page, 600, 8_000) }));
  await ready(page, 1);
  await say(page, "Which is the largest?");

  const sizes = () =>
    part(page, "image").evaluateAll((images) =>
      images.map(({ alt, naturalWidth, naturalHeight }) => [alt, naturalWidth, naturalHeight]),
    );
  await eventually(sizes).toEqual(
    [1, 2, 3, 4, 5].map((at) => [`orders (${at} of 5).jpg`, 600, 1_680]),
  );
});

test("a document goes as text, and a locked one is named when it is attached", async () => {
  const page = await chatPage();
  const folder = join(import.meta.dirname, "../../fixtures/documents");
  await pick(page, [join(folder, "lease.docx"), join(folder, "locked.xlsx")]);
  await ready(page, 1);
  await shows(problems(page), "locked.xlsx is protected by a password");
  await say(page, "Sum up");

  await shows(part(page, "notices"), "only the text of lease.docx");
  await eventually(async () => (await bodies(page))[0]).toContain("The rent is 900");
});

test("several large photos are all shown, in their order", async () => {
  const page = await chatPage();
  const widths = [900, 1_000, 1_100];
  const photos = await Promise.all(widths.map((width) => jpeg(page, width, 800, 1)));
  expect(Math.min(...photos.map(({ length }) => length))).toBeGreaterThan(100_000);
  await pick(page, onDisk(Object.fromEntries(photos.map((photo, at) => [`${at}.jpg`, photo]))));
  await say(page, "Which is best?");

  await eventually(() =>
    part(page, "image").evaluateAll((images) => images.map((image) => image.naturalWidth)),
  ).toEqual(widths);
});

test("a large photo is scaled down and turned upright", async () => {
  const page = await chatPage({ agent: { model: "claude-sonnet-4-5" } });
  const photo = await jpeg(page, 4_000, 3_000, 6);
  expect(photo.length).toBeGreaterThan(6e6);
  await pick(page, onDisk({ "garden.jpg": photo }));
  await say(page, "What is this?");
  await shows(part(page, "assistant"), "Read");

  const image = await sentImage(page);
  expect(image).toMatchObject({ width: 1_500, height: 2_000, isRedAtTopRight: true });
  expect(image.length).toBeLessThan(5e6);
});

test.each([
  ["is turned upright", {}, 6, { width: 30, isRedAtTopRight: true }],
  ["that is upright is not touched", {}, 1, undefined],
  ["is not touched with scaleImages off", { scaleImages: false }, 6, undefined],
])("a small photo %s", async (_, chat, orientation, expected) => {
  const page = await chatPage({ agent: { model: "claude-sonnet-4-5" }, chat });
  const photo = await jpeg(page, 40, 30, orientation);
  await pick(page, onDisk({ "a.jpg": photo }));
  await say(page, "Look");
  await shows(part(page, "assistant"), "Read");

  if (expected) expect(await sentImage(page)).toMatchObject(expected);
  else expect((await bodies(page))[0]).toContain(photo.toString("base64"));
});

test("a folder, or a file that has changed, keeps the draft whole until it is removed", async (context) => {
  skipInFirefox(context);
  const page = await chatPage();
  const paths = onDisk({ "good.txt": "good words", photos: null, "changed.csv": "a,1\n" });
  await drop(page, paths);
  await shows(problems(page), "photos could not be read");
  await ready(page, 2);
  writeFileSync(paths[2], "a,1\nb,2\n");
  utimesSync(paths[2], 1, 1);

  await say(page, "Sum these");
  await shows(problems(page), "photos could not be read", "changed.csv could not be read");
  await button(page, "Try changed.csv again").click();
  await shows(problems(page), "photos", "changed.csv");
  expect(await composer(page).inputValue()).toBe("Sum these");
  expect(await bodies(page)).toEqual([]);

  for (const name of ["photos", "changed.csv"]) await button(page, `Remove ${name}`).click();
  await button(page, "Send").click();
  await shows(part(page, "assistant"), "Read");
  expect((await bodies(page))[0]).toMatch(/good words.*Sum these/);
});

test("an upload shows that it is working, and can be cancelled and retried", async () => {
  const page = await open();
  await page.evaluate(() => {
    window.uploads = [];
    const prepareFile = (file, { signal }) =>
      new Promise((resolve, reject) => uploads.push({ signal, resolve, reject }));
    return mount([window.turn.text("Read")], { chat: { prepareFile } });
  });
  const uploads = (count) =>
    eventually(() => page.evaluate(() => window.uploads.length)).toBe(count);
  await pick(page, onDisk({ "a.webp": WEBP, "b.webp": WEBP }));
  await uploads(2);
  await shows(page.locator(".chip[aria-busy=true]"), "a.webp Preparing", "b.webp Preparing");

  await button(page, "Remove b.webp").click();
  expect(await page.evaluate(() => window.uploads.map(({ signal }) => signal.aborted))).toEqual([
    false,
    true,
  ]);
  await page.evaluate(() => window.uploads[0].reject(new Error("Over quota")));
  await shows(
    problems(page),
    "a.webp could not be uploaded or converted. Try again, or remove it. (Over quota)",
  );

  await button(page, "Try a.webp again").click();
  await uploads(3);
  await say(page, "Look");
  await page.evaluate(() => window.uploads[2].resolve("https://files.test/a"));
  await shows(part(page, "assistant"), "Read");
  expect((await bodies(page))[0]).toMatch(/"url":"https:\/\/files.test\/a".*Look/);
  await uploads(3);
});

test("a file past the count gets the place of one that is removed", async () => {
  const page = await chatPage({ chat: { maxFiles: 1 } });
  await pick(page, onDisk({ "a.txt": "a", "b.txt": "b" }));
  await shows(problems(page), "b.txt is over the limit of 1");
  await button(page, "Remove a.txt").click();
  await ready(page, 1);
  await shows(problems(page));
});

test("what the model cannot read follows the choice of model", async () => {
  const page = await chatPage({ agent: { model: "deepseek-chat" } });
  await pick(page, onDisk({ "a.webp": WEBP }));
  await shows(problems(page), "The model cannot read a.webp");
  await page.evaluate(() => chat.setModel("gpt-4o"));
  await ready(page, 1);
});

test.for([
  ["millrace", ["cannot read a.heic"]],
  ["selectools", ["takes no files, so it cannot read a.heic", "cannot read b.webp"]],
])("what a backend of %s cannot read is told before sending", async ([protocol, told], context) => {
  skipInFirefox(context);
  const { agent, requests } = setUp([]);
  const page = await open({
    backend: createHandler(agent, {
      secret: "a secret that is long enough to sign with",
      authorize: () => "user",
    }),
  });
  await page.evaluate(
    (protocol) => mount([], { chat: { agent: connect({ protocol, url: "/chat" }) } }),
    protocol,
  );
  await composer(page).waitFor();
  await drop(page, onDisk({ "a.heic": HEIC, "b.webp": WEBP }));

  await shows(page.locator("[data-status=working]"));
  await shows(problems(page), ...told);
  expect(requests).toEqual([]);
});

test("a refused file is marked in its message, and the editor removes it", async () => {
  const { agent, requests } = setUp([
    turn.error(400, { message: "Could not process a.webp" }),
    turn.text("No picture"),
    turn.text("Fine"),
  ]);
  const page = await open({
    backend: createHandler(agent, {
      secret: "a secret that is long enough to sign with",
      authorize: () => "user",
    }),
  });
  await page.evaluate(() =>
    mount([], { chat: { agent: connect({ protocol: "millrace", url: "/chat" }) } }),
  );
  await pick(page, onDisk({ "a.webp": WEBP, "b.txt": "kept words" }));
  await say(page, "Look");
  await shows(part(page, "assistant"), "No picture");
  await shows(part(page, "file-problem"), "The model refused a.webp");

  await button(page, "Edit").click();
  await part(page, "editor").getByRole("textbox").fill("Read");
  await button(page, "Remove a.webp").click();
  await button(page, "Save").click();
  await shows(part(page, "assistant"), "Fine");
  expect(JSON.stringify(requests[2].body)).toMatch(/kept words.*Read/);
  expect(JSON.stringify(requests[2].body)).not.toContain("a.webp");
});

test("a tool's file that is refused is named under its call", async () => {
  const page = await open();
  await page.evaluate((base64) => {
    const files = [{ mediaType: "image/webp", url: `data:image/webp;base64,${base64}` }];
    const { turn } = window;
    const shoot = {
      inputSchema: { type: "object" },
      execute: () => "Done",
      toModelOutput: () => ({ text: "Shot", files }),
    };
    const script = [turn.toolCall("shoot"), turn.error(400, { message: "No" }), turn.text("Fine")];
    return mount(script, { agent: { tools: { shoot } } });
  }, WEBP.toString("base64"));
  await say(page, "Look");

  await shows(part(page, "tool").locator("[part=file-problem]"), "refused file 1 from shoot");
});

test("the libraries that read files load with the first file", async () => {
  const page = await chatPage();
  const loaded = () =>
    page.evaluate(async () => {
      const scripts = performance
        .getEntriesByType("resource")
        .filter(({ name }) => name.endsWith(".js"));
      const texts = await Promise.all(scripts.map(async ({ name }) => (await fetch(name)).text()));
      return ["fileTypeFromBuffer", "getBOMEncoding"].map((name) =>
        texts.some((text) => text.includes(name)),
      );
    });
  await say(page, "Hi");
  await shows(part(page, "assistant"), "Read");
  expect(await loaded()).toEqual([false, false]);
  await pick(page, onDisk({ "a.txt": "a" }));
  await ready(page, 1);
  expect(await loaded()).toEqual([true, true]);
});

test("a large file is downloaded whole from its message", async () => {
  const page = await chatPage();
  const rows = CSV.repeat(5_000);
  await pick(page, onDisk({ "rows.csv": rows }));
  await say(page, "Sum");
  const downloading = page.waitForEvent("download");
  await page.getByRole("link", { name: "rows.csv" }).press("Enter");

  expect(readFileSync(await (await downloading).path(), "utf8")).toBe(rows);
});

async function openPublic(turns) {
  const { agent, model } = setUp(turns);
  const page = await open({ backend: createHandler(agent, { secret, authorize: anonymous() }) });
  await page.evaluate(() =>
    mount([], { chat: { agent: connect({ protocol: "millrace", url: "/chat" }) } }),
  );
  return { page, model };
}

test("a visitor can send five photos of the largest size that is not scaled down", async () => {
  const { page, model } = await openPublic([turn.text("Seen")]);
  const jpeg = await page.evaluate(() => document.createElement("canvas").toDataURL("image/jpeg"));
  const buffer = Buffer.concat([Buffer.from(jpeg.split(",")[1], "base64")], 1_500_000);
  const photos = [1, 2, 3, 4, 5].map((at) => ({
    name: `${at}.jpg`,
    mimeType: "image/jpeg",
    buffer,
  }));
  await page.locator("input[type=file]").setInputFiles(photos);

  await say(page, "The parcel");

  await shows(part(page, "markdown"), "Seen");
  const images = model.requests[0].body.messages[0].content.filter((it) => it.image_url);
  expect(images.map(({ image_url }) => image_url.url.length > 2_000_000)).toEqual(
    Array(5).fill(true),
  );
});

test("a visitor whose file is too large is told the limit", async () => {
  const { page, model } = await openPublic([]);
  const buffer = Buffer.concat([Buffer.from("%PDF-1.4\n")], 8_500_000);
  await page
    .locator("input[type=file]")
    .setInputFiles({ name: "scan.pdf", mimeType: "application/pdf", buffer });

  await say(page, "My invoice");

  await shows(part(page, "error"), "The message is over the limit of 10.3 MB.");
  expect(model.requests).toEqual([]);
});
