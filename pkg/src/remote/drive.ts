// The lazily loaded half of `connect`.

import { fatal } from "../error.js";
import { resolve } from "../http/credentials.js";
import type { Turn } from "../run/turn.js";
import { loadCore } from "./core.js";
import { millrace } from "./millrace.js";
import type { ConnectOptions } from "./options.js";
import { PostedRun } from "./posted-run.js";

export { loadCore };

export async function drive(turn: Turn, options: ConnectOptions): Promise<void> {
  if (turn.request.output) {
    throw fatal("unsupported", "A backend decides its own `output`, so a call cannot set one.");
  }
  const instance = await loadCore();
  const body = { ...(await resolve("body", options.body)), ...turn.request.body };
  if (!turn.result) await new PostedRun(turn, options, instance).start(millrace, body);
}
