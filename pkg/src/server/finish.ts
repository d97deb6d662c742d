import { report } from "../shim/error.js";
import type { FinishedRun, Settings } from "./options.js";

/** Tells the app that a run has ended. Never rejects. */
export async function finishRun(
  settings: Settings,
  run: Omit<FinishedRun, "usage">,
): Promise<void> {
  try {
    await settings.onFinish?.({ ...run, usage: run.result.usage });
  } catch (error) {
    report(error);
  }
}
