import { check } from "../../shim/error.js";
import { PAGE_SIZE, type ThreadPage } from "../../conversation/thread/protocol.js";
import type { ThreadRow } from "../store/types.js";
import type { Database } from "./database.js";
import { checkId, type ThreadData } from "./format.js";
import { wordsOf } from "./words.js";

const MAX_SEARCH_LENGTH = 500;
const MAX_SEARCH_WORDS = 32;

export interface ListOptions {
  /** 50 by default. */
  limit?: number;
  /** The `next` of the page before. */
  before?: string;
  /** Only threads whose title or messages have each of these words, or one that begins with it. */
  search?: string;
}

export async function listThreads(
  database: Database,
  userId: string,
  { limit = PAGE_SIZE, before, search = "" }: ListOptions = {},
): Promise<ThreadPage> {
  check(Number.isInteger(limit) && limit > 0, "limit", "a whole number above 0");
  const isText = typeof search === "string" && search.length <= MAX_SEARCH_LENGTH;
  check(isText, "search", `a string of at most ${MAX_SEARCH_LENGTH} characters`);
  const words = search.trim() ? wordsOf(search).slice(0, MAX_SEARCH_WORDS) : undefined;
  if (words?.length === 0) return { threads: [] };
  const [, time, id] = /^(\d{1,15}) (.+)$/s.exec(String(before)) ?? [];
  check(before === undefined || id, "before", "the `next` of an earlier page");
  if (id) checkId(id, "before");
  const position = id ? { updatedAt: Number(time), id } : undefined;
  const list = (): Promise<ThreadRow[]> =>
    database.call((store) => store.list(userId, limit + 1, position, words));
  let rows = await list();
  while (words && (await indexAll(database, userId, rows))) rows = await list();
  const threads = rows.slice(0, limit).map(({ id, updatedAt, data }) => {
    const { title } = JSON.parse(data) as ThreadData;
    return { id, ...(title !== undefined && { title }), updatedAt };
  });
  const last = rows.length > limit && threads.at(-1);
  return last ? { threads, next: `${last.updatedAt} ${last.id}` } : { threads };
}

/** A thread from before there was a search is indexed at its user's first. Resolves to whether any was. */
async function indexAll(database: Database, userId: string, rows: ThreadRow[]): Promise<boolean> {
  const unindexed = rows.filter(({ data }) => !(JSON.parse(data) as ThreadData).isIndexed);
  for (const { id } of unindexed) {
    const thread = await database.read(userId, id);
    await database.update(thread, (change) => {
      if (!thread.exists || thread.data.isIndexed) return undefined;
      change.fill(change.state, []);
      change.index();
      return true;
    });
  }
  return unindexed.length > 0;
}
