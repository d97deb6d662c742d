// The only way by which a URL from a model, a tool or a user reaches an attribute.

const LINK_PROTOCOLS = ["http:", "https:", "mailto:", "tel:"];
/** Stands for the page's own origin in a list of origins. */
export const SELF = "self";

function parse(url: string, base = globalThis.document?.baseURI): URL | undefined {
  try {
    // An empty one would be the page itself.
    return url.trim() ? new URL(url, base) : undefined;
  } catch {
    return undefined;
  }
}

export function linkTarget(url: string): URL | undefined {
  const parsed = parse(url);
  return parsed && LINK_PROTOCOLS.includes(parsed.protocol) ? parsed : undefined;
}

/** Inline data loses its type, so that even "open in a new tab" only saves it. */
export function downloadTarget(url: string): string | undefined {
  if (!/^data:/i.test(url)) return linkTarget(url)?.href;
  const comma = url.indexOf(",");
  const encoding = /;base64$/i.test(url.slice(0, comma)) ? ";base64" : "";
  return comma < 0 ? undefined : `data:application/octet-stream${encoding}${url.slice(comma)}`;
}

/**
 * `host` is set if fetching the image would tell a server that the app has not allowed. That
 * includes the page's own, which gets the user's cookies, unless `allowedOrigins` has `self`.
 */
export function imageSource(
  url: string,
  allowedOrigins: readonly string[],
  ownOrigin: string = location.origin,
): { src: string; host?: string } | undefined {
  if (/^data:image\/(png|jpeg|gif|webp|avif)[;,]/i.test(url)) return { src: url };
  const parsed = parse(url);
  if (!parsed || !["http:", "https:", "blob:"].includes(parsed.protocol)) return undefined;
  // The base keeps an entry that lacks its scheme from being read as a path of the page's origin.
  const originOf = (entry: string) => (entry === SELF ? ownOrigin : parse(entry, "about:")?.origin);
  const isInPage = parsed.protocol === "blob:" && parsed.origin === ownOrigin;
  if (isInPage || allowedOrigins.some((entry) => originOf(entry) === parsed.origin))
    return { src: parsed.href };
  return parsed.host ? { src: parsed.href, host: parsed.host } : undefined;
}

// A server does not know the page's address, and hydration must draw what the server drew.
// So these two leave a relative URL as it is, and take no other for the page's own.

const NOWHERE = ["http://a.invalid", "https://b.invalid"];

/** `https:host` and `//host` are relative in form only. */
function isRelative(url: string): boolean {
  return NOWHERE.every((base) => parse(url, base)?.origin === base);
}

export function staticLinkTarget(url: string): string | undefined {
  return isRelative(url) ? url : linkTarget(parse(url, NOWHERE[1])?.href ?? "")?.href;
}

export function staticImageSource(
  url: string,
  allowedOrigins: readonly string[],
): ReturnType<typeof imageSource> {
  if (isRelative(url))
    return allowedOrigins.includes(SELF) ? { src: url } : { src: url, host: url };
  return imageSource(parse(url, NOWHERE[1])?.href ?? "", allowedOrigins, "");
}
