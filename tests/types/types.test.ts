import { spawnSync } from "node:child_process";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";

test(
  "the published declarations give the types that *.types.ts expect",
  { timeout: 300_000 },
  () => {
    const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc");
    const project = fileURLToPath(new URL("tsconfig.json", import.meta.url));

    const { status, stdout } = spawnSync(process.execPath, [tsc, "--project", project], {
      encoding: "utf8",
    });

    expect({ status, stdout }).toEqual({ status: 0, stdout: "" });
  },
);
