// The rules by which a store finds work, and lets go of what it keeps.

import { same } from "../../conversation/storage/same.js";
import { randomId } from "../../shim/random.js";
import { DAY_MS, LONG_MS, row, TEXT, writer } from "./conformance-support.js";
import type { ThreadStore, WaitingPosition } from "./types.js";

/** More than a scratch database holds. */
const ALL = 100_000;

export async function checkMaxLeases(store: ThreadStore, user: string): Promise<void> {
  const write = writer(store, user);
  const lease = (id: string, revision = 1): Promise<boolean> =>
    write(row(id, revision, { lease: randomId() }), { leaseMs: LONG_MS, maxLeases: 2 });
  await write(row("lapsed", 1, { lease: randomId() }), { leaseMs: 0 });
  const results = await Promise.all(Array.from({ length: 8 }, (_, index) => lease(`${index}`)));
  same("Of leases at once, maxLeases are given", results.filter(Boolean).length, 2);
  same("A thread's own lease does not count", await lease(`${results.indexOf(true)}`, 2), true);
}

export async function checkSearch(store: ThreadStore, user: string): Promise<void> {
  const write = writer(store, user);
  const found = async (...prefixes: string[]): Promise<string[]> =>
    (await store.list(user, 9, undefined, prefixes)).map(({ id }) => id);
  const words = [
    { id: "1", words: ["parcel", "東京"] },
    { id: "2", words: ["refund", "parcels"] },
  ];
  await write(row("a", 1), { words });
  await write(row("b", 1), { words: words.slice(0, 1) });
  await writer(store, randomId())(row("c", 1), { words });
  same("A search finds the user's words by their start", await found("parc"), ["b", "a"]);
  same("A search finds nothing else", await found("arcel"), []);
  same("A search needs every prefix, in any text", await found("東", "refund"), ["a"]);
  same("A word counts for one prefix only", await found("parcel", "none"), []);
  await write(row("a", 2), { words: [{ id: "2", words: [] }] });
  same("Words are replaced by id", [await found("refund"), await found("東京")], [[], ["b", "a"]]);
  await write(row("old", 1));
  same("A search gives a thread that was written without words", await found("none"), ["old"]);
}

export async function checkWaiting(store: ThreadStore, user: string): Promise<void> {
  const role = randomId();
  const other = `${user}2`;
  const write = writer(store, user);
  const waiting = async (
    approver?: string,
    limit = ALL,
    after?: WaitingPosition,
  ): Promise<unknown> =>
    (await store.listWaiting(approver, limit, after)).filter(({ userId }) =>
      userId.startsWith(user),
    );
  const first = { ...row("b", 1), userId: user };
  const second = { ...row("a", 1), userId: other };
  const third = { ...row("a", 1, { updatedAt: 2 }), userId: user };
  await write(row("a", 1, { updatedAt: 2 }), { approvers: [""] });
  await writer(store, other)(row("a", 1), { approvers: [role] });
  await write(row("b", 1), { approvers: ["", role] });
  await write(row("c", 1));
  same("Waiting threads are listed oldest first", await waiting(), [first, second, third]);
  same("Waiting threads are listed by approver", await waiting(role), [first, second]);
  same("Waiting threads have a limit", await waiting(role, 1), [first]);
  same("Waiting threads go on after a position", await waiting(role, 9, first), [second]);
  await write(row("b", 2));
  same("A write without approvers ends the wait", await waiting(role), [second]);
  await store.erase(other);
}

export async function checkClaims(store: ThreadStore, user: string): Promise<void> {
  const write = writer(store, user);
  const claim = async (restMs = LONG_MS): Promise<string[]> =>
    (await store.claimThreads(ALL, restMs))
      .flatMap(({ userId, threadId }) => (userId === user ? threadId : []))
      .sort();
  const now = await store.now();
  await write(row("idle", 1));
  await write(row("live", 1, { lease: randomId() }), { leaseMs: LONG_MS });
  await write(row("lapsed", 1, { lease: randomId() }), { leaseMs: 0 });
  await write(row("due", 1), { dueAt: now });
  await write(row("later", 1), { dueAt: now + LONG_MS });
  await write(row("resting", 1), { dueAt: now, restMs: LONG_MS });
  same("A claim has a limit", (await store.claimThreads(1, 0)).length, 1);
  same("Lapsed and due threads are claimed", await claim(0), ["due", "lapsed"]);
  const claims = await Promise.all([claim(), claim(), claim()]);
  same("Of claims at once, one gets each thread", claims.flat().sort(), ["due", "lapsed"]);
  same("A claim keeps the revision", await write(row("due", 2)), true);
  await write(row("resting", 2), { dueAt: now });
  same("A write ends a rest, and sets dueAt anew", await claim(), ["resting"]);
}

