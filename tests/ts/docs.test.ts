import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { expect, test } from "vitest";
import { capture } from "../../scripts/lib/commands.mjs";
import { llmsText } from "../../scripts/lib/llms.mjs";
import { root } from "../../scripts/lib/paths.mjs";
import { blocksOf, pages } from "../support/manual.js";
import { expectToCompile } from "../support/tsc.js";

test("every TypeScript example compiles against the package", { timeout: 300_000 }, () => {
  // Inside the project, where `millrace` names the package itself.
  const folder = join(root, "target/docs-examples");
  rmSync(folder, { recursive: true, force: true });
  for (const { path, text } of pages) {
    blocksOf(text).forEach(({ language, code, file }, index) => {
      if (!/^tsx?$/.test(language)) return;
      // A guide's files import one another by name, and it may show a second version of one.
      const own = join(folder, path.replace(/\W/g, "-"));
      const name = file && !existsSync(join(own, file)) ? file : `${index}.${language}`;
      mkdirSync(own, { recursive: true });
      writeFileSync(join(own, name), code);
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

test("every guide is followed by a test, and has no code outside its files", () => {
  const tests = ["ts/guides", "browser/guides", "consumers/slow/hosts"]
    .map((name) => readFileSync(join(root, "tests", `${name}.test.ts`), "utf8"))
    .join("");
  const guides = pages.filter(({ path }) => path.startsWith("docs/guides/"));

  expect(guides).not.toEqual([]);
  for (const { path, text } of guides) {
    expect(tests).toContain(`"${basename(path, ".md")}"`);
    expect(blocksOf(text).filter(({ language, file }) => language !== "sh" && !file)).toEqual([]);
  }
});

test("llms.txt is current, or else run `node scripts/llms.mjs`", () => {
  expect(readFileSync(join(root, "llms.txt"), "utf8")).toBe(llmsText());
});

test("the package has llms.txt, which links to every page in it, and all that those link to", () => {
  const [{ files }] = JSON.parse(
    capture(["npm", "pack", "--dry-run", "--json", "--ignore-scripts"]),
  );
  const packed = files.map(({ path }) => path);
  const links = [...llmsText().matchAll(/\]\(([^)#]*)/g)].map(([, path]) => path);
  const linked = pages.flatMap(({ path, text }) =>
    [...text.matchAll(/\]\((?!https?:)([^)#\s]+)/g)].map(([, file]) => join(dirname(path), file)),
  );

  expect(packed).toEqual(expect.arrayContaining(["llms.txt", ...links]));
  expect(linked.filter((path) => !packed.includes(path))).toEqual([]);
  expect(links).toEqual(expect.arrayContaining(pages.map(({ path }) => path)));
});
