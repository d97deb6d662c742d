// The service worker. The build puts `FILES` and `VERSION` above this.
/* global FILES, VERSION */

/** How long a server may take before the offline copy is used. */
const PATIENCE_MS = 3000;

// Other sites may share this origin, and so its caches.
const prefix = `millrace ${self.registration.scope} `;
const current = prefix + VERSION;

async function forgetOlder() {
  const older = (await caches.keys()).filter((name) => name.startsWith(prefix) && name !== current);
  await Promise.all(older.map((name) => caches.delete(name)));
}

/** The server's own answer, if all of it arrives in time and is no failure of the server. */
async function fromNetwork(request) {
  const response = await fetch(request, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (response.status >= 500) throw new Error(`The server answered ${response.status}`);
  await response.clone().arrayBuffer();
  return response;
}

async function respond(request) {
  const options = { cacheName: current, ignoreSearch: true, ignoreVary: true };
  const copy = await caches.match(request, options);
  if (!copy) return fetch(request);
  // Only the page itself can change: every other file has its hash in its name.
  return request.mode === "navigate" ? fromNetwork(request).catch(() => copy) : copy;
}

self.addEventListener("install", (event) => {
  event.waitUntil(
    caches
      .open(current)
      .then((cache) => cache.addAll(FILES))
      .then(() => self.skipWaiting()),
  );
});

self.addEventListener("activate", (event) => {
  event.waitUntil(forgetOlder().then(() => self.clients.claim()));
});

self.addEventListener("fetch", (event) => {
  const { method, url } = event.request;
  if (method === "GET" && url.startsWith(self.registration.scope)) {
    event.respondWith(respond(event.request));
  }
});
