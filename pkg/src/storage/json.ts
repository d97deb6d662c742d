import { check, fatal, messageOf } from "../error.js";

/** The tokens that a text begins with, up to a stray word, an open string or a trailing comma. */
const TOKENS =
  /[ \t\r\n[\]{}:]|,(?!\s*[\]}])|"[^"\\\n]*(?:\\.[^"\\\n]*)*"|-?\d[\d.eE+-]*|true|false|null/gy;

export async function readJson(source: string | Blob): Promise<unknown> {
  check(typeof source === "string" || source?.arrayBuffer, "json", "a string or a file");
  const text = typeof source === "string" ? source.replace(/^\uFEFF/, "") : await decode(source);
  try {
    return JSON.parse(text);
  } catch (error) {
    // Engines give a position for only some faults, and none gives a line for all.
    const cause = messageOf(error);
    const position = /position (\d+)/.exec(cause)?.[1];
    const at = Number(position ?? text.length - text.replace(TOKENS, "").length);
    const line =
      position || at < text.length ? ` at line ${text.slice(0, at).split("\n").length}` : "";
    throw fatal("invalid_options", `The import is not JSON${line}: ${cause}`);
  }
}

async function decode(file: Blob): Promise<string> {
  const bytes = await file.arrayBuffer();
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw fatal("invalid_options", "The import is not UTF-8.");
  }
}
