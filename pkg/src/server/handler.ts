import { portOf } from "../shim/run/port.js";
import type { Agent } from "../shim/run/types.js";
import { checked, permittedChoices, readBody } from "./body.js";
import type { Caller } from "./caller.js";
import { answerStateless } from "./extras.js";
import { answerCheckFile, checkFileType } from "./files.js";
import { Masker } from "./mask.js";
import { type AgentFactory, type HandlerOptions, settingsOf } from "./options.js";
import { Refusal } from "./refusal.js";
import { signerFactory } from "./signer.js";
import { runStateless } from "./stateless.js";
import { ThreadService } from "./threads/service.js";

const NO_STORE = 'This handler has no `store`, so it cannot serve a page with `threads: "server"`.';
const NO_HISTORY =
  'This server keeps the conversation, and takes no history from a page. Reload the page; it must connect with `threads: "server"`.';

export interface Handler {
  (request: Request): Promise<Response>;
  /**
   * Call it before the process exits. It lets running tools finish, for at most `leaseMs`, and then
   * leaves each stored run for another process to go on with at once.
   */
  close(): Promise<void>;
}

/**
 * Runs an agent for `connect({protocol: "millrace"})`, next to secret keys and server-side tools.
 * Without a `store` it keeps no state between requests.
 *
 * @example
 * export const POST = createHandler(agent, { secret, authorize });
 */
export function createHandler(agent: Agent | AgentFactory, options: HandlerOptions): Handler {
  if (typeof agent !== "function") portOf(agent);
  const signerFor = signerFactory(options?.secret);
  const settings = settingsOf(options);
  const threads = settings.store && new ThreadService(settings.store, settings);

  async function respond(request: Request): Promise<Response> {
    if (request.method !== "POST") {
      throw new Refusal(405, "bad_request", "The method must be POST.", { allow: "POST" });
    }
    const userId = settings.authorize ? await settings.authorize(request) : "";
    if (isResponse(userId)) return userId;
    if (typeof userId !== "string" || (settings.authorize && !userId)) {
      throw new Refusal(401, "unauthorized", "The request is not authorised.");
    }
    const caller: Caller = {
      request,
      userId,
      portFor: async (body, threadId) =>
        portOf(
          typeof agent === "function" ? await agent(request, userId, { body, threadId }) : agent,
        ),
    };
    const body = await readBody(request, settings);
    const { millrace: command, ...rest } = body as { millrace?: { op?: unknown; mode?: string } };
    if (command?.op === "checkFile") {
      const type = checked(() => checkFileType(command));
      const choices = checked(() => permittedChoices(command, settings));
      return answerCheckFile(type, await caller.portFor(rest, undefined), choices);
    }
    const servesHistory = !threads || settings.allow.includes("history");
    if (body.millrace !== undefined && body.messages === undefined) {
      const answer = servesHistory && (await answerStateless(body, caller, settings));
      if (answer) return answer;
      if (threads) return threads.respond(body, caller);
      throw new Refusal(400, "unsupported", NO_STORE);
    }
    if (!servesHistory) {
      throw new Refusal(400, "unsupported", NO_HISTORY);
    }
    return runStateless(body, caller, await signerFor(userId), settings);
  }

  async function handle(request: Request): Promise<Response> {
    try {
      return await respond(request);
    } catch (error) {
      if (error instanceof Refusal) return error.response;
      return new Refusal(500, "server_error", new Masker(settings.onError).thrown(error)).response;
    }
  }

  return Object.assign(handle, { close: async () => threads?.close() });
}

/** Adapters for Node replace the global `Response`, so `instanceof` would miss some. */
function isResponse(value: unknown): value is Response {
  return typeof (value as Response | undefined)?.headers?.get === "function";
}
