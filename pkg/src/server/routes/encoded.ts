// A response of our own route, written in another protocol as it is read.

import type { EncoderSetup } from "../../shim/local/encoder.js";
import type { Message } from "../../shim/message.js";
import { importLazily } from "../../shim/wasm/lazy.js";
import { SSE_HEADERS } from "../stream.js";

const loadEncoder = /* @__PURE__ */ importLazily(
  () => import("../../shim/local/encoder.js"),
  "createEncoder",
);

/** The reply as it is stored, or why there is none. */
export interface Conclusion {
  message?: Message;
  error?: { code: string; message: string };
}

/**
 * `start` is called once the encoder is there, so that no run begins whose reply cannot be sent.
 * If its response has no end of the run, `conclude` gives one. If that throws, the connection is
 * cut, which a client cannot mistake for a whole reply.
 */
export async function encoded(
  setup: EncoderSetup,
  start: () => Promise<Response | undefined>,
  conclude: () => Promise<Conclusion>,
): Promise<Response> {
  const encoder = await (await loadEncoder()).createEncoder(setup);
  let reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  let isOver = false;
  function release(): void {
    if (isOver) return;
    isOver = true;
    reader?.cancel().catch(() => {});
    encoder.free();
  }
  try {
    reader = (await start())?.body?.getReader();
  } catch (error) {
    release();
    throw error;
  }

  async function pull(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    try {
      let bytes: Uint8Array;
      do {
        const read = await reader?.read();
        const conclusion = read?.value || isOver ? undefined : await conclude();
        if (isOver) return;
        bytes = read?.value
          ? encoder.encode(read.value)
          : encoder.conclude(JSON.stringify(conclusion));
      } while (bytes.length === 0);
      controller.enqueue(bytes);
      if (!encoder.isDone()) return;
      controller.close();
    } catch (error) {
      controller.error(error);
    }
    release();
  }

  const headers = new Headers(SSE_HEADERS);
  if (setup.protocol === "ai-sdk") headers.set("x-vercel-ai-ui-message-stream", "v1");
  return new Response(new ReadableStream({ pull, cancel: release }), { headers });
}
