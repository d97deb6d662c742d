import { check } from "../shim/error.js";
import type { AnyMessage, Message } from "../shim/message.js";
import { PROTOCOL_VERSION, VERSION_HEADER } from "../shim/remote/handshake.js";
import { portOf } from "../shim/run/port.js";
import type { Agent } from "../shim/run/types.js";
import { Admission, type Admitted } from "./admission.js";
import { type Body, checked, permittedChoices } from "./body.js";
import { answerStateless } from "./extras.js";
import { answerCheckFile, checkFileType } from "./files.js";
import { refusalIn } from "./gate.js";
import { Masker } from "./mask.js";
import {
  type AgentFactory,
  type ErrorContext,
  errorListener,
  type HandlerOptions,
  settingsOf,
} from "./options.js";
import { Refusal } from "./refusal.js";
import { serveAgUi } from "./routes/ag-ui.js";
import { serveAiSdk } from "./routes/ai-sdk.js";
import { hasBody, isForTasks } from "./routes/paths.js";
import { runStateless } from "./stateless.js";
import type { PendingFilter, WaitingCall } from "./threads/pending.js";
import type { ServerThread } from "./threads/server-thread.js";
import { ThreadService } from "./threads/service.js";

const NO_STORE = 'This handler has no `store`, so it cannot serve a page with `threads: "server"`.';
const NO_HISTORY =
  'This server keeps the conversation, and takes no history from a page. Reload the page; it must connect with `threads: "server"`.';
/** The commands on a stored thread that lead to a run. */
const TURNS: unknown[] = ["send", "resume", "queue"];
const OWN_HEADERS = {
  [VERSION_HEADER]: `${PROTOCOL_VERSION}`,
  // It counts only where the app's server allows the page's origin.
  "access-control-expose-headers": `${VERSION_HEADER}, retry-after`,
};

export interface Handler {
  (request: Request): Promise<Response>;
  /**
   * The route for the AI SDK's `useChat`. Give it `POST {api}`, and with a `store` also
   * `GET {api}/{id}/stream`, `GET {api}/{id}/messages` and `POST {api}/{id}/stop`.
   */
  aiSdk(request: Request): Promise<Response>;
  /** The route for AG-UI's `HttpAgent`. With a `store` it also takes `POST {url}/{threadId}/stop`. */
  agUi(request: Request): Promise<Response>;
  /**
   * Call it before the process exits. It lets running tools finish, for at most `leaseMs`, and then
   * leaves each stored run for another process to go on with at once.
   */
  close(): Promise<void>;
  /** A stored thread, for server code to act on. */
  thread(userId: string, threadId: string): ServerThread;
  /**
   * Takes over lapsed runs, sends what is queued or due, and applies `retainMs`. A handler does this
   * by itself where timers run. It resolves once the runs have begun, and gives them to `waitUntil`.
   */
  sweep(): Promise<void>;
  /** Every user's calls that wait for an answer, oldest first. */
  pending<M extends AnyMessage = Message>(filter?: PendingFilter): Promise<WaitingCall<M>[]>;
}

/**
 * Runs an agent for `connect({protocol: "millrace"})`, next to secret keys and server-side tools.
 * Without a `store` it keeps no conversation between requests.
 *
 * @example
 * export const POST = createHandler(agent, { secret, authorize });
 */
export function createHandler(agent: Agent | AgentFactory, options: HandlerOptions): Handler {
  if (typeof agent !== "function") portOf(agent);
  const settings = settingsOf(options);
  const admission = new Admission(agent, settings);
  const threads = settings.store && new ThreadService(settings.store, settings, admission.portFor);

  function stored(): ThreadService {
    check(threads, "store", "given to createHandler, for it to act on threads");
    return threads;
  }

  async function serve(admitted: Admitted): Promise<Response> {
    const { body, caller, settings } = admitted;
    const { millrace: command, ...rest } = body as { millrace?: { op?: unknown; mode?: string } };
    if (command?.op === "user") return Response.json({ user: caller.userKey });
    if (command?.op === "checkFile") {
      const type = checked(() => checkFileType(command));
      const choices = checked(() => permittedChoices(command, settings));
      return answerCheckFile(type, await caller.portFor(rest, undefined), choices);
    }
    const servesHistory = !threads || settings.allow.includes("history");
    if (body.millrace !== undefined && body.messages === undefined) {
      const asksModel = command?.op === "title" ? settings.titles : TURNS.includes(command?.op);
      if (asksModel) await admitted.countTurn();
      const answer = servesHistory && (await answerStateless(body, caller, settings));
      if (answer) return answer;
      if (threads) return threads.respond(body, caller);
      throw new Refusal(400, "unsupported", NO_STORE);
    }
    if (!servesHistory) {
      throw new Refusal(400, "unsupported", NO_HISTORY);
    }
    await admitted.countTurn();
    return runStateless(body, caller, await admitted.signer(), settings);
  }

  /** A route that serves only what `authorize` has passed, and masks whatever is thrown. */
  function route(
    methods: string[],
    serve: (admitted: Admitted) => Promise<Response>,
    readsBody: (request: Request) => boolean = () => true,
  ): (request: Request) => Promise<Response> {
    return async (request) => {
      const headers = new Headers(OWN_HEADERS);
      const where: ErrorContext = {};
      let response: Response;
      try {
        if (!methods.includes(request.method)) {
          const message = `The method must be ${methods.join(" or ")}.`;
          throw new Refusal(405, "bad_request", message, { allow: methods.join(", ") });
        }
        const admitted = await admission.admit(request, headers, readsBody(request));
        if (!("caller" in admitted)) return admitted;
        where.userId = admitted.caller.userId;
        where.threadId = threadIdIn(admitted.body);
        response = await serve(admitted);
      } catch (error) {
        const masked = (): string => new Masker(errorListener(settings, where)).thrown(error);
        response = (refusalIn(error) ?? new Refusal(500, "server_error", masked())).response;
      }
      return withHeaders(response, headers);
    };
  }

  return Object.assign(route(["POST"], serve), {
    aiSdk: route(["GET", "POST"], (admitted) => serveAiSdk(admitted, threads), hasBody),
    agUi: (request: Request) => {
      const methods = isForTasks(request) ? ["GET", "POST"] : ["POST"];
      return route(methods, (admitted) => serveAgUi(admitted, threads), hasBody)(request);
    },
    close: async () => threads?.close(),
    thread: (userId: string, threadId: string) => stored().thread(userId, threadId),
    sweep: async () => stored().sweep(),
    pending: async <M extends AnyMessage>(filter?: PendingFilter) =>
      (await stored().pending(filter)) as WaitingCall<M>[],
  });
}

function threadIdIn(body: Body): string | undefined {
  const { threadId } = (body.millrace ?? body) as { threadId?: unknown };
  return typeof threadId === "string" ? threadId : undefined;
}

/** A copy, since the headers of a `Response` from the app's code may be immutable. */
function withHeaders(response: Response, added: Headers): Response {
  const headers = new Headers(response.headers);
  added.forEach((value, name) => headers.append(name, value));
  return new Response(response.body, { status: response.status, headers });
}
