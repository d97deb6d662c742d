// What the forms say of one's own server or model. It is kept for the next visit, so it has no token.

import type { Dialect } from "millrace";
import type { Gguf } from "./gguf.js";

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

const SERVER_KEY = "millrace-demo server";
const GGUF_KEY = "millrace-demo model";

export const loadSettings = (): Settings | undefined => load(SERVER_KEY);
export const saveSettings = (settings: Settings): void => save(SERVER_KEY, settings);
export const loadGguf = (): Gguf | undefined => load(GGUF_KEY);
export const saveGguf = (gguf: Gguf | undefined): void => save(GGUF_KEY, gguf ?? null);

function load<Value>(key: string): Value | undefined {
  try {
    return JSON.parse(localStorage.getItem(key) ?? "null") ?? undefined;
  } catch {
    return undefined;
  }
}

function save(key: string, value: unknown): void {
  try {
    localStorage.setItem(key, JSON.stringify(value));
  } catch {
    // Where storage is blocked, the settings last as long as the page.
  }
}
