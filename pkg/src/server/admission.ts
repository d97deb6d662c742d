// What every request passes before anything is done for it: the check of its version,
// `authorize`, the limits on its body, and a visitor's id.

import { checksum, VISITOR_KEY } from "../conversation/thread/protocol.js";
import {
  OUTDATED,
  OUTDATED_STATUS,
  PROTOCOL_VERSION,
  VERSION_TYPE,
  VISITOR_FIELD,
  VISITOR_TYPE,
} from "../shim/remote/handshake.js";
import { isObject } from "../shim/run/input.js";
import { type Port, portOf } from "../shim/run/port.js";
import type { Agent } from "../shim/run/types.js";
import { Visitors } from "./anonymous.js";
import { type Body, readBody } from "./body.js";
import type { Caller, PortFactory, Principal } from "./caller.js";
import { FactoryRefusal } from "./gate.js";
import { authorOf, checkMayWrite, type Identity } from "./identity.js";
import type { AgentFactory, Settings } from "./options.js";
import { Refusal } from "./refusal.js";
import { pageToolsIn, withPageTools } from "./routes/page-tools.js";
import { type Signer, signerFactory } from "./signer.js";

/** A request that may be served. */
export interface Admitted {
  caller: Caller;
  /** Without a visitor's id. Empty where the route reads none. */
  body: Body;
  /** The handler's, with the limits that hold for this caller. */
  settings: Settings;
  signer(): Promise<Signer>;
  /** Call it before anything that asks a model. It refuses a caller who may not have that turn. */
  countTurn(): Promise<void>;
}

export class Admission {
  readonly #signerFor: (userId: string) => Promise<Signer>;

  constructor(
    private readonly agent: Agent | AgentFactory,
    private readonly settings: Settings,
  ) {
    this.#signerFor = signerFactory(settings.secret);
  }

  /** A `Response` is the whole answer. What any answer must carry is added to `headers`. */
  async admit(request: Request, headers: Headers, hasBody: boolean): Promise<Admitted | Response> {
    if ((versionOf(request) ?? PROTOCOL_VERSION) !== PROTOCOL_VERSION) {
      throw new Refusal(OUTDATED_STATUS, "unsupported", OUTDATED);
    }
    const verdict = await this.settings.authorize(request);
    if (isResponse(verdict)) return verdict;
    if (verdict instanceof Visitors) return this.#admitVisitor(request, headers, hasBody, verdict);
    const identity = identityOf(verdict);
    const { settings } = this;
    const { body } = await readPosted(request, hasBody, settings);
    return {
      caller: this.#callerOf({ ...identity, request }),
      body,
      settings,
      signer: () => this.#signerFor(identity.userId),
      async countTurn() {
        checkMayWrite(identity);
      },
    };
  }

  async #admitVisitor(
    request: Request,
    headers: Headers,
    hasBody: boolean,
    visitors: Visitors,
  ): Promise<Admitted | Response> {
    const settings = visitors.narrow(this.settings);
    const { body, visitor } = await readPosted(request, hasBody, settings);
    const common = await this.#signerFor("");
    const { userId, signedId, cookie } = await visitors.identify(request, visitor, common);
    if (cookie) headers.append("set-cookie", cookie);
    // Our own page keeps the id itself, as a browser may refuse the cookie, and then asks again.
    if (versionOf(request) && visitor !== signedId) {
      headers.set("content-type", VISITOR_TYPE);
      return new Response(JSON.stringify({ [VISITOR_FIELD]: signedId }), { headers });
    }
    const maxOutputTokens =
      visitors.maxOutputTokens < Infinity ? visitors.maxOutputTokens : undefined;
    const caller = this.#callerOf({ userId, request, maxOutputTokens });
    return {
      caller: { ...caller, userKey: VISITOR_KEY + caller.userKey },
      body,
      settings,
      signer: async () => alsoTrusting(await this.#signerFor(userId), common),
      countTurn: () => visitors.countTurn(userId, settings.store),
    };
  }

  readonly portFor: PortFactory = async (principal, body, threadId) => {
    const { agent } = this;
    const { request, userId, author, context, maxOutputTokens } = principal;
    const isFollowUp = principal.isFollowUp || undefined;
    const made =
      typeof agent === "function"
        ? await agent(request, userId, { body, threadId, author, context, isFollowUp })
        : agent;
    if (isResponse(made)) throw new FactoryRefusal(made);
    return capped(withPageTools(portOf(made), pageToolsIn(body, this.settings)), maxOutputTokens);
  };

  #callerOf(principal: Principal): Caller {
    const { userId, author } = principal;
    return {
      ...principal,
      // Two people who act on one user's stored threads do not share what they have yet to send.
      userKey: keyOf(userId, (this.settings.store && author?.id) ?? userId),
      portFor: (body, threadId) => this.portFor(principal, body, threadId),
    };
  }
}

/**
 * It grants nothing, and only has to differ among the people who share a browser. It does not
 * depend on the secret, so what pages have stored outlives a change of that.
 */
function keyOf(userId: string, actorId: string): string {
  const text = JSON.stringify([userId, actorId]);
  const reversed = [...text].reverse().join("");
  return `${checksum(text).toString(36)}.${checksum(reversed).toString(36)}`;
}

/** Adapters for Node replace the global `Response`, so `instanceof` would miss some. */
function isResponse(value: unknown): value is Response {
  return typeof (value as Response | undefined)?.headers?.get === "function";
}

function identityOf(verdict: unknown): Identity {
  const given = (isObject(verdict) ? verdict : { userId: verdict }) as Partial<Identity>;
  const { userId, author, readOnly, context } = given;
  if (!userId || typeof userId !== "string") {
    throw new Refusal(401, "unauthorized", "The request is not authorised.");
  }
  return { userId, author: authorOf(author, "authorize().author"), readOnly: !!readOnly, context };
}

/** Only our own page names one. Another client is served if it can be understood. */
function versionOf({ headers }: Request): number | undefined {
  const version = headers.get("accept")?.split(VERSION_TYPE)[1];
  return version === undefined ? undefined : parseInt(version, 10);
}

async function readPosted(
  request: Request,
  hasBody: boolean,
  settings: Settings,
): Promise<{ body: Body; visitor?: unknown }> {
  if (!hasBody) return { body: {} };
  const { [VISITOR_FIELD]: visitor, ...body } = await readBody(request, settings);
  return { body, visitor };
}

/** The same agent, with the visitors' limit on each reply, its sub-agents' included. */
function capped(port: Port, maxOutputTokens: number | undefined): Port {
  if (maxOutputTokens === undefined) return port;
  return {
    ...port,
    drive(activeRun) {
      activeRun.request.maxOutputTokens = maxOutputTokens;
      return port.drive(activeRun);
    },
    title: async (messages, options) => port.title?.(messages, { ...options, maxOutputTokens }),
  };
}

/** A history that was signed for no user, as `signHistory` can, is good for every visitor. */
function alsoTrusting(own: Signer, common: Signer): Signer {
  return {
    ...own,
    async verify(claim, signature) {
      const verdict = await own.verify(claim, signature);
      return verdict === "invalid" ? common.verify(claim, signature) : verdict;
    },
  };
}
