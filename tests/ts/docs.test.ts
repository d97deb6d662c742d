import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { root } from "../../scripts/lib/paths.mjs";
import { expectToCompile } from "../support/tsc.js";

const pages = ["README.md", ...readdirSync(join(root, "docs")).map((name) => `docs/${name}`)]
  .filter((path) => path.endsWith(".md"))
  .map((path) => ({ path, text: readFileSync(join(root, path), "utf8") }));

test("every TypeScript example compiles against the package", { timeout: 300_000 }, () => {
  // Inside the project, where `millrace` names the package itself.
  const folder = join(root, "target/docs-examples");
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  for (const { path, text } of pages) {
    [...text.matchAll(/^```(tsx?)\n(.*?)^```/gms)].forEach(([, extension, code], index) => {
      writeFileSync(join(folder, `${path.replace(/\W/g, "-")}-${index}.${extension}`), code);
    });
  }
  expect(readdirSync(folder).length).toBeGreaterThan(10);
  expectToCompile("docs", "target/docs-examples");
});

test("every link leads to a file and heading that exist", () => {
  const slug = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-");
  const broken = pages.flatMap(({ path, text }) =>
    [...text.matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)/g)].flatMap(
      ([link, file, anchor]) => {
        const target = file ? join(root, dirname(path), file) : join(root, path);
        if (!existsSync(target)) return `${path}: ${link}`;
        const headings = [...readFileSync(target, "utf8").matchAll(/^#+ (.+)/gm)];
        return !anchor || headings.some(([, heading]) => slug(heading) === anchor)
          ? []
          : `${path}: ${link}`;
      },
    ),
  );
  expect(broken).toEqual([]);
});

test("the README lists every page", () => {
  for (const { path } of pages.slice(1)) expect(pages[0].text).toContain(`](${path})`);
});
