import { fatal, messageOf, MillraceError } from "../error.js";
import type { Connection, Dynamic } from "../run/options.js";

/** Headers whose values are no secret, and may well appear in a server's message. */
const PUBLIC_HEADER = /^(accept|content-type|anthropic-(version|beta)|x-title|http-referer)$/;
const SECRET_PARAMETER = /key|token|secret|sig|auth/i;

export interface Credentials {
  headers: Record<string, string>;
  /** The `token`, if it is what `authorization` holds. */
  token?: string;
  /** What must not reach an event or an error, even if the server echoes it. */
  secrets: string[];
}

/** Runs the app's code, naming it if it throws. */
export async function callNamed<Value>(
  name: string,
  callback: () => Value | PromiseLike<Value>,
): Promise<Value> {
  try {
    return await callback();
  } catch (error) {
    if (error instanceof MillraceError && error.code === "invalid_options") throw error;
    throw fatal("callback", `\`${name}\` threw: ${messageOf(error)}`);
  }
}

export function resolve<Value>(name: string, option: Dynamic<Value>): Value | Promise<Value> {
  return typeof option === "function" ? callNamed(name, option as () => Value) : option;
}

export async function gatherCredentials(
  connection: Connection,
  url: string,
  refresh: boolean,
  extraHeaders?: HeadersInit,
): Promise<Credentials> {
  const { token } = connection;
  const bearer = await resolve(
    "token",
    typeof token === "function" ? () => token({ refresh }) : token,
  );
  return credentialsOf(url, bearer, [await resolve("headers", connection.headers), extraHeaders]);
}

/** What `gatherCredentials` would give, unless the app has to be asked for some of it. */
export function fixedCredentials(
  { token, headers }: Connection,
  url: string,
  extraHeaders?: HeadersInit,
): Credentials | undefined {
  if (!isFixed(token) || !isFixed(headers)) return undefined;
  return credentialsOf(url, token, [headers, extraHeaders]);
}

/** Whether an option is its own value, which takes no waiting. */
export function isFixed<Value>(option: Value): option is Exclude<Value, CallableFunction> {
  return typeof option !== "function" && !(option instanceof Promise);
}

function credentialsOf(
  url: string,
  bearer: string | null | undefined,
  sources: Exclude<Connection["headers"], CallableFunction>[],
): Credentials {
  const headers = new Headers();
  const set = (name: string, value: string): void => {
    try {
      headers.set(name, value);
    } catch {
      // The platform's own message would quote the value.
      throw fatal("invalid_options", `The header "${name}" has a character that HTTP forbids.`);
    }
  };
  if (bearer) set("authorization", `Bearer ${bearer}`);
  for (const given of sources) {
    const pairs = given && Symbol.iterator in given ? given : Object.entries(given ?? {});
    for (const [name, value] of pairs as Iterable<[string, string | undefined]>) {
      if (value !== undefined && value !== null) set(name, value);
    }
  }

  const values = [...headers].filter(([name]) => !PUBLIC_HEADER.test(name)).map((pair) => pair[1]);
  for (const [name, value] of new URLSearchParams(url.split("?")[1])) {
    if (SECRET_PARAMETER.test(name)) values.push(value);
  }
  // A server may quote only the part that matters, as of `ApiKey …` or `sid=…; theme=dark`.
  const piecesOf = (value: string): string[] => [
    value.replace(/^(Bearer|Basic|Token) +/i, ""),
    ...value.split(/[\s;,=]+/).filter((piece) => piece.length >= 8),
  ];
  const secrets = values.flatMap(piecesOf).flatMap((bare) => {
    const escaped = JSON.stringify(bare).slice(1, -1);
    return [
      bare,
      escaped,
      escaped.replaceAll("/", "\\/"),
      encodeURIComponent(bare),
      bare.replaceAll("&", "&amp;"),
    ];
  });
  const isTokenSent = bearer && headers.get("authorization") === `Bearer ${bearer}`.trimEnd();
  return {
    headers: Object.fromEntries(headers),
    token: isTokenSent ? bearer.trim() : undefined,
    secrets: [...new Set(secrets)],
  };
}

/** The headers to send, where the host wants the token in `tokenHeader` rather than as a bearer. */
export function headersOf(
  { headers, token }: Credentials,
  tokenHeader: string | undefined,
): Record<string, string> {
  if (!tokenHeader || !token || tokenHeader in headers) return headers;
  const moved = { ...headers, [tokenHeader]: token };
  delete moved.authorization;
  return moved;
}
