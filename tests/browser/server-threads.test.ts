// What only a real browser has: IndexedDB through a reload, Web Locks, and few connections to a host.

import { turn } from "millrace/testing";
import { expect, onTestFinished, test } from "vitest";
import { cluster } from "../server/support.js";
import { bundleSite, useBrowser } from "../support/browser.js";
import { serve } from "../support/server.js";

const open = useBrowser();
const shows = (page, text) => expect.poll(() => page.textContent("main")).toBe(text);

async function siteWith(turns) {
  const { handler } = cluster(turns, {}, { authorize: () => "user" }).process();
  const files = await bundleSite(new URL("apps/server-threads.ts", import.meta.url));
  const site = { isDown: false };
  const server = await serve((request) => {
    if (request.method !== "POST") return files(request);
    return site.isDown ? new Response("Down", { status: 500 }) : handler(request);
  });
  onTestFinished(server.close);
  return Object.assign(site, { url: server.url });
}

test("a message and its file, sent during an outage, arrive after a reload", async () => {
  const site = await siteWith(({ body }) =>
    turn.text(JSON.stringify(body).includes("Tromsø") ? "Read" : "Hi"),
  );
  const page = await open(site.url);
  await page.evaluate(() => window.chat.sendMessage("A"));
  site.isDown = true;
  await page.evaluate(() =>
    window.chat.sendMessage({ text: "B", files: [new File(["Tromsø"], "a.txt")] }),
  );
  await page.reload();
  await page.evaluate(() => window.chat.settled());
  site.isDown = false;
  await shows(page, "A | Hi | B | Read");
});

test("eight visible tabs all follow one reply, and the last can stop it", async () => {
  const site = await siteWith([turn.hold("So far")]);
  const first = await open(site.url);
  await first.evaluate(() => void window.chat.sendMessage("A"));
  let last = first;
  for (let count = 1; count < 8; count++) {
    await shows(last, "A | So far");
    last = await first.context().newPage();
    await last.goto(site.url);
  }
  await shows(last, "A | So far");
  await last.evaluate(() => window.chat.stop());
  for (const page of first.context().pages()) {
    await expect
      .poll(() => page.evaluate(() => window.chat.getState().messages[1].status))
      .toBe("incomplete");
  }
});
