// The script of the proxy page. It holds one view in a frame, and relays messages between that and the host.

import { parseDeclared, policyOf } from "./policy.js";

const OWN_METHODS = "ui/notifications/sandbox-";

/** A frame with no origin throws on these, which many views do not expect. They last as long as it does. */
const STORAGE = `<script>for (const name of ["localStorage", "sessionStorage"]) {
  const items = new Map();
  Object.defineProperty(window, name, { value: {
    get length() { return items.size; },
    key: (index) => [...items.keys()][index] ?? null,
    getItem: (key) => items.get(String(key)) ?? null,
    setItem: (key, value) => void items.set(String(key), String(value)),
    removeItem: (key) => void items.delete(String(key)),
    clear: () => items.clear(),
  } });
}</script>`;

let host: { origin: string; view: HTMLIFrameElement } | undefined;

function open(origin: string, html: string, csp: unknown): void {
  // The view's document inherits this page's policy, whose `frame-src` also limits where it can go.
  const policy = document.createElement("meta");
  policy.httpEquiv = "Content-Security-Policy";
  policy.content = policyOf(parseDeclared(csp));
  document.head.append(policy);

  const view = document.createElement("iframe");
  // With `allow-same-origin` it could reach into the proxies of other servers' views, and speak as them.
  view.sandbox.value = "allow-scripts allow-forms";
  view.title = document.title;
  // A `srcdoc` document is in standards mode whether or not its doctype comes first.
  view.srcdoc = STORAGE + html;
  let loads = 0;
  view.addEventListener("load", () => {
    // Whatever the frame holds now is not the view that the server gave.
    if (++loads === 1) return;
    view.remove();
    parent.postMessage({ jsonrpc: "2.0", method: `${OWN_METHODS}view-left`, params: {} }, origin);
  });
  host = { origin, view };
  document.body.append(view);
}

/** A frame whose colour scheme is not that of the page around it gets an opaque backdrop. */
function followTheme(theme: unknown): void {
  if (theme === "light" || theme === "dark") document.documentElement.style.colorScheme = theme;
}

addEventListener("message", ({ source, origin, data }) => {
  const isOwn = typeof data?.method === "string" && data.method.startsWith(OWN_METHODS);
  if (!host) {
    const isResource = source === parent && data?.method === `${OWN_METHODS}resource-ready`;
    if (isResource && origin !== location.origin)
      open(origin, `${data.params?.html}`, data.params?.csp);
  } else if (!isOwn && source === parent && origin === host.origin) {
    followTheme(data?.result?.hostContext?.theme ?? data?.params?.theme);
    host.view.contentWindow?.postMessage(data, "*");
  } else if (!isOwn && source && source === host.view.contentWindow && origin === "null") {
    parent.postMessage(data, host.origin);
  }
});

parent.postMessage({ jsonrpc: "2.0", method: `${OWN_METHODS}proxy-ready`, params: {} }, "*");
