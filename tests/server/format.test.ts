// What a release has stored opens, whole, in every later one. Never write this fixture again.

import { readFileSync } from "node:fs";
import { memoryStore } from "millrace/server";
import { turn } from "millrace/testing";
import { expect, test, vi } from "vitest";
import { sent, simpleTool } from "../support/agent.js";
import { approving, cluster, textsOf } from "./support.js";

const fixture = new URL("../fixtures/server/v1-rows.json", import.meta.url);
const { thread, items, expected } = JSON.parse(readFileSync(fixture, "utf8"));

test("a thread of version 1 opens, and goes on from its pause", async () => {
  const store = memoryStore();
  const tools = { pay: simpleTool(() => "paid", { needsApproval: true }) };
  const turns = [turn.text("Paid"), turn.text("Yes")];
  const { userId, stored, process, requests, factoryCalls } = cluster(turns, { tools }, { store });
  await store.write(userId, { thread: { ...thread, revision: 1 }, items, chunks: [] });
  const { queue, ...opened } = await stored();
  expect([opened, textsOf({ messages: queue })]).toEqual([expected, ["Queued"]]);

  await (
    await process().stream(approving("a2", "p"))
  ).done;
  await vi.waitFor(
    async () => expect(textsOf(await stored())).toEqual(["Hello", "Paid", "Queued", "Yes"]),
    30_000,
  );
  expect(sent(requests[0])).toMatch(/long long.*The real error.*paid/);
  expect(factoryCalls[0].body).toEqual({ order: 7 });
  // Version 1 kept each turn's body in the clear, for ever.
  await vi.waitFor(async () => {
    const { items: left } = await store.read(userId, "t", 0);
    expect(left.filter(({ id, data }) => id.startsWith("request:") && data)).toEqual([]);
  }, 30_000);
});

test("a thread of a later version is refused, and left as it is", async () => {
  const store = memoryStore();
  const { userId, stored, process } = cluster([], {}, { store });
  const row = { ...thread, revision: 1, data: '{"version":3}' };
  await store.write(userId, { thread: row, items: [], chunks: [] });
  await expect(stored()).rejects.toThrow("format version 3");
  expect((await process().post({ op: "rename", title: "New" })).status).toBe(500);
  expect((await store.read(userId, "t", 0)).thread).toEqual(row);
});
