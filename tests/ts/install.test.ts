import { expect, test, vi } from "vitest";
import { ensureTool } from "../../scripts/lib/install.mjs";

test("a tool that cannot be installed is named, with the commands that would install it", () => {
  vi.spyOn(console, "error").mockReturnValue();
  const failing = [process.execPath, "--eval", "process.exit(1)"];
  const installers = () => [{ command: ["absent-installer", "add", "gear"] }, { command: failing }];

  expect(() => ensureTool({ name: "gear", isUsable: () => false, installers })).toThrow(
    `Could not install gear. Any one of these would:\n  absent-installer add gear\n  ${failing.join(" ")}`,
  );
});
