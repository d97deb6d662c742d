// The contents of the files that drafts hold. It loads with the first of them.

import { type IDBPDatabase, openDB } from "idb";

const STORE = "files";

/** It is closed again at once, so that it never holds up a page that deletes the site's data. */
async function use<Value>(act: (database: IDBPDatabase) => Promise<Value>): Promise<Value> {
  const database = await openDB("millrace-drafts", 1, {
    upgrade: (created) => created.createObjectStore(STORE),
  });
  try {
    return await act(database);
  } finally {
    database.close();
  }
}

export async function getFile(id: string): Promise<File> {
  const file = (await use((database) => database.get(STORE, id))) as File | undefined;
  if (!file) throw new Error("The browser did not keep the file.");
  return file;
}

export function putFile(id: string, file: File): Promise<unknown> {
  return use((database) => database.put(STORE, file, id));
}

export function deleteFile(id: string): Promise<void> {
  return use((database) => database.delete(STORE, id));
}
