/** Reads the thread that this tab last showed or, given an id, notes that one. */
export function lastThread(key: string | undefined, id?: string): string | undefined {
  if (!key) return undefined;
  try {
    if (id) sessionStorage.setItem(key, id);
    return sessionStorage.getItem(key) ?? undefined;
  } catch {
    // `sessionStorage` may be missing, blocked or full, and the chat does without it.
    return undefined;
  }
}
