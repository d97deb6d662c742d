import { test } from "vitest";
import { expectToCompile } from "../support/tsc.js";

test("the published declarations give the types that apps expect", { timeout: 300_000 }, () => {
  expectToCompile("types", "tests/types/*.types.ts*");
});
