// A process with many stored runs reads their models' replies once for each batch that it writes.

import { createHandler, memoryStore } from "millrace/server";
import { expect, onTestFinished, test } from "vitest";
import { agentOn, deferred, delta, finish } from "../support/agent.js";
import { secret } from "../support/handler.js";
import { pageOf } from "./support.js";

const RUNS = 40;
/** At one read for each batch, these would take several minutes. */
const WORDS = Array.from({ length: 2_000 }, (_, at) => `${at} `);

/** Each model gives a word with each read. It waits after two, until `goOn`. */
async function crowd() {
  const held = deferred();
  async function* frames() {
    for (const [at, content] of WORDS.entries()) {
      if (at === 2) await held.promise;
      yield new TextEncoder().encode(delta({ content }));
    }
    yield new TextEncoder().encode(finish());
  }
  const agent = agentOn(async () => new Response(ReadableStream.from(frames())));
  const authorize = (request) => request.headers.get("x-user");
  const store = memoryStore();
  function newProcess() {
    const handler = createHandler(agent, { secret, authorize, store });
    onTestFinished(handler.close);
    return Array.from({ length: RUNS }, (_, at) => pageOf(handler, `user-${at}`));
  }
  const pages = newProcess();
  const replies = await Promise.all(pages.map((page) => page.send("Count")));
  await expect.poll(() => replies.every((reply) => reply.text() === "0 1 ")).toBe(true);
  return { pages, replies, newProcess, goOn: held.resolve };
}

test("every reply is whole, though its model's stream never joins two deltas", async () => {
  const { replies, goOn } = await crowd();
  goOn(undefined);
  await Promise.all(replies.map(({ done }) => done));

  expect(new Set(replies.map((reply) => reply.text()))).toEqual(new Set([WORDS.join("")]));
});

test("a run that is stopped keeps what it has shown, and the others go on", async () => {
  const { pages, replies, goOn } = await crowd();
  await (await pages[0].post({ op: "stop" })).text();
  await replies[0].done;
  goOn(undefined);
  await Promise.all(replies.map(({ done }) => done));

  expect([replies[0].result().status, replies[0].text()]).toEqual(["aborted", "0 1 "]);
  expect(replies.slice(1).every((reply) => reply.result().status === "complete")).toBe(true);
});

test("a process with many readers of another's runs gives each its whole reply", async () => {
  const { newProcess, goOn } = await crowd();
  const watched = await Promise.all(newProcess().map((page) => page.watch()));
  await expect.poll(() => watched.every((reply) => reply.text() === "0 1 ")).toBe(true);
  goOn(undefined);
  await Promise.all(watched.map(({ done }) => done));

  expect(new Set(watched.map((reply) => reply.text()))).toEqual(new Set([WORDS.join("")]));
});
