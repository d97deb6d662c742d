// The harness's workloads, and four of them at ten times the size.
import { WORKLOADS as usual } from "./shared-workloads.js";

export * from "./shared-workloads.js";

export const WORKLOADS = {
  ...usual,
  "text-200k": { ...usual["text-20k"], size: 200_000 },
  "file-1MB": { ...usual["file-100KB"], size: 1_000_000 },
  "rows-1MB": { ...usual["rows-100KB"], size: 1_000_000 },
  "history-10000": { ...usual["history-1000"], history: 10_000 },
};
