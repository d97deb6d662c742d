// A database that release 6af9fb2 wrote is migrated, and loses nothing.

import { readFileSync } from "node:fs";
import { PGlite } from "@electric-sql/pglite";
import { checkStore, postgresStore, threadsOf } from "millrace/server";
import { afterAll, beforeAll, expect, test } from "vitest";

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

test("the migrated tables keep the contract", () => checkStore(store));
