// The suite `files`: the longest task of a page whose conversation holds heavy attachments.
import { createAgent } from "millrace";
import { createHandler, memoryStore } from "millrace/server";
import { mockModel, turn } from "millrace/testing";
import { toNodeHandler } from "srvx/node";
import { inApp } from "./app-page.mjs";
import { longestTask } from "./page.mjs";

const KINDS = ["a CSV of 5 MB", "six photos"];
const SETUPS = ["local loop", "IndexedDB", "compaction", "handler", "handler with a store"];

/**
 * @param {RegExp} only the names of the cases to try
 * @returns {Promise<import("./endurance.mjs").Check[]>}
 */
export async function measureFiles(only) {
  const checks = [];
  for (const [kind, setup] of KINDS.flatMap((kind) => SETUPS.map((setup) => [kind, setup]))) {
    const name = `Longest task with ${kind}: ${setup}`;
    if (!only.test(name)) continue;
    const figure = await inApp("files.js", backend(), async (page) => {
      await page.evaluate((values) => globalThis.app.prepare(...values), [kind, setup]);
      return longestTask(page, () => page.evaluate((name) => globalThis.app.talk(name), setup));
    });
    console.log(`${name}: ${figure.toFixed(0)} ms`);
    checks.push({ name, unit: "ms", target: 100, figure });
  }
  return checks;
}

/** A model, and a handler for it that serves pages of both kinds. */
function backend() {
  const model = mockModel(() => turn.text("I see."));
  const handler = createHandler(createAgent({ model: "gpt-4o", baseURL: "/v1", fetch: model }), {
    secret: "a secret that is long enough to sign with",
    store: memoryStore(),
    authorize: () => "user",
    allow: ["history"],
  });
  return toNodeHandler(async (request) =>
    request.url.endsWith("/chat")
      ? handler(request)
      : model(request.url, { method: "POST", body: await request.text() }),
  );
}
