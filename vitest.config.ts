import { configDefaults, defineConfig } from "vitest/config";

const minutes = 60_000;

/** Folders of tests/ that start other programs, and how long one of their steps may take. */
const timeouts = {
  browser: 2 * minutes,
  consumers: 10 * minutes,
  model: 15 * minutes,
  gateway: 15 * minutes,
};

/** Suites of `npm run test:all` run one file at a time, and may have to install a browser. */
const slow = { testTimeout: 10 * minutes, hookTimeout: 10 * minutes, fileParallelism: false };

export default defineConfig({
  test: {
    // Node loads the built package itself, as it would from node_modules.
    server: { deps: { external: [/\/pkg\/dist\//] } },
    // Suites run side by side, so a wait must outlast a busy machine.
    expect: { poll: { timeout: minutes / 2 } },
    projects: [
      {
        extends: true,
        test: {
          name: "ts",
          include: ["tests/**/*.test.{ts,tsx}"],
          exclude: [...configDefaults.exclude, `tests/{${Object.keys(timeouts).join()}}/**`],
          testTimeout: minutes,
          hookTimeout: minutes,
        },
      },
      ...Object.entries(timeouts).map(([name, timeout]) => ({
        extends: true as const,
        test: {
          name,
          include: [`tests/${name}/**/*.test.ts`],
          exclude: [...configDefaults.exclude, "tests/consumers/slow/**"],
          testTimeout: timeout,
          hookTimeout: timeout,
          fileParallelism: false,
          // Each file has its own browser, and loading Playwright again for each takes a minute in all.
          isolate: false,
        },
      })),
      {
        extends: true,
        test: { ...slow, name: "apps", include: ["tests/consumers/slow/*.test.ts"] },
      },
      ...["firefox", "webkit"].map((name) => ({
        extends: true as const,
        test: {
          ...slow,
          name,
          include: [
            "tests/browser/frameworks.test.ts",
            "tests/consumers/pages.test.ts",
            ...(name === "firefox" ? ["tests/browser/element/*.test.ts"] : []),
          ],
          // The same tests, given another browser's `useBrowser`.
          alias: {
            "../support/browser.js": `/tests/consumers/support/${name}.ts`,
            "../../support/browser.js": "/tests/consumers/support/firefox-bidi.ts",
          },
        },
      })),
    ],
  },
});
