// The lazily loaded half of `connect`.

import createBindings from "../../../generated/remote-bindings.js";
import parts from "../../../generated/remote-parts.js";
import { holdsFiles } from "../files/holds.js";
import { isToolPart, type Message } from "../message.js";
import type { Result } from "../result.js";
import { pendingOf } from "../run/pending.js";
import type { DriverHost } from "../run/host.js";
import type { ActiveRun } from "../run/active-run.js";
import { instanceLoader } from "../wasm/instance.js";
import { importLazily } from "../wasm/lazy.js";
import { aiSdk, writeUiMessages } from "./ai-sdk.js";
import type { RemoteInstance } from "./core.js";
import type { MastraConversation } from "./mastra/conversation.js";
import type { ConnectOptions } from "./options.js";
import { PostedRun } from "./posted-run.js";
import { bodyOf } from "./turns.js";

const loadProtocols = importLazily(() => import("./protocols.js"), "planners");

type Protocols = Awaited<ReturnType<typeof loadProtocols>>;

const loadInstance = instanceLoader("remote", createBindings, {
  primary: () => import("../../../generated/remote-primary.js"),
  parts,
});

/** The primary module reads an AI SDK reply that has no calls, and two parts hold the rest. */
export function loadCore({ protocol, limits }: ConnectOptions): Promise<RemoteInstance> {
  if (protocol !== "ai-sdk") return loadInstance(["protocols", "extended"]);
  // What waits in the core for a part counts against this limit.
  return loadInstance(limits?.maxFrameBytes ? ["extended"] : []);
}

/** Loads all that a protocol needs, and writes the history that its next request will hold. */
export async function warm(
  options: ConnectOptions,
  history: readonly Message[] = [],
): Promise<void> {
  const [protocols, instance] = await Promise.all([protocolsFor(options), loadCore(options)]);
  const write = protocols ? protocols.historyWriters[options.protocol] : writeUiMessages;
  if (!options.threads) write?.(history.filter((message) => !holdsFiles(message)));
  if (history.some(({ parts }) => parts.some(isToolPart))) await instance.load("extended");
}

function protocolsFor({ protocol }: ConnectOptions): Promise<Protocols> | undefined {
  return protocol === "ai-sdk" ? undefined : loadProtocols();
}

/** Carries out a turn of a protocol in which each is one request. */
export async function post(activeRun: ActiveRun, options: ConnectOptions): Promise<void> {
  const loading = loadCore(options);
  // A run that needs the core reports a failure to load it.
  loading.catch(() => {});
  // Our handler may tell of a file that a tool has yet to give.
  const isOurs = options.protocol === "millrace";
  const mayHaveFiles = isOurs || activeRun.display.read().messages.some(holdsFiles);
  const [protocols, files] = await Promise.all([
    protocolsFor(options),
    mayHaveFiles && activeRun.followFiles(),
  ]);
  if (files) files.judgesFailures = !isOurs;
  const loadExtended = async (): Promise<unknown> => (await loading).load("extended");
  if (activeRun.resumed) await loadExtended();
  // The part is fetched before it is needed, so that an approval or a retry does not wait for it.
  void activeRun.done.then((result) => mayBeResumed(result) && loadExtended()).catch(() => {});
  const body = await bodyOf(options, activeRun.request);
  const planner = protocols?.planners[options.protocol] ?? aiSdk;
  if (activeRun.result) return;
  const plan =
    pendingOf(activeRun.resumed).length > 0 ? undefined : planner(activeRun, options, body);
  await new PostedRun(activeRun, options, loading, plan).start();
}

function mayBeResumed({ status, messages }: Result): boolean {
  return status !== "complete" || !!messages.at(-1)?.parts.some(isToolPart);
}

export async function converse(
  options: ConnectOptions,
  host?: DriverHost,
): Promise<MastraConversation> {
  const [instance, protocols] = await Promise.all([loadCore(options), loadProtocols()]);
  return protocols.conversationFor(options, instance, host);
}
