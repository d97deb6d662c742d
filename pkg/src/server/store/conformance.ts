import { same } from "../../conversation/storage/same.js";
import { fatal } from "../../shim/error.js";
import { randomId } from "../../shim/random.js";
import { DAY_MS, LONG_MS, row, TEXT, writer } from "./conformance-support.js";
import {
  checkClaims,
  checkJobs,
  checkMaxLeases,
  checkRemoval,
  checkSearch,
  checkWaiting,
} from "./conformance-work.js";
import { missingMethods, type OutputChunk, type ThreadRow, type ThreadStore } from "./types.js";

/**
 * Tests a store against its contract, and rejects with the first rule that it breaks.
 * It writes under random user ids, and claims anyone's due threads, so give it a scratch
 * database.
 *
 * @example
 * test("our store keeps the contract", () => checkStore(store));
 */
export async function checkStore(store: ThreadStore): Promise<void> {
  const missing = missingMethods(store).join(", ");
  if (missing) throw fatal("storage", `The store lacks these methods: ${missing}.`);
  await checkClock(store);
  for (const check of [
    checkThreads,
    checkList,
    checkLeases,
    checkMaxLeases,
    checkSearch,
    checkWaiting,
    checkClaims,
    checkJobs,
    checkRemoval,
  ]) {
    const userId = randomId();
    await check(store, userId);
    await store.erase(userId);
  }
  if (store.increment) await checkCounters(store.increment.bind(store));
}

async function checkClock(store: ThreadStore): Promise<void> {
  const now = await store.now();
  const isNear = Number.isInteger(now) && Math.abs(now - Date.now()) < DAY_MS;
  same("The clock gives whole milliseconds since 1970", isNear, true);
}

async function checkCounters(increment: NonNullable<ThreadStore["increment"]>): Promise<void> {
  const key = randomId();
  const counts = await Promise.all([1, 2, 3, 4].map(() => increment(key, LONG_MS)));
  same("Increments at once each get their own count", counts.sort(), [1, 2, 3, 4]);
  await increment(key, 0);
  same("A counter keeps its first lifetime", await increment(key, LONG_MS), 6);
  const brief = randomId();
  same("Each key has its own counter", await increment(brief, 0), 1);
  same("A counter whose time is up starts again", await increment(brief, LONG_MS), 1);
}

async function checkThreads(store: ThreadStore, user: string): Promise<void> {
  const write = writer(store, user);
  const read = async (since = 0, userId = user, itemIds?: string[]): Promise<unknown> => {
    const found = await store.read(userId, "t", since, itemIds);
    const items = found?.items.map(({ id, revision, data }) => [id, revision, data]);
    return found && [found.thread, items?.sort()];
  };
  same("An unknown thread reads as undefined", await read(), undefined);
  same("A missing thread's revision is 0", await write(row("t", 2)), false);

  const items = [
    { id: "a", data: TEXT },
    { id: "__proto__", data: "NULL" },
  ];
  same("The first write has revision 1", await write(row("t", 1), { items }), true);
  const first = [
    row("t", 1),
    [
      ["__proto__", 1, "NULL"],
      ["a", 1, TEXT],
    ],
  ];
  same("What was written comes back", await read(), first);
  const named = await read(0, user, ["a", "a", "unknown"]);
  same("Only the named items are read", named, [row("t", 1), [["a", 1, TEXT]]]);
  same("With no names, no item is read", await read(0, user, []), [row("t", 1), []]);
  same("A named item is read only if it changed", await read(1, user, ["a"]), [row("t", 1), []]);
  same("Another user has no such thread", await read(0, randomId()), undefined);
  same("Ids differ by case", await store.read(user, "T", 0), undefined);

  const stale = { items: [{ id: "a", data: "stale" }] };
  same("A stale write is refused", await write(row("t", 1), stale), false);
  same("A write that skips a revision is refused", await write(row("t", 3), stale), false);
  same("A refused write changes nothing", await read(), first);

  await write(row("t", 2), { items: [{ id: "a", data: null }] });
  same("Only what changed is read, removals too", await read(1), [row("t", 2), [["a", 2, null]]]);

  for (const [id, revision] of [
    ["t", 3],
    ["new", 1],
  ] as const) {
    const results = await Promise.all(Array.from({ length: 8 }, () => write(row(id, revision))));
    same("Of writes at once, exactly one succeeds", results.filter(Boolean).length, 1);
  }
  const deleted = row("t", 4, { deleted: true });
  await write(deleted);
  same("A deleted thread keeps its row and loses its items", await read(), [deleted, []]);
}

