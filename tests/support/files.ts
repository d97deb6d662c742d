// Small files of each kind. The photos have only a signature, so a browser cannot draw them.

import { readFileSync } from "node:fs";
import { connect } from "millrace/remote";
import { createHandler, memoryStore } from "millrace/server";
import { onTestFinished } from "vitest";
import { fetchOf } from "./handler.js";

export const SURFACES = ["the loop", "a handler", "a handler with a store"];

/** The agent itself, or a page's view of it through a handler. */
export function through(surface, agent, options = {}) {
  if (surface === "the loop") return agent;
  const isStored = surface === "a handler with a store";
  const stored = isStored && { store: memoryStore(), authorize: () => "user" };
  const handler = createHandler(agent, {
    secret: "a secret that is long enough to sign with",
    authorize: () => "user",
    ...stored,
    ...options,
  });
  onTestFinished(handler.close);
  const fetch = fetchOf(handler);
  const threads = isStored ? "server" : undefined;
  return connect({ protocol: "millrace", url: "http://app.test/chat", fetch, threads });
}

export const CSV = "name;city;card\r\nJosé;Tromsø;4111111111111111\r\n";
export const utf16 = (text) => Buffer.from(`\uFEFF${text}`, "utf16le");
export const WEBP = Buffer.from("UklGRhoAAABXRUJQVlA4TA0AAAAvAAAAEAcQERGIiP4HAA==", "base64");
export const HEIC = Buffer.from("\0\0\0\x18ftypheic\0\0\0\0mif1heic\0\0\0\0", "latin1");
export const PDF = "%PDF-1.4\n1 0 obj\n<< /Type /Catalog >>\nendobj\n%%EOF\n";
export const OLD_OFFICE = Buffer.from(`d0cf11e0a1b11ae1${"00".repeat(504)}`, "hex");

export const file = (contents, name, type = "") => new File([contents], name, { type });

export const fixture = (name) =>
  file(readFileSync(new URL(`../fixtures/documents/${name}`, import.meta.url)), name);

/** Its bytes depend on its name, so that no two are the same. */
export function photo(name, size = 2_000) {
  const bytes = Buffer.alloc(size);
  bytes.write(`\xff\xd8\xff\xe0\0\0${name}`, "latin1");
  return file(bytes, name, "image/jpeg");
}

export const inline = (contents, filename, mediaType) => ({
  mediaType,
  filename,
  url: `data:${mediaType};base64,${Buffer.from(contents).toString("base64")}`,
});

/** By name, why each file of these messages is left out. */
export const leftOut = ({ messages }) =>
  Object.fromEntries(
    messages
      .flatMap(({ parts }) => parts)
      .filter((part) => part.providerMetadata?.millrace?.leftOut)
      .map((part) => [part.filename, part.providerMetadata.millrace.leftOut.cause]),
  );
