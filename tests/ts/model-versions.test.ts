// The core reads a model's id in Rust, and the strict mock in TypeScript. Both are held to these cases.

import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { versionAfter } from "../../pkg/src/testing/strict/models.js";

const fixture = new URL("../fixtures/model-versions.json", import.meta.url);

test.each(JSON.parse(readFileSync(fixture, "utf8")))("$id", ({ id, family, version }) => {
  expect(versionAfter(id, family) ?? null).toBe(version);
});
