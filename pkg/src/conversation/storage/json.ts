import { check, fatal, messageOf } from "../../shim/error.js";
import { importLazily } from "../../shim/wasm/lazy.js";

const loadText = /* @__PURE__ */ importLazily(
  () => import("../../shim/files/text.js"),
  "decodeText",
);

/** Reading takes about three times the file's size, and V8 has no string of twice this length. */
const MAX_MIB = 256;

/** The tokens that a text begins with, up to a stray word, an open string or a trailing comma. */
const TOKENS =
  /[ \t\r\n[\]{}:]|,(?!\s*[\]}])|"[^"\\\n]*(?:\\.[^"\\\n]*)*"|-?\d[\d.eE+-]*|true|false|null/gy;

export async function readJson(source: string | Blob): Promise<unknown> {
  check(typeof source === "string" || source?.arrayBuffer, "json", "a string or a file");
  if ((typeof source === "string" ? source.length : source.size) > MAX_MIB * 2 ** 20) {
    throw fatal("limit", `The import is over the limit of ${MAX_MIB} MiB.`);
  }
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
  const text = (await loadText()).decodeText(new Uint8Array(await file.arrayBuffer()));
  if (text !== undefined && !text.includes("\0")) return text;
  throw fatal("invalid_options", "The import is not UTF-8. Save it as UTF-8, then import it.");
}
