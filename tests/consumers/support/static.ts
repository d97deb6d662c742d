import { readFile } from "node:fs/promises";
import { extname, join } from "node:path";
import type { Handler } from "../../support/server.js";

const types = { ".html": "text/html", ".js": "text/javascript" };

/** A host that serves a folder as it is, and knows no MIME type for wasm. */
export function staticFiles(folder: string): Handler {
  return async ({ url }) => {
    const { pathname } = new URL(url);
    const headers = { "content-type": types[extname(pathname)] ?? "application/octet-stream" };
    return readFile(join(folder, pathname)).then(
      (bytes) => new Response(bytes, { headers }),
      () => new Response(null, { status: 404 }),
    );
  };
}
