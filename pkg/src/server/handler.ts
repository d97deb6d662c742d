import { portOf } from "../run/port.js";
import type { Agent } from "../run/types.js";
import { readBody } from "./body.js";
import type { Caller } from "./caller.js";
import { Masker } from "./mask.js";
import { type AgentFactory, type HandlerOptions, settingsOf } from "./options.js";
import { Refusal } from "./refusal.js";
import { signerFactory } from "./signer.js";
import { runStateless } from "./stateless.js";

/**
 * Runs an agent for `connect({protocol: "millrace"})`, next to secret keys and server-side tools.
 * It keeps no state between requests.
 *
 * @example
 * export const POST = createHandler(agent, { secret, authorize: userOf });
 */
export function createHandler(
  agent: Agent | AgentFactory,
  options: HandlerOptions,
): (request: Request) => Promise<Response> {
  if (typeof agent !== "function") portOf(agent);
  const signerFor = signerFactory(options?.secret);
  const settings = settingsOf(options);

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
    return runStateless(body, caller, await signerFor(userId), settings);
  }

  return async (request) => {
    try {
      return await respond(request);
    } catch (error) {
      if (error instanceof Refusal) return error.response;
      return new Refusal(500, "server_error", new Masker(settings.onError).thrown(error)).response;
    }
  };
}

/** Adapters for Node replace the global `Response`, so `instanceof` would miss some. */
function isResponse(value: unknown): value is Response {
  return typeof (value as Response | undefined)?.headers?.get === "function";
}
