// Requests that are answered with JSON.

import type { Failure } from "../../../generated/types.js";
import { fatal, MillraceError } from "../../error.js";
import { isObject } from "../../run/input.js";
import { Call, type Request } from "../call.js";
import type { Core } from "../core.js";
import type { ConnectOptions } from "../options.js";

const MAX_REPLY_LENGTH = 64 * 2 ** 20;
const MAX_ERROR_LENGTH = 64 * 2 ** 10;

export class Commands {
  readonly #cancels = new Set<() => void>();

  constructor(
    private readonly options: ConnectOptions,
    private readonly core: Core,
  ) {}

  async send<Reply = object>(request: Request): Promise<Reply> {
    const { status, body } = await this.#exchange(request);
    const reply = status < 300 ? parse(body || "{}") : undefined;
    if (!reply || "error" in reply) throw new MillraceError(this.core.explain({ status, body }));
    const { ok, reason } = reply as { ok?: boolean; reason?: string };
    if (ok !== false) return reply as Reply;
    const failure = fatal("bad_request", `The server did not take the command: ${reason}`);
    throw this.#clean(failure);
  }

  close(): void {
    for (const cancel of [...this.#cancels]) cancel();
  }

  #exchange(request: Request): Promise<{ status: number; body: string }> {
    return new Promise((resolve, reject) => {
      const decoder = new TextDecoder();
      const response = { status: 0, body: "" };
      const end = (failure?: Failure): void => {
        call.close();
        this.#cancels.delete(cancel);
        if (failure) reject(this.#clean(failure));
        else resolve(response);
      };
      const cancel = (): void => end(fatal("network", "The connection was closed."));
      const call = new Call(this.options, this.core, request, {
        head: ({ status }) => void (response.status = status),
        bytes(bytes) {
          response.body += decoder.decode(bytes, { stream: true });
          if (response.status >= 300 && response.body.length > MAX_ERROR_LENGTH) end();
          else if (response.body.length > MAX_REPLY_LENGTH)
            end(fatal("limit", "The reply is over 64 MiB."));
        },
        end,
      });
      this.#cancels.add(cancel);
    });
  }

  #clean({ code, message, retryable }: Failure): MillraceError {
    return new MillraceError(this.core.explain({ failure: { code, message, retryable } }));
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
