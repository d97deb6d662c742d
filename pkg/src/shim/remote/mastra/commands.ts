// Requests to Mastra's routes, whose refusals are read whole and become errors.

import type { Failure } from "../../../../generated/types.js";
import { fatal, MillraceError } from "../../error.js";
import type { Receiver } from "../../http/exchange.js";
import { gatherRefusal, isPage } from "../../http/refusal.js";
import { isObject } from "../../run/input.js";
import type { RemoteCore } from "../core.js";
import type { ConnectOptions } from "../options.js";
import { BackendRequest, type RequestPlan } from "../request.js";

const MAX_REPLY_LENGTH = 64 * 2 ** 20;

/** How the server says that it did not take a command. */
export interface Acknowledgement {
  ok?: boolean;
  reason?: string;
}

export class Commands {
  readonly #cancels = new Set<() => void>();

  constructor(
    private readonly options: ConnectOptions,
    private readonly core: RemoteCore,
  ) {}

  /** Resolves to the JSON reply. `tolerated` are the reasons for a refusal that is no error. */
  async send<Body = object>(request: RequestPlan, tolerated: string[] = []): Promise<Body> {
    const reply = (await this.#exchange(request)) as Acknowledgement;
    if (reply.ok !== false || tolerated.includes(reply.reason ?? "")) return reply as Body;
    const message = `The server did not take the command: ${reply.reason}`;
    throw new MillraceError(this.core.clean(fatal("bad_request", message)));
  }

  /** Resolves at the headers of a stream. */
  open(request: RequestPlan, receiver: Receiver): Promise<BackendRequest> {
    return this.#exchange({ ...request, isStream: true }, receiver) as Promise<BackendRequest>;
  }

  close(): void {
    for (const cancel of [...this.#cancels]) cancel();
  }

  #exchange(request: RequestPlan, stream?: Receiver): Promise<object> {
    const { options, core } = this;
    return new Promise((resolve, reject) => {
      const decoder = new TextDecoder();
      let status = 0;
      let body = "";
      let isStreaming = false;
      const close = (): void => {
        sent.close();
        this.#cancels.delete(cancel);
      };
      const fail = (failure: Failure): void => {
        close();
        reject(new MillraceError(failure));
      };
      const cancel = (): void => fail(fatal("network", "The connection was closed."));
      const receiver = gatherRefusal({
        accepts: (response) => {
          status = response.status;
          if (!response.ok) return false;
          if (!stream) return true;
          if (isPage(response)) return false;
          isStreaming = this.#cancels.delete(cancel);
          stream.head(response);
          resolve(sent);
          return true;
        },
        refused: (_, text) => fail(core.explain(status, text)),
        bytes(bytes) {
          if (isStreaming) return stream?.bytes(bytes);
          body += decoder.decode(bytes, { stream: true });
          if (body.length > MAX_REPLY_LENGTH) fail(fatal("limit", "The reply is over 64 MiB."));
        },
        end(failure) {
          close();
          if (isStreaming) return stream?.end(failure);
          const reply = !failure && parse(body || "{}");
          if (reply && !("error" in reply)) resolve(reply);
          else fail(failure ? core.clean(failure) : core.explain(status, body));
        },
      });
      const sent = new BackendRequest(options, core, request, receiver);
      sent.send();
      this.#cancels.add(cancel);
    });
  }
}

function parse(text: string): object | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** The objects in what should be a list. */
export function listOf<Item>(list: Item[] | undefined): Item[] {
  return Array.isArray(list) ? list.filter(isObject) : [];
}

/** Passes over a route that the server lacks, or keeps from this user. */
export function orNothing(error: unknown): Partial<Record<string, never>> {
  const isLacking = /^(not_found|forbidden|invalid_response)$/.test((error as Failure).code);
  if (isLacking) return {};
  throw error;
}
