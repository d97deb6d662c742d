/** Reads what this tab has kept under a key, such as its last thread. Given a value, it keeps that. */
export function tabValue(key: string | undefined, value?: string): string | undefined {
  if (!key) return undefined;
  try {
    if (value) sessionStorage.setItem(key, value);
    return sessionStorage.getItem(key) ?? undefined;
  } catch {
    // `sessionStorage` may be missing, blocked or full, and the chat does without it.
    return undefined;
  }
}
