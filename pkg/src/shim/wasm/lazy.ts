import { messageOf, MillraceError } from "../error.js";

/**
 * Imports a chunk once. A download that fails is tried again at the next call.
 * @param exported any of the chunk's exports, to know it by
 */
/* @__NO_SIDE_EFFECTS__ */
export function importLazily<Module extends object>(
  load: () => Promise<Module>,
  exported: keyof Module,
): () => Promise<Module> {
  let loading: Promise<Module> | undefined;
  let failures = 0;

  /** Some browsers remember a failed import until the page reloads, but they do name its URL. */
  async function loadUnderNewUrl(error: unknown): Promise<Module> {
    const url = /imported module: (https?:\S+)$/.exec(messageOf(error))?.[1];
    if (!url || failures === 0) throw error;
    const fresh = `${url}${url.includes("?") ? "&" : "?"}retry=${failures}`;
    const module = await import(/* @vite-ignore */ /* webpackIgnore: true */ fresh);
    // The URL may have been that of something which the chunk imports.
    if (exported in module) return module;
    throw error;
  }

  return () =>
    (loading ??= load()
      .catch(loadUnderNewUrl)
      .catch((error: unknown) => {
        loading = undefined;
        failures++;
        const message = `Part of Millrace could not be downloaded: ${messageOf(error)}`;
        throw new MillraceError({ code: "network", message, retryable: true });
      }));
}
