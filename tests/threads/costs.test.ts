// An operation on a stored thread costs its own size, and goes by the store's clock.

import { memoryStore, threadsOf } from "millrace/server";
import { turn } from "millrace/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { cluster, pageOf, said } from "../server/support.js";

const reply = (id) => ({ ...said("lorem ipsum ".repeat(100), id), role: "assistant" });
const pdf = (index) => {
  const url = `data:application/pdf;base64,${btoa(`%PDF-${index}`)}${"A".repeat(2 ** 22)}`;
  return { type: "file", mediaType: "application/pdf", url };
};
const THREADS = {
  "5,000 messages": () =>
    Array.from({ length: 5000 }, (_, at) => (at % 2 ? reply(`m${at}`) : said("Go on", `m${at}`))),
  "four large files": () => [{ ...said(""), parts: [0, 1, 2, 3].map(pdf) }, reply("m1")],
};

describe.each(Object.keys(THREADS))("in a thread of %s", (name) => {
  test("a rating, a rename and a second turn each read a few kilobytes", async () => {
    const inner = memoryStore();
    let size = 0;
    async function read(...values) {
      const found = await inner.read(...values);
      size += JSON.stringify(found ?? "").length;
      return found;
    }
    const made = cluster(() => turn.text("Yes"), {}, { store: { ...inner, read } });
    await made.threads.import(THREADS[name](), { id: "t" });
    const since = async () => (await inner.read(made.userId, "t", 0, [])).thread.revision;
    async function sizeOf(act) {
      size = 0;
      await act({ since: await since() });
      return size;
    }
    const page = made.process();

    const rating = { op: "rate", messageId: "m1", rating: "up" };
    expect(await sizeOf((known) => page.ask({ ...rating, ...known }))).toBeLessThan(5_000);
    expect(
      await sizeOf((known) => page.ask({ op: "rename", title: "Named", ...known })),
    ).toBeLessThan(5_000);
    expect(await sizeOf((known) => page.say("First", known))).toBeGreaterThan(1_000_000);
    await made.process().ask({ ...rating, rating: "down" });
    expect(await sizeOf((known) => page.say("Second", known))).toBeLessThan(20_000);
    const { title, messages } = await made.stored();
    expect([title, messages[1].metadata.millrace.rating, messages.at(-1).status]).toEqual([
      "Named",
      "down",
      "complete",
    ]);
  });
});

test("threads are ordered by the store's clock, and not by a process's", async () => {
  const realNow = Date.now;
  const inner = memoryStore();
  let time = realNow();
  const store = { ...inner, now: async () => (time += 1_000) };
  const { process, userId } = cluster(() => turn.text("Yes"), {}, { store });
  const fast = vi.spyOn(Date, "now").mockImplementation(() => realNow() + 600_000);
  onTestFinished(() => fast.mockRestore());
  await pageOf(process().handler, userId, "older").say("A");
  fast.mockRestore();
  time += 60_000;
  await pageOf(process().handler, userId, "newer").say("B");
  const { threads } = await threadsOf(store, userId).list();
  expect(threads.map(({ id }) => id)).toEqual(["newer", "older"]);
});

test("an import keeps its queue, which waits for the user", async () => {
  const { threads, process, stored, requests } = cluster([turn.text("Yes")]);
  const messages = [{ ...said("A", "a"), parentId: "" }];
  const exported = { format: "millrace.thread", version: 1, messages, queue: [said("B", "b")] };
  await threads.import(JSON.stringify(exported), { id: "t" });
  await (
    await process().watch()
  ).done;
  expect([(await stored()).queue, requests]).toMatchObject([[{ id: "b" }], []]);
  await process().ask({ op: "sendQueued", messageId: "b" });
  await expect.poll(async () => (await stored()).messages).toHaveLength(3);
});
