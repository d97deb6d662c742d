/** Reads the user whom a handler last confirmed in this browser or, given one, notes that one. */
export function lastUser(key: string, user?: string): string | undefined {
  try {
    if (user) window.localStorage.setItem(key, user);
    return window.localStorage.getItem(key) ?? undefined;
  } catch {
    // It may be missing, blocked or full.
    return undefined;
  }
}
