import { randomId } from "../../shim/random.js";
import { same } from "./same.js";
import type { ChatStorage, ItemRecord, ThreadRecord } from "./types.js";

/**
 * Tests a storage against its contract, and rejects with the first rule that it breaks.
 * It writes under random chat ids, so give it a scratch database.
 *
 * @example
 * test("our storage keeps the contract", () => checkStorage(storage));
 */
export async function checkStorage(storage: ChatStorage): Promise<void> {
  const chat = randomId();
  const thread = (id: string, revision: number, fields?: object): ThreadRecord => {
    return { version: 1, id, revision, ...fields };
  };
  const item = (id: string, revision: number, text = id): ItemRecord => {
    const message = { id, role: "user" as const, parts: [{ type: "text" as const, text }] };
    return {
      version: 1,
      id,
      revision,
      writer: "w",
      type: "message",
      parentId: "",
      order: 1,
      message,
    };
  };
  const list = async (chatId = chat): Promise<unknown> => byId(await storage.list(chatId));
  const read = async (id: string, since = 0, chatId = chat): Promise<unknown> => {
    const found = await storage.read(chatId, id, since);
    return found ? [found.thread, byId(found.items)] : null;
  };
  const write = (record: ThreadRecord, items: ItemRecord[], expected: number): Promise<boolean> =>
    storage.write(chat, record, items, expected);

  same("A new chat lists no threads", await list(), []);
  same("An unknown thread reads as undefined", await read("t"), null);
  same("A missing thread's revision is 0", await write(thread("t", 2), [], 1), false);

  const first = thread("t", 1, { title: "Ünïcode 🌊", later: { field: [1, null] } });
  const a = item("a", 1, 'Line\r\n"two" \\ 🌊');
  const b = item("__proto__", 1);
  same("A write that is expected succeeds", await write(first, [a, b], 0), true);
  same("Records come back as they were written", await read("t"), [first, [b, a]]);

  const second = thread("t", 2);
  const a2 = item("a", 2);
  const c = item("c", 2);
  await write(second, [a2, c], 1);
  same("A write replaces its records and leaves the others", await read("t"), [second, [b, a2, c]]);
  same("A read gives only items above `since`", await read("t", 1), [second, [a2, c]]);
  same("A read always gives the thread", await read("t", Number.MAX_SAFE_INTEGER), [second, []]);

  for (const expected of [0, 1, 3]) {
    const isWritten = await write(thread("t", 9), [item("d", 9)], expected);
    same("A write with another revision is refused", isWritten, false);
  }
  same("A refused write changes nothing", await read("t"), [second, [b, a2, c]]);

  const rivals = ["x", "y", "z"].map((id) => ({ record: thread("t", 10, { head: id }), id }));
  const wins = await Promise.all(rivals.map(({ record, id }) => write(record, [item(id, 10)], 2)));
  const winners = rivals.filter((_, index) => wins[index]);
  same("Of writes at the same time, one succeeds", winners.length, 1);
  const [{ record: won, id: wonId }] = winners as [(typeof rivals)[0]];
  same("Only that write is kept", await read("t", 2), [won, [item(wonId, 10)]]);

  const other = thread("t2", 1);
  const own = item("a", 1, "other");
  await write(other, [own], 0);
  same("Threads do not share items", await read("t2"), [other, [own]]);
  same("A chat lists each of its threads", await list(), [won, other]);
  same(
    "Chats do not share threads",
    [await list(`${chat}2`), await read("t", 0, `${chat}2`)],
    [[], null],
  );

  const deleted = thread("t", 11, { deleted: true });
  await write(deleted, [], 10);
  same("A deleted thread keeps its record and loses its items", await read("t"), [deleted, []]);
  same("A deleted thread is listed", await list(), [deleted, other]);
  same("Deleting leaves other threads alone", await read("t2"), [other, [own]]);
}

function byId<Value extends { id: string }>(records: Value[]): Value[] {
  return [...records].sort((one, other) => (one.id < other.id ? -1 : 1));
}
