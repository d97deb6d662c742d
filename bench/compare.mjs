// Compares chosen contenders on chosen scenarios, with the package as it was last built.
// node bench/compare.mjs --suites cold --contenders millrace,pi. See README.md.
import { writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { main } from "../scripts/lib/commands.mjs";
import { compare, DEFAULTS } from "./lib/compare.mjs";
import { installHarness } from "./lib/harness.mjs";

await main(async () => {
  const strings = [...Object.keys(DEFAULTS), "json"].map((name) => [name, { type: "string" }]);
  const options = { ...Object.fromEntries(strings), profile: { type: "boolean" } };
  const { json, ...chosen } = parseArgs({ options }).values;
  installHarness();
  const results = await compare(chosen);
  if (json) writeFileSync(json, JSON.stringify(results, null, 1));
});
