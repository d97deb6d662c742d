const PATIENCE_MS = 5000;

/** What a provider's manual shows is often the whole endpoint, whose end the agent adds itself. */
const ENDPOINT = /\/(chat\/completions|responses|messages)?\/*$/;

/** The base URL that was meant, once a server has answered there. Otherwise it throws the reason. */
export async function checkAddress(typed: string): Promise<string> {
  if (!/^https?:\/\//i.test(typed) || !URL.canParse(typed))
    throw new Error("Give an address that begins with http:// or https://.");
  const url = new URL(typed);
  if (url.username || url.password || /[?&][^=]*(key|token|secret|sig|auth)/i.test(url.search))
    throw new Error("The address is stored, so put the credential in the token's field.");
  const base = url.origin + url.pathname.replace(ENDPOINT, "");
  // Any answer will do: not every gateway lists its models, or lets a page read that it does not.
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const ask = (mode: RequestMode): Promise<Response> => fetch(`${base}/models`, { mode, signal });
  try {
    await ask("cors").catch(() => ask("no-cors"));
  } catch (cause) {
    throw new Error(
      `Nothing answers at ${url.origin}. Check the address, and that the server is running.`,
      { cause },
    );
  }
  return base + url.search;
}
