import type { ThreadRow, ThreadStore, ThreadWrite } from "./types.js";

export const TEXT = '{"text":"Ünïcode 🌊 \\u0000 \\"quoted\\" \\\\ {a,b}"}\nNULL';
export const LONG_MS = 600_000;
export const DAY_MS = 86_400_000;

export function row(id: string, revision: number, fields?: Partial<ThreadRow>): ThreadRow {
  return { id, revision, updatedAt: 1, deleted: false, data: TEXT, ...fields };
}

export function writer(
  store: ThreadStore,
  userId: string,
): (thread: ThreadRow, rest?: Partial<ThreadWrite>) => Promise<boolean> {
  return (thread, rest) => store.write(userId, { thread, items: [], chunks: [], ...rest });
}
