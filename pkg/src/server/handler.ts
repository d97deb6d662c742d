import type { Awaitable } from "../agent/options.js";
import { checkChoice } from "../agent/validate.js";
import { check } from "../error.js";
import { startTurn } from "../run/agent.js";
import { withoutPending } from "../run/pending.js";
import { portOf } from "../run/port.js";
import type { Agent } from "../run/types.js";
import { readPost, Refusal } from "./body.js";
import { distrust } from "./history.js";
import { Masker } from "./mask.js";
import { type HandlerOptions, PERMISSIONS } from "./options.js";
import { EventSealer } from "./seal.js";
import { signerFactory } from "./signer.js";
import { EventStream } from "./stream.js";

const MAX_BODY_BYTES = 10 * 2 ** 20;

/**
 * Runs an agent for `connect({protocol: "millrace"})`, next to secret keys and server-side tools.
 * It keeps no state between requests.
 */
export function createHandler(
  agent: Agent | ((request: Request, userId: string) => Awaitable<Agent>),
  options: HandlerOptions,
): (request: Request) => Promise<Response> {
  if (typeof agent !== "function") portOf(agent);
  const signerFor = signerFactory(options?.secret);
  const { authorize, allow = [], maxBodyBytes = MAX_BODY_BYTES } = options;
  check(Array.isArray(allow), "allow", "an array of names");
  for (const name of allow) checkChoice(name, "allow", PERMISSIONS);
  check(maxBodyBytes > 0, "maxBodyBytes", "above 0");

  async function respond(request: Request, masker: Masker): Promise<Response> {
    if (request.method !== "POST")
      throw new Refusal(405, "bad_request", "The method must be POST.");
    const userId = authorize ? await authorize(request) : "";
    if (typeof userId !== "string" || (authorize && !userId)) {
      throw new Refusal(401, "unauthorized", "The request is not authorised.");
    }
    const post = await readPost(request, maxBodyBytes);
    const port = portOf(typeof agent === "function" ? await agent(request, userId) : agent);
    const signer = await signerFor(userId);
    const history = await distrust(post.messages, signer, allow);
    const messages = post.trigger === "resume" ? history : withoutPending(history);

    const sealer = new EventSealer(messages, signer, masker);
    const stream = new EventStream(() => turn.abort());
    const turn = startTurn(
      port,
      messages,
      {
        trigger: post.trigger,
        surface: "handler",
        signal: request.signal,
        canReset: post.canReset === true,
        streamModelCalls: post.surface === "send" ? post.streamModelCalls : undefined,
        includeRaw: allow.includes("includeRaw") && post.includeRaw === true,
        model: allow.includes("model") ? post.model : undefined,
        mode: allow.includes("mode") ? post.mode : undefined,
        backPressure: stream.backPressure,
      },
      (event) => stream.write(sealer.seal(event), event.type === "run.done"),
    );
    if (!turn.resumed && post.messageId) turn.messageId = post.messageId;
    return stream.response;
  }

  return async (request) => {
    const masker = new Masker(options.onError);
    try {
      return await respond(request, masker);
    } catch (error) {
      if (error instanceof Refusal) return error.response;
      return new Refusal(500, "server_error", masker.thrown(error)).response;
    }
  };
}
