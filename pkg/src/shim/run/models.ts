// Models that are objects, and so need no URL.

/** A language model from one of the AI SDK's providers. */
export interface LanguageModel {
  readonly specificationVersion: "v3" | "v4";
  readonly provider: string;
  readonly modelId: string;
  readonly supportedUrls?: Record<string, RegExp[]> | PromiseLike<Record<string, RegExp[]>>;
  doStream(options: never): PromiseLike<unknown>;
  doGenerate(options: never): PromiseLike<unknown>;
}

/** What `pageModel` makes. */
export interface PageModel {
  readonly provider: string;
  readonly modelId: string;
  /** Answers the body of a request for Chat Completions. */
  respond(body: string, signal: AbortSignal, onLoading: LoadingListener): Response;
}

export type ModelObject = LanguageModel | PageModel;

/** How far a model in the page has loaded. An engine may not know. */
export interface ModelLoading {
  /** From 0 to 1. */
  progress?: number;
  /** In bytes. */
  loaded?: number;
  total?: number;
}

/** Given `undefined` once loading has ended, in whatever way. */
export type LoadingListener = (loading: ModelLoading | undefined) => void;

const serials = /* @__PURE__ */ new WeakMap<ModelObject, number>();
let lastSerial = 0;

/** Tells apart two objects of one provider, which may reach different hosts. */
export function serialOf(model: ModelObject): number {
  if (!serials.has(model)) serials.set(model, ++lastSerial);
  return serials.get(model) as number;
}
