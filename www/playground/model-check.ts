import { createAgent, type MillraceError } from "millrace";
import type { Settings } from "./settings.js";

const LIST_MS = 5000;
/** A local server may have to load the model first. */
const REPLY_MS = 60_000;
const MOST_NAMED = 8;

interface Listing {
  data?: { id: string; owned_by?: string }[];
  has_more?: boolean;
}

/** Throws the reason, unless the server seems to have that model and to take that token. */
export async function checkModel(settings: Settings, token: string | undefined): Promise<void> {
  const { baseURL, model } = settings;
  const url = new URL(baseURL);
  url.pathname += url.pathname.endsWith("/") ? "models" : "/models";
  const headers = token ? { authorization: `Bearer ${token}` } : undefined;
  const response = await fetch(url, { headers, signal: AbortSignal.timeout(LIST_MS) }).catch(
    () => undefined,
  );
  // Not every gateway lists its models, or lets a page read that it does not.
  if (!response?.ok || response.headers.get("content-type")?.includes("html"))
    return tryModel(settings, token);

  const listing: Listing | null = await response.json().catch(() => null);
  if (!Array.isArray(listing?.data) || listing.has_more) return;
  // llama.cpp answers to any name. Others list `qwen3` as `qwen3:latest`, or an alias with its date.
  const isListed = listing.data.some(
    ({ id, owned_by }) => owned_by === "llamacpp" || String(id).includes(model),
  );
  const names = listing.data.slice(0, MOST_NAMED).map(({ id }) => id);
  if (!isListed)
    throw new Error(
      `The server has no model named ${model}. It has: ${names.join(", ") || "none"}.`,
    );
}

async function tryModel({ baseURL, model, dialect }: Settings, token?: string): Promise<void> {
  const agent = createAgent({
    baseURL,
    model,
    dialect,
    token,
    maxOutputTokens: 16,
    retry: false,
    timeouts: { firstByteMs: REPLY_MS },
  });
  try {
    await agent.send("Hello");
  } catch (cause) {
    const { code, message } = cause as MillraceError;
    const advice =
      code === "network"
        ? "Check that the server allows this page's origin."
        : code === "unauthorized"
          ? "Check the token."
          : "Check the model, and the address, which often ends with /v1.";
    throw new Error(`${advice} A test message failed: ${message}`, { cause });
  }
}
