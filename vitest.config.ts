import { configDefaults, defineConfig } from "vitest/config";

const minutes = 60_000;

/** Folders of tests/ that start other programs, and how long one of their steps may take. */
const timeouts = {
  browser: 2 * minutes,
  consumers: 10 * minutes,
  model: 15 * minutes,
  gateway: 15 * minutes,
};

export default defineConfig({
  test: {
    // Node loads the built package itself, as it would from node_modules.
    server: { deps: { external: [/\/pkg\/dist\//] } },
    projects: [
      {
        extends: true,
        test: {
          name: "ts",
          include: ["tests/**/*.test.{ts,tsx}"],
          exclude: [...configDefaults.exclude, `tests/{${Object.keys(timeouts).join()}}/**`],
          testTimeout: minutes,
        },
      },
      ...Object.entries(timeouts).map(([name, timeout]) => ({
        extends: true as const,
        test: {
          name,
          include: [`tests/${name}/**/*.test.ts`],
          testTimeout: timeout,
          hookTimeout: timeout,
          fileParallelism: false,
        },
      })),
    ],
  },
});
