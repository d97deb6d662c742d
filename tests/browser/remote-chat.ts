import type { ChatState } from "millrace";
import { afterAll, beforeAll, expect } from "vitest";
import { transcriptOf } from "../remote/support.js";
import { bundleSite, useBrowser } from "../support/browser.js";
import { type Server, serve } from "../support/server.js";

/** Gives the calling file a function that opens a chat on a backend, in Chromium. */
export function useRemoteChat() {
  const open = useBrowser();
  let site: Server;
  beforeAll(async () => {
    site = await serve(await bundleSite(new URL("remote-page.ts", import.meta.url)));
  });
  afterAll(() => site?.close());

  return async (options: object) => {
    const page = await open(site.url);
    const agent = `connect({ ...${JSON.stringify(options)}, fetch: network.fetch })`;
    await page.evaluate(`(window.chat = createChat({ agent: ${agent} })).settled()`);
    const state = () => page.evaluate<ChatState>("chat.getState()");
    const transcript = async () => {
      const current = await state();
      return transcriptOf({ getState: () => current });
    };
    return {
      state,
      transcript,
      run: (script: string) => page.evaluate(script),
      reload: () => page.reload(),
      /** Calls one of the chat's actions, and waits for it. */
      act: (name: string, ...values: unknown[]) =>
        page.evaluate(`chat.${name}(...${JSON.stringify(values)})`),
      shows: (...lines: string[]) => expect.poll(transcript, { timeout: 30_000 }).toEqual(lines),
      reaches: (fields: object) => expect.poll(state, { timeout: 30_000 }).toMatchObject(fields),
    };
  };
}
