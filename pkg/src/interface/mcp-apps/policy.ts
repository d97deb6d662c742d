// The Content Security Policy of a view. Its server declares the domains, so none is taken as written.

const KINDS = ["connectDomains", "resourceDomains", "frameDomains", "baseUriDomains"] as const;
const ORIGIN = /^(https?|wss?):\/\/([a-z\d-]+(\.[a-z\d-]+)*|\[[a-f\d:]+\])(:\d+)?$/;

export type Declared = Record<(typeof KINDS)[number], string[]> & { wasmUnsafeEval?: true };

/** A resource's `_meta.ui.csp`, with nothing left in it but origins. */
export function parseDeclared(csp: unknown): Declared {
  const fields = Object(csp) as Record<string, unknown>;
  const lists = KINDS.map((kind) => {
    const domains = fields[kind];
    return [kind, Array.isArray(domains) ? domains.flatMap((one) => originIn(one) ?? []) : []];
  });
  const wasm = fields.wasmUnsafeEval === true && { wasmUnsafeEval: true };
  return { ...Object.fromEntries(lists), ...wasm };
}

export function policyOf(declared: Declared): string {
  // What a view makes itself reaches no network, and a worker inherits this policy.
  const resources = ["data:", "blob:", ...declared.resourceDomains];
  const wasm = declared.wasmUnsafeEval ? ["'wasm-unsafe-eval'"] : [];
  const sources = {
    "default-src": [],
    "script-src": ["'unsafe-inline'", ...wasm, ...resources],
    "style-src": ["'unsafe-inline'", ...resources],
    "img-src": resources,
    "media-src": resources,
    "font-src": resources,
    "worker-src": resources,
    "connect-src": declared.connectDomains,
    "frame-src": declared.frameDomains,
    // These two do not fall back to `default-src`.
    "base-uri": declared.baseUriDomains,
    "form-action": [],
  };
  return Object.entries(sources)
    .map(([name, list]) => `${name} ${list.join(" ") || "'none'"}`)
    .join("; ");
}

/** A wildcard may stand for the subdomains of a domain, but not for those of `com`. */
function originIn(domain: unknown): string | undefined {
  if (typeof domain !== "string") return undefined;
  const plain = domain.replace(/^(\w+:\/\/)\*\./, "$1");
  if (!URL.canParse(plain)) return undefined;
  const { origin, hostname } = new URL(plain);
  if (!ORIGIN.test(origin)) return undefined;
  if (plain === domain) return origin;
  return hostname.includes(".") ? origin.replace("://", "://*.") : undefined;
}
