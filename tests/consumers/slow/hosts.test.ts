// Stored threads on real serverless hosts, with the programs of their guide, on PostgreSQL.

import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { createAgent } from "millrace";
import { createHandler, postgresStore, threadsOf } from "millrace/server";
import { mockModel, turn } from "millrace/testing";
import pg from "pg";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { startPostgres } from "../../../scripts/lib/postgres.mjs";
import { ensureNewerNode } from "../../../scripts/lib/toolchain.mjs";
import { reading, sending, textsOf } from "../../server/support.js";
import { serveSessions } from "../../support/guide.js";
import { secret } from "../../support/handler.js";
import { blocksOf, pages } from "../../support/manual.js";
import { serve, startProgram } from "../../support/server.js";
import { useOfflineEnvironment } from "../support/offline.js";
import { useProject } from "../support/project.js";
import { startWorkerd } from "../support/workerd.js";

const GUIDE = "serverless";
const until = (condition) => vi.waitFor(condition, { timeout: 60_000, interval: 20 });
const offline = useOfflineEnvironment();

let database, pool, store;
beforeAll(async () => {
  database = await startPostgres();
  store = postgresStore((pool = new pg.Pool({ connectionString: database.url })));
});
afterAll(async () => (await pool?.end(), database?.close()));

function copyFromGuide(project, name) {
  const { text } = pages.find(({ path }) => path === `docs/guides/${GUIDE}.md`);
  mkdirSync(dirname(project.path(name)), { recursive: true });
  project.write(name, blocksOf(text).find(({ file }) => file === name).code);
}

/** Each reply goes on, a word at a time, until the test ends it. */
async function startModel() {
  const replies = [];
  const chunk = (choice) =>
    Buffer.from(`data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\n`);
  const server = await serve(() => {
    const start = (out) =>
      void replies.push({
        say: (content) => out.enqueue(chunk({ delta: { content } })),
        end(content) {
          out.enqueue(chunk({ delta: { content }, finish_reason: "stop" }));
          out.enqueue(Buffer.from("data: [DONE]\n\n"));
          out.close();
        },
      });
    return new Response(new ReadableStream({ start }), {
      headers: { "content-type": "text/event-stream" },
    });
  });
  onTestFinished(server.close);
  const env = {
    ...(await serveSessions()),
    MODEL_URL: server.url,
    MODEL_KEY: "key",
    MILLRACE_SECRET: secret,
    DATABASE_URL: database.url,
  };
  return {
    env,
    reply: (index) => until(() => (expect(replies[index]).toBeDefined(), replies[index])),
  };
}

async function post(url, userId, command) {
  const headers = { "content-type": "application/json", cookie: `user=${userId}` };
  const body = JSON.stringify({ millrace: { threadId: "t", ...command } });
  return reading(await fetch(url, { method: "POST", headers, body }));
}

/** Leaves a run whose process has gone. */
async function abandonRun(userId, tables = store) {
  const model = mockModel([turn.hold("Half")]);
  const agent = createAgent({ model: "test", baseURL: "http://127.0.0.1/v1", fetch: model });
  const handler = createHandler(agent, { secret, store: tables, authorize: () => false });
  await handler.thread(userId, "t").send("Go");
  await until(() => expect(model.requests).toHaveLength(1));
  await handler.close();
}

const isStored = (userId, texts) =>
  until(async () => {
    const thread = await threadsOf(store, userId).read("t");
    expect([textsOf(thread), thread.messages[1].status]).toEqual([texts, "complete"]);
  });

describe("Next.js", () => {
  const project = useProject("next-stored", ["pg@8.23.1"]);

  test("a cron finishes a run, and a factory that calls headers() waits for its reader", async () => {
    copyFromGuide(project, "app/api/chat/route.js");
    const { env, reply } = await startModel();
    await pool.query("CREATE SCHEMA scoped");
    const scoped = `${database.url}?options=-c%20search_path%3Dscoped`;
    const all = {
      ...offline,
      ...env,
      SCOPED_DATABASE_URL: scoped,
      CRON_SECRET: "cron",
      NODE_ENV: "production",
    };
    const next = [ensureNewerNode(), project.path("node_modules/.bin/next")];
    await project.run([...next, "build"], all);
    const server = await startProgram(
      (port) => [...next, "start", project.folder, "--hostname", "127.0.0.1", "--port", port],
      { healthPath: "/api/scoped", env: all },
    );
    onTestFinished(server.close);

    await abandonRun("next1");
    const url = `${server.url}/api/chat`;
    expect((await fetch(url)).status).toBe(401);
    expect((await fetch(url, { headers: { authorization: "Bearer cron" } })).status).toBe(204);
    (await reply(0)).end("Whole");
    await isStored("next1", ["Go", "Whole"]);

    const scopedPool = new pg.Pool({ connectionString: scoped });
    onTestFinished(() => scopedPool.end());
    await abandonRun("next2", postgresStore(scopedPool));
    const reader = await post(`${server.url}/api/scoped`, "next2", { op: "watch" });
    (await reply(1)).end("Whole");
    expect((await reader.done).result().status).toBe("complete");
    await until(async () => {
      const seen = await (await fetch(`${server.url}/api/scoped`)).json();
      expect(seen).toEqual({ cookie: "user=next2", isKeptAlive: true });
    });
  });
});

describe("workerd", () => {
  const project = useProject("worker", ["pg@8.23.1"]);

  test("with a pool for each request, a reply outlives its page and a dead run is taken over", async () => {
    copyFromGuide(project, "worker.js");
    const { env, reply } = await startModel();
    const { url } = await startWorkerd(project, {
      main: "worker.js",
      flags: ["nodejs_compat"],
      env,
      offline,
    });

    const page = await post(url, "worker1", sending("Go"));
    (await reply(0)).say("One ");
    await until(() => expect(page.text()).toBe("One "));
    await page.cancel();
    (await reply(0)).end("two");
    await isStored("worker1", ["Go", "One two"]);

    await abandonRun("worker2");
    const reader = await post(url, "worker2", { op: "watch" });
    (await reply(1)).end("Whole");
    expect((await reader.done).result().status).toBe("complete");
  });

  test("with one handler, a reply streams on after another has ended, and a cancelled one is taken over", async () => {
    const { env, reply } = await startModel();
    const { url } = await startWorkerd(project, { main: "shared.js", env, offline });

    const first = await post(url, "a", sending("Go"));
    await reply(0);
    const second = await post(url, "b", sending("Go"));
    (await reply(0)).end("First");
    await first.done;
    for (const words of ["1", "12", "123"]) {
      (await reply(1)).say(words.at(-1));
      await until(() => expect(second.text()).toBe(words));
    }
    (await reply(1)).end("4");
    expect([(await second.done).text(), second.headers.length]).toEqual(["1234", 1]);

    const asked = reply(2).then(() => Buffer.from("End"));
    const body = ReadableStream.from([Buffer.from("Begin"), asked]);
    await (await fetch(`${url}/unattended`, { method: "POST", body, duplex: "half" })).text();
    const reader = await post(url, "unattended", { op: "watch" });
    (await reply(3)).end("Whole");
    expect((await reader.done).result()).toMatchObject({ status: "complete", text: "Whole" });
  });
});