async function checkList(store: ThreadStore, user: string): Promise<void> {
  const write = writer(store, user);
  const at = (id: string, updatedAt: number): ThreadRow => row(id, 1, { updatedAt });
  const rows = [at("z", 2 ** 41), at("b", 5), at("a", 5), at("c", 1)];
  for (const one of [...rows, row("gone", 1, { deleted: true })].reverse()) await write(one);
  same("The list is newest first, without deleted threads", await store.list(user, 9), rows);
  same("The list has a limit", await store.list(user, 2), rows.slice(0, 2));
  const rest = await store.list(user, 9, { updatedAt: 5, id: "b" });
  same("The list goes on after a position", rest, rows.slice(2));
  same("Another user's list is empty", await store.list(randomId(), 9), []);

  const users = [randomId(), user];
  let before = await store.fingerprints(users, 9);
  for (const changed of [row("a", 2), at("new", 3), row("c", 2, { deleted: true })]) {
    await write(changed);
    const after = await store.fingerprints(users, 9);
    const differences = users.map((_, index) => after[index] !== before[index]);
    same("A fingerprint changes with its user's list", differences, [false, true]);
    before = after;
  }
}

async function checkLeases(store: ThreadStore, userId: string): Promise<void> {
  const write = writer(store, userId);
  const first = randomId();
  const second = randomId();
  const key = { userId, threadId: "t" };
  const chunk = (lease: string, position: number, data = `${position}`): OutputChunk => {
    return { lease, position, data };
  };
  const append = async (lease: string, chunks: OutputChunk[], ms = LONG_MS): Promise<unknown> =>
    store.append(
      [
        { ...key, threadId: "other", lease: "none", chunks: [] },
        { ...key, lease, chunks },
      ],
      ms,
    );
  const poll = async (lease: string, position = 0, limit = 99, as = userId): Promise<unknown> =>
    (await store.poll([{ ...key, userId: as, lease, position }], limit))[0];
  const isLapsed = async (): Promise<unknown> => [
    (await store.read(userId, "t", 0))?.isLapsed,
    (await store.poll([{ ...key, position: 0 }], 1))[0]?.isLapsed,
    await store.countLeases(userId),
  ];

  await write(row("t", 1, { lease: first }), { leaseMs: LONG_MS, chunks: [chunk(first, 0, TEXT)] });
  same("A new lease is live", await isLapsed(), [false, false, 1]);
  same("Another user has no leases", await store.countLeases(randomId()), 0);
  const later = Array.from({ length: 11 }, (_, index) => chunk(first, index + 1));
  same("An append gives each revision in its place", await append(first, later), [undefined, 1]);
  await append(first, [chunk(first, 1, "again")]);
  const news = { revision: 1, lease: first, isLapsed: false };
  const output = [TEXT, ...later.map(({ data }) => data)];
  same("Output is read in order, each position once", await poll(first), { ...news, output });
  same("A poll has a position and a limit", await poll(first, 9, 2), {
    ...news,
    output: ["9", "10"],
  });
  same("Another user reads no output", await poll(first, 0, 99, randomId()), undefined);
  const other = randomId();
  await writer(store, other)(row("t", 1));
  const none = { revision: 1, isLapsed: false, output: [] };
  same("Output is read only through its own thread", await poll(first, 0, 99, other), none);

  await append(first, [], 0);
  same("A lease lapses", await isLapsed(), [true, true, 0]);
  await write(row("t", 2, { lease: first }));
  same("A write without leaseMs leaves the lease's time", await isLapsed(), [true, true, 0]);
  await append(first, []);
  same("An append renews a lease that nobody has taken", await isLapsed(), [false, false, 1]);

  await write(row("t", 2, { lease: second }), {
    leaseMs: LONG_MS,
    chunks: [chunk(second, 0, "stale")],
  });
  await write(row("t", 3, { lease: second }), { leaseMs: LONG_MS, chunks: [chunk(second, 0)] });
  const taken = { revision: 3, lease: second, isLapsed: false };
  same("A refused write adds no output", await poll(second), { ...taken, output: ["0"] });
  same("A lost lease cannot append", await append(first, [chunk(first, 12)], 0), [
    undefined,
    undefined,
  ]);
  same("A lost lease's output stays as it was", await poll(first, 11), {
    ...taken,
    output: ["11"],
  });

  await write(row("t", 4));
  same("A thread without a lease is neither live nor lapsed", await isLapsed(), [false, false, 0]);
  await write(row("t", 5, { deleted: true }));
  same("A deleted thread loses its output", await poll(second), { ...none, revision: 5 });
}
