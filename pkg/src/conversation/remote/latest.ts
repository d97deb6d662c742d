import { PORT, type Port } from "../../shim/run/port.js";
import type { ConnectOptions } from "../../shim/remote/options.js";

/** Credentials follow only while these are the same, so they never reach another server or user. */
const IDENTITY = ["protocol", "url", "resourceId"] as const;
const FOLLOWED = ["body", "headers", "token", "credentials", "fetch"] as const;

/** `first`, with the request settings of the latest agent that is for the same backend. */
export function followSettings(
  first: ConnectOptions,
  latestOptions: () => { agent?: unknown },
): ConnectOptions {
  let current = first;
  function latest(): ConnectOptions {
    const port = (latestOptions().agent as { [PORT]?: Port } | undefined)?.[PORT];
    const given = port?.settings as ConnectOptions | undefined;
    if (given && IDENTITY.every((name) => given[name] === first[name])) current = given;
    return current;
  }
  const followed = FOLLOWED.map((name) => [name, { enumerable: true, get: () => latest()[name] }]);
  return Object.defineProperties({ ...first }, Object.fromEntries(followed));
}
