import { messageOf, MillraceError } from "../error.js";

/** Imports a chunk once. A download that fails is tried again at the next call. */
/* @__NO_SIDE_EFFECTS__ */
export function importLazily<Module>(load: () => Promise<Module>): () => Promise<Module> {
  let loading: Promise<Module> | undefined;
  return () =>
    (loading ??= load().catch((error: unknown) => {
      loading = undefined;
      const message = `Part of Millrace could not be downloaded: ${messageOf(error)}`;
      throw new MillraceError({ code: "wasm", message, retryable: true });
    }));
}
