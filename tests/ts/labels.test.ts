import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { defaultLabels } from "../../pkg/src/interface/element/labels.js";

const placeholdersOf = (labels) =>
  Object.fromEntries(
    Object.entries(labels).map(([name, text]) => [name, (text.match(/\{\w+\}/g) ?? []).sort()]),
  );

test.each(["ar", "de", "es", "fr", "ja", "ko", "pt", "zh"])(
  "%s has every label and placeholder",
  async (language) => {
    const { labels } = await import(`../../pkg/src/interface/element/locales/${language}.ts`);

    expect(placeholdersOf(labels)).toEqual(placeholdersOf(defaultLabels));
  },
);

test("the manual lists every label as it is", () => {
  const page = readFileSync(new URL("../../docs/labels.md", import.meta.url), "utf8");
  const rows = [...page.matchAll(/^\| `(.+?)` +\| (.+?) +\|$/gm)];

  expect(Object.fromEntries(rows.map(([, name, text]) => [name, text]))).toEqual(defaultLabels);
});
