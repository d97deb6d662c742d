// Asks either kind of engine for a reply, and stops it.

/** Each takes a request for Chat Completions, and gives an async iterable of its chunks. */
export type Engine = Wllama | WebLlm;

interface Wllama {
  createChatCompletion(request: never): unknown;
}

interface WebLlm {
  chat: { completions: { create(request: never): unknown } };
  interruptGenerate?(): unknown;
}

type Listener = (chunk: unknown) => void;

/**
 * A stopped engine is read to its end, which is where WebLLM frees its lock. One that is still
 * writing after this many chunks has not heard, and its iterator is closed instead.
 */
const MOST_CHUNKS_AFTER_STOP = 4;

/** WebLLM's interrupt stops whichever request is running, so each waits for the one before it. */
const lastRequests = new WeakMap<WebLlm, Promise<unknown>>();

export function isEngine(value: unknown): value is Engine {
  const { createChatCompletion, chat } = Object(value) as Partial<Wllama & WebLlm>;
  return typeof (createChatCompletion ?? chat?.completions?.create) === "function";
}

export async function generate(
  engine: Engine,
  body: Record<string, unknown>,
  signal: AbortSignal,
  onChunk: Listener,
): Promise<void> {
  // Always a stream, so that it can be stopped. The core reads one whatever it has asked for.
  const request: typeof body = { ...body, stream: true, stream_options: { include_usage: true } };
  // WebLLM refuses any id but that of the model which it has loaded.
  delete request.model;
  if ("createChatCompletion" in engine) {
    signal.throwIfAborted();
    const chunks = engine.createChatCompletion({ ...request, abortSignal: signal } as never);
    return read(await chunks, signal, onChunk);
  }
  const ask = (): Promise<void> => askWebLlm(engine, request, signal, onChunk);
  const done = (lastRequests.get(engine) ?? Promise.resolve()).then(ask, ask);
  lastRequests.set(engine, done);
  return done;
}

async function askWebLlm(
  engine: WebLlm,
  request: object,
  signal: AbortSignal,
  onChunk: Listener,
): Promise<void> {
  signal.throwIfAborted();
  const interrupt = (): void => void engine.interruptGenerate?.();
  signal.addEventListener("abort", interrupt);
  try {
    const chunks = await engine.chat.completions.create(request as never);
    // It forgets an interrupt that came before it began to write.
    await read(chunks, signal, (chunk) => (signal.aborted ? interrupt() : onChunk(chunk)));
  } finally {
    signal.removeEventListener("abort", interrupt);
  }
}

async function read(chunks: unknown, signal: AbortSignal, onChunk: Listener): Promise<void> {
  let afterStop = 0;
  for await (const chunk of chunks as AsyncIterable<unknown>) {
    if (signal.aborted && ++afterStop > MOST_CHUNKS_AFTER_STOP) return;
    onChunk(chunk);
  }
}
