import { check } from "../../shim/error.js";
import { PAGE_SIZE, type ThreadPage } from "../../conversation/thread/protocol.js";
import type { Database } from "./database.js";
import { checkId, type ThreadData } from "./format.js";

/** `before` is the `next` of the page before. */
export async function listThreads(
  database: Database,
  userId: string,
  before: string | undefined,
  limit: number = PAGE_SIZE,
): Promise<ThreadPage> {
  const [, time, id] = /^(\d{1,15}) (.+)$/s.exec(String(before)) ?? [];
  check(before === undefined || id, "before", "the `next` of an earlier page");
  if (id) checkId(id, "before");
  const position = id ? { updatedAt: Number(time), id } : undefined;
  const rows = await database.call((store) => store.list(userId, limit + 1, position));
  const threads = rows.slice(0, limit).map(({ id, updatedAt, data }) => {
    const { title } = JSON.parse(data) as ThreadData;
    return { id, ...(title !== undefined && { title }), updatedAt };
  });
  const last = rows.length > limit && threads.at(-1);
  return last ? { threads, next: `${last.updatedAt} ${last.id}` } : { threads };
}
