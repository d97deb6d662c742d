// Writes llms.txt from the README. A test fails while it is out of date.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { llmsText } from "./lib/llms.mjs";
import { root } from "./lib/paths.mjs";

writeFileSync(join(root, "llms.txt"), llmsText());
