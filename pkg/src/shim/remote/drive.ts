// The lazily loaded half of `connect`, as far as all protocols share it.

import createBindings from "../../../generated/remote-bindings.js";
import parts from "../../../generated/remote-parts.js";
import { holdsFiles } from "../files/holds.js";
import { isToolPart, type Message } from "../message.js";
import type { Result } from "../result.js";
import { pendingOf } from "../run/pending.js";
import type { ActiveRun } from "../run/active-run.js";
import { historySome } from "../run/fold.js";
import { instanceLoader } from "../wasm/instance.js";
import type { HistoryWriter } from "./body.js";
import type { RemoteInstance } from "./core.js";
import type { ConnectOptions } from "./options.js";
import { PostedRun } from "./posted-run.js";
import { bodyOf, fixedBodyOf, type Planner } from "./turns.js";

const loadInstance = instanceLoader("remote", createBindings, {
  primary: () => import("../../../generated/remote-primary.js"),
  parts,
});

const hasFiles = historySome(holdsFiles);

/** The primary module reads an AI SDK reply that has no calls, and two parts hold the rest. */
export function loadCore({ protocol, limits }: ConnectOptions): Promise<RemoteInstance> {
  if (protocol !== "ai-sdk") return loadInstance(["protocols", "extended"]);
  // What waits in the core for a part counts against this limit.
  return loadInstance(limits?.maxFrameBytes ? ["extended"] : []);
}

/** Loads all that a protocol needs, and writes the history that its next request will hold. */
export async function warmWith(
  write: HistoryWriter | undefined,
  options: ConnectOptions,
  history: readonly Message[] = [],
): Promise<void> {
  const instance = await loadCore(options);
  if (!options.threads)
    write?.(hasFiles(history) ? history.filter((one) => !holdsFiles(one)) : history);
  if (history.some(({ parts }) => parts.some(isToolPart))) await instance.load("extended");
}

/**
 * Carries out a turn of a protocol in which each is one request. Nothing on the way to `fetch`
 * awaits what it already has, since a framework would take that chance to render first.
 */
export async function postWith(
  planner: Planner,
  activeRun: ActiveRun,
  options: ConnectOptions,
): Promise<void> {
  const loading = loadCore(options);
  // A run that needs the core reports a failure to load it.
  loading.catch(() => {});
  // Our handler may tell of a file that a tool has yet to give.
  const isOurs = options.protocol === "millrace";
  const mayHaveFiles = isOurs || hasFiles(activeRun.display.read().messages);
  const files = mayHaveFiles && (await activeRun.followFiles());
  if (files) files.judgesFailures = !isOurs;
  const loadExtended = async (): Promise<unknown> => (await loading).load("extended");
  if (activeRun.resumed) await loadExtended();
  // The part is fetched before it is needed, so that an approval or a retry does not wait for it.
  void activeRun.done.then((result) => mayBeResumed(result) && loadExtended()).catch(() => {});
  const body =
    fixedBodyOf(options, activeRun.request) ?? (await bodyOf(options, activeRun.request));
  if (activeRun.result) return;
  const plan =
    pendingOf(activeRun.resumed).length > 0 ? undefined : planner(activeRun, options, body);
  await new PostedRun(activeRun, options, loading, plan).start();
}

function mayBeResumed({ status, messages }: Result): boolean {
  return status !== "complete" || !!messages.at(-1)?.parts.some(isToolPart);
}
