// Keeps a draft's files through a reload. Their names go to `localStorage`, which writes at once, and
// their contents to IndexedDB. So one whose contents were not kept still comes back, as unreadable.

import { randomId } from "../../shim/random.js";
import { importLazily } from "../../shim/wasm/lazy.js";

/** A chat takes no larger file by default, and copying one could fill the site's storage. */
const MAX_KEPT_BYTES = 64 * 2 ** 20;

type FileStore = typeof import("./file-store.js");
type Listed = { id: string; name: string; type: string };

const loadStore = /* @__PURE__ */ importLazily(() => import("./file-store.js"), "getFile");
const ids = new WeakMap<File, string>();
/** By the empty file that stands for it in a draft, each file of an earlier page. */
const originals = new WeakMap<File, Promise<File>>();
let lastTask: Promise<unknown> | undefined;

export function isStandIn(file: File): boolean {
  return originals.has(file);
}

/** Rejects if the file is a stand-in for one that was not kept. */
export async function originalOf(file: File): Promise<File> {
  return originals.get(file) ?? file;
}

/** Stand-ins for the files that are listed under a key. */
export function restoreFiles(key: string): File[] {
  return listedAt(key).map(({ id, name, type }) => {
    const standIn = new File([], name, { type });
    ids.set(standIn, id);
    originals.set(
      standIn,
      inOrder((store) => store.getFile(id)),
    );
    return standIn;
  });
}

/** Stores only what has changed, so the files that another tab has listed stay. */
export function changeFiles(key: string, before: readonly File[], now: readonly File[]): void {
  const added = now.filter((file) => !before.includes(file));
  const removedIds = before.filter((file) => !now.includes(file)).map(idOf);
  if (added.length + removedIds.length === 0) return;
  const listed = [
    ...listedAt(key).filter(({ id }) => !removedIds.includes(id)),
    ...added.map((file) => ({ id: idOf(file), name: file.name, type: file.type })),
  ];
  for (const id of removedIds) void inOrder((store) => store.deleteFile(id));
  if (listed.length > 0) localStorage.setItem(key, JSON.stringify(listed));
  else localStorage.removeItem(key);
  for (const file of added.filter(({ size }) => size <= MAX_KEPT_BYTES))
    void inOrder(async (store) => store.putFile(idOf(file), await originalOf(file)));
}

export function deleteFiles(key: string): void {
  for (const { id } of listedAt(key)) void inOrder((store) => store.deleteFile(id));
  localStorage.removeItem(key);
}

/** Without those that another tab has sent or removed. */
export function stillListed(key: string, files: readonly File[]): File[] {
  const listed = listedAt(key);
  return files.filter((file) => listed.some(({ id }) => id === ids.get(file)));
}

function listedAt(key: string): Listed[] {
  return JSON.parse(localStorage.getItem(key) ?? "[]") as Listed[];
}

function idOf(file: File): string {
  const id = ids.get(file) ?? randomId();
  ids.set(file, id);
  return id;
}

/** A file that moves to another thread is deleted and put again, and may still have to be read. */
function inOrder<Value>(task: (store: FileStore) => Promise<Value>): Promise<Value> {
  const done = Promise.resolve(lastTask).then(loadStore).then(task);
  lastTask = done.catch(() => {});
  return done;
}
