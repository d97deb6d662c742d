import { mockModel, turn } from "millrace/testing";
import { expect, onTestFinished } from "vitest";
import { serve } from "../../support/server.js";

const [opening, ending] = ["Leave the coat, ", "it is sunny. ☀️"];
export const reply = opening + ending;

const cors = {
  "access-control-allow-origin": "*",
  "access-control-allow-headers": "*, authorization",
};

/**
 * Starts a model that any origin may call. It stops halfway through its reply until `finish` is
 * called, so a client that waits for the whole body never shows anything.
 */
export async function startGateway() {
  const model = mockModel(() => turn.text(reply), { strict: true, deltaLength: opening.length });
  let finish: () => void;
  const finished = new Promise<void>((resolve) => (finish = resolve));

  async function* inTwoHalves(body: string) {
    const cut = body.indexOf("\n\n", body.indexOf(opening)) + 2;
    yield Buffer.from(body.slice(0, cut));
    await finished;
    yield Buffer.from(body.slice(cut));
  }

  const server = await serve(async (request) => {
    if (request.method !== "POST") return new Response(null, { headers: cors });
    const body = ReadableStream.from(inTwoHalves(await (await model(request)).text()));
    return new Response(body, { headers: { ...cors, "content-type": "text/event-stream" } });
  });
  onTestFinished(server.close);
  return { baseURL: `${server.url}/v1`, opening, finish };
}

/** Every app shows its status in `<output>`, its error in `<p>` and each message in an `<li>`. */
export function expectScreen(page, screen: { status: string; error?: unknown; last?: string }) {
  const read = () =>
    page.evaluate(() => ({
      status: document.querySelector("output")?.textContent,
      error: document.querySelector("p")?.textContent,
      last: document.querySelector("li:last-of-type")?.textContent,
    }));
  return expect.poll(read, { timeout: 60_000 }).toMatchObject({ error: "", ...screen });
}

export const send = (page) => page.getByRole("button", { name: "Send" }).click();

/** Sends a message, and sees half of the reply on the page before the rest is written. */
export async function expectStreamOnPage(page, gateway) {
  await send(page);
  await expectScreen(page, { status: "streaming", last: opening });
  gateway.finish();
  await expectScreen(page, { status: "ready", last: reply });
}

/** The same, for the route of a `createHandler`. */
export async function expectStreamFromHandler(url: string, gateway) {
  const messages = [{ id: "1", role: "user", parts: [{ type: "text", text: "Coat?" }] }];
  const response = await fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ messages }),
  });
  let body = "";
  for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
    body += text;
    if (body.includes(opening)) gateway.finish();
  }
  const events = [...body.matchAll(/^data: (.*)/gm)].map(([, json]) => JSON.parse(json));
  const deltas = events.filter(({ type }) => type === "text.delta").map(({ text }) => text);
  expect(deltas, body).toEqual([opening, ending]);
  expect(events.at(-1)).toMatchObject({ type: "run.done", result: { status: "complete" } });
}
