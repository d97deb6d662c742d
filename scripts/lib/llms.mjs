import { readFileSync } from "node:fs";
import { join } from "node:path";
import { readJson } from "./packages.mjs";
import { root } from "./paths.mjs";

/**
 * The text of `llms.txt` (https://llmstxt.org): the README's introduction and its tables of pages.
 * Links are relative to the package's root, so they work in `node_modules` too.
 * @returns {string}
 */
export function llmsText() {
  const { description, exports } = readJson("package.json");
  const [opening, ...sections] = readFileSync(join(root, "README.md"), "utf8").split(/^## /m);
  const [title, ...introduction] = opening.split("```")[0].trim().split("\n\n");
  const entries = Object.keys(exports)
    .filter((name) => exports[name].types)
    .map((name) => `\`millrace${name.slice(1)}\``);

  const lists = sections.flatMap((section) => {
    const rows = [...section.matchAll(/^\| (\[.+?\]\(docs\/.+?\)) +\| (.+?) +\|$/gm)];
    const items = rows.map(([, link, covers]) => `- ${link}: ${covers}`);
    return items.length > 0 ? `## ${section.split("\n")[0]}\n\n${items.join("\n")}` : [];
  });
  const paragraphs = [
    title,
    `> ${description}`,
    ...introduction.map((text) => text.replaceAll("](#", "](README.md#")),
    `Start with the [README](README.md). The entry points are ${entries.join(", ")}.`,
    ...lists,
  ];
  return `${paragraphs.join("\n\n")}\n`;
}
