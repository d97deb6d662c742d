import { check, messageOf } from "../shim/error.js";
import type { PageModel } from "../shim/run/models.js";
import { type Engine, generate, isEngine } from "./engine.js";
import { EngineLoader, type LoadEngine } from "./loader.js";

export type { PageModel } from "../shim/run/models.js";
export type { Engine } from "./engine.js";
export type { LoadEngine } from "./loader.js";

/**
 * Makes a model of an engine that runs in the page, such as wllama's or WebLLM's. Given a function,
 * it loads the engine at the first request, and shows the progress in `state.modelLoading`.
 *
 * @example
 * declare const loadEngine: LoadEngine;
 * const agent = createAgent({ model: pageModel(loadEngine, { modelId: "qwen3-0.6b" }) });
 */
export function pageModel(
  engine: Engine | PromiseLike<Engine> | LoadEngine,
  { modelId = "page-model" }: { modelId?: string } = {},
): PageModel {
  const isValid = typeof engine === "function" || isEngine(engine) || "then" in Object(engine);
  check(isValid, "engine", "wllama's or WebLLM's engine, or a function that loads one");
  const loader = new EngineLoader(typeof engine === "function" ? engine : async () => engine);
  const encoder = new TextEncoder();

  return {
    modelId,
    provider: "page",
    respond(body, signal, onLoading) {
      // Chunks are not held back for a slow reader, since an engine does not wait for one either.
      const stream = new ReadableStream<Uint8Array>({
        async start(controller) {
          const send = (data: string): void => {
            if (!signal.aborted) controller.enqueue(encoder.encode(`data: ${data}\n\n`));
          };
          let context = "The model could not be loaded: ";
          try {
            const loaded = isEngine(engine) ? engine : await loader.get(signal, onLoading);
            context = "";
            await generate(loaded, JSON.parse(body), signal, (chunk) =>
              send(JSON.stringify(chunk)),
            );
            send("[DONE]");
          } catch (error) {
            send(JSON.stringify({ error: { message: context + messageOf(error) } }));
          }
          if (!signal.aborted) controller.close();
        },
      });
      return new Response(stream);
    },
  };
}
