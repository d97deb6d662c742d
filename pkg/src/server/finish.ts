// Tells the app that a run has ended. Neither function rejects.

import { callHook, databaseOf, type JobData, Jobs } from "./jobs.js";
import type { FinishedRun, Settings } from "./options.js";
import type { Database } from "./threads/database.js";

type Ended = Omit<FinishedRun, "usage">;

/** If `onFinish` throws, a handler that has a store keeps the run there for further tries. */
export async function finishRun(settings: Settings, ended: Ended): Promise<void> {
  const run = { ...ended, usage: ended.result.usage };
  if ((await callHook(settings, "finish", run)) || !settings.store) return;
  const jobs = new Jobs(databaseOf(settings.store, settings), settings, settings.leaseMs);
  await jobs
    .add(finishIdOf(run), "finish", run.userId, { state: "closed", value: run })
    .then((job) => jobs.retryLater(job))
    .catch(() => {});
}

/**
 * If this process dies in `onFinish`, the one that takes the run over calls it again. The job that
 * is opened first is for a thread that is deleted before that, and so has only the run's reply.
 */
export async function finishStoredRun(
  settings: Settings,
  database: Database,
  ended: Ended,
): Promise<void> {
  const run = { ...ended, usage: ended.result.usage };
  const jobs = new Jobs(database, settings);
  const result = { ...run.result, messages: run.result.messages.slice(-1) };
  const open: JobData = { state: "open", value: { ...run, result } };
  const job = await jobs.add(finishIdOf(run), "finish", run.userId, open).catch(() => undefined);
  const hasReturned = await callHook(settings, "finish", run);
  if (!job) return;
  await jobs
    .rewriteOpen(job, hasReturned ? undefined : { state: "closed", value: run })
    .then((closed) => closed && jobs.retryLater(closed))
    .catch(() => {});
}

export function finishIdOf({ runId }: { runId: string }): string {
  return `finish/${runId}`;
}