export async function checkJobs(store: ThreadStore, userId: string): Promise<void> {
  const kind = randomId();
  const job = { id: randomId(), kind, userId, data: TEXT };
  const claim = (delayMs = LONG_MS): Promise<unknown[]> => store.claimJobs([kind], 9, delayMs);
  await store.addJob(job, 0);
  await store.addJob({ ...job, data: "again" }, 0);
  await store.addJob({ ...job, id: randomId() }, LONG_MS);
  await store.addJob({ ...job, id: randomId(), kind: randomId() }, 0);
  const read = await Promise.all(
    [job.id.slice(0, -1), job.id.slice(1), "_%\\"].map((start) => store.readJobs(start)),
  );
  same("Jobs are read by the start of their id", read, [[{ ...job, version: 0 }], [], []]);
  const claims = await Promise.all([claim(), claim(), claim()]);
  same("A due job is claimed once, as it was first added", claims.flat(), [{ ...job, version: 1 }]);
  same("A stale change of a job is refused", await store.updateJob(job.id, 0, null), false);
  const changes = [0, 1, 1].map((version) =>
    store.updateJob(job.id, version, { data: "new", delayMs: LONG_MS }),
  );
  const [isStaleMade, ...rivals] = await Promise.all(changes);
  same(
    "One of several changes of a job is made",
    [isStaleMade, rivals.sort()],
    [false, [false, true]],
  );
  await store.updateJob(job.id, 2, { delayMs: 0 });
  same("A job keeps its data and is due again", await claim(0), [
    { ...job, data: "new", version: 4 },
  ]);
  same("A job is removed", [await store.updateJob(job.id, 4, null), await claim()], [true, []]);
}

export async function checkRemoval(store: ThreadStore, user: string): Promise<void> {
  const write = writer(store, user);
  const now = await store.now();
  const contents = { items: [{ id: "a", data: TEXT }], words: [{ id: "a", words: ["gone"] }] };
  const ids = ["deleted", "due", "idle", "leased", "recent"];
  const kept = async (): Promise<string[]> => {
    const threads = await Promise.all(ids.map((id) => store.read(user, id, 0)));
    return threads.flatMap((found) => found?.thread.id ?? []);
  };
  async function checkNoTrace(id: string): Promise<void> {
    await write(row(id, 1, { updatedAt: now }), { words: [] });
    const found = await store.list(user, 9, undefined, ["gone"]);
    const left = [(await store.read(user, id, 0))?.items, found.filter((one) => one.id === id)];
    same("A removed thread leaves no items or words", left, [[], []]);
  }
  await write(row("deleted", 1, { deleted: true }));
  await write(row("due", 1), { dueAt: now + LONG_MS });
  await write(row("idle", 1), contents);
  await write(row("leased", 1, { lease: randomId() }), { leaseMs: LONG_MS });
  await write(row("recent", 1, { updatedAt: now }), contents);
  // No real thread has been idle since the first day of 1970.
  same("Expiry has a limit", await store.expire(now - DAY_MS, 1), 1);
  await store.expire(now - DAY_MS, ALL);
  same("Only idle threads expire", await kept(), ["due", "leased", "recent"]);
  await checkNoTrace("idle");

  const other = randomId();
  const kind = randomId();
  await writer(store, other)(row("t", 1));
  for (const userId of [user, other]) await store.addJob({ id: userId, kind, userId, data: "" }, 0);
  await write(row("deleted", 1, { deleted: true }));
  await store.erase(user);
  same("Erasing leaves no thread", await kept(), []);
  await checkNoTrace("recent");
  const jobs = (await store.claimJobs([kind], 9, 0)).map(({ userId }) => userId);
  same(
    "Erasing takes only that user's",
    [jobs, await store.list(other, 9)],
    [[other], [row("t", 1)]],
  );
  await store.erase(other);
}
