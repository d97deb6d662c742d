// What the form says of one's own server. It is kept for the next visit, so it has no token.

import type { Dialect } from "millrace";

export interface Settings {
  baseURL: string;
  model: string;
  dialect?: Dialect;
  thinkTags: boolean;
  /** A token was given, and must be asked for again after a reload. */
  needsToken: boolean;
  /** `false` once the visitor has gone back to the script. */
  isConnected: boolean;
}

const KEY = "millrace-demo server";

export function loadSettings(): Settings | undefined {
  try {
    return JSON.parse(localStorage.getItem(KEY) ?? "null") ?? undefined;
  } catch {
    return undefined;
  }
}

export function saveSettings(settings: Settings): void {
  try {
    localStorage.setItem(KEY, JSON.stringify(settings));
  } catch {
    // Where storage is blocked, the settings last as long as the page.
  }
}
