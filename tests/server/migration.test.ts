// A database that release 6af9fb2 wrote is migrated, and loses nothing.

import { readFileSync } from "node:fs";
import { PGlite } from "@electric-sql/pglite";
import { checkStore, postgresStore, threadsOf } from "millrace/server";
import { turn } from "millrace/testing";
import { afterAll, beforeAll, expect, test } from "vitest";
import { simpleTool } from "../support/agent.js";
import { cluster, textsOf } from "./support.js";

const fixture = (name) =>
  readFileSync(new URL(`../fixtures/server/${name}`, import.meta.url), "utf8");
/** By user, the one thread that each has, as that release read it. */
const threads = JSON.parse(fixture("v1-tables.json"));
const pglite = new PGlite();
const store = postgresStore(pglite);

beforeAll(() => pglite.exec(fixture("v1-tables.sql")), 60_000);
afterAll(() => pglite.close());

test("every thread reads as it did", async () => {
  for (const [userId, thread] of Object.entries(threads)) {
    expect((await threadsOf(store, userId).list()).threads).toMatchObject([{ id: thread.id }]);
    const { queue, ...read } = await threadsOf(store, userId).read(thread.id);
    expect([read, queue.length]).toEqual([thread, userId === "queued" ? 1 : 0]);
  }
});

test("the threads that have work left are found", async () => {
  const due = await store.claimThreads(9, 0);
  expect(due.map(({ userId }) => userId).sort()).toEqual(["cut", "paused", "queued"]);
});

test("old threads are searched, and their runs, queues and pauses go on with no page", async () => {
  const search = async (words) =>
    (await threadsOf(store, "finished").list({ search: words })).threads;
  expect(await search("nothing")).toEqual([]);
  expect(await search("zeppelin cafe delivery")).toMatchObject([{ id: threads.finished.id }]);

  const tools = {
    look: simpleTool(() => "again"),
    pay: simpleTool(() => "paid", { needsApproval: true }),
  };
  const { process, factoryCalls } = cluster(() => turn.text("Done"), { tools }, { store });
  const { handler } = process();
  await handler.sweep();
  expect(await handler.pending()).toMatchObject([{ userId: "paused", toolCallId: "p" }]);
  await handler.thread("paused", threads.paused.id).answer("p", { approved: true });
  const expected = {
    cut: ["Look it up", "Done"],
    queued: ["First", "First answer", "Second", "Done"],
    paused: ["Refund it", "Done"],
  };
  for (const [userId, texts] of Object.entries(expected)) {
    const read = async () => textsOf(await threadsOf(store, userId).read(threads[userId].id));
    await expect.poll(read, { timeout: 30_000 }).toEqual(texts);
  }
  expect(factoryCalls.find(({ user }) => user === "cut").body).toEqual({ order: 7 });
});

test("erasing a user leaves no row that names them", async () => {
  await threadsOf(store, "finished").erase();
  const { rows } = await pglite.query(
    "SELECT tablename FROM pg_tables WHERE tablename LIKE 'millrace%'",
  );
  const tables = await Promise.all(
    rows.map(({ tablename }) => pglite.query(`SELECT * FROM ${tablename}`)),
  );
  const owners = tables.flatMap((table) => table.rows.map((row) => row.user_id));
  expect(owners).toContain("paused");
  expect(owners).not.toContain("finished");
});

test("the migrated tables keep the contract", () => checkStore(store));
