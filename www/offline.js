// The service worker. The build puts `FILES` and `VERSION` above this.
/* global FILES, VERSION */

// Other sites may share this origin, and so its caches.
const prefix = `millrace ${self.registration.scope} `;
const current = prefix + VERSION;

async function forgetOlder() {
  const older = (await caches.keys()).filter((name) => name.startsWith(prefix) && name !== current);
  await Promise.all(older.map((name) => caches.delete(name)));
}

async function fromNetworkOrCache(request) {
  try {
    return await fetch(request);
  } catch (error) {
    const options = { cacheName: current, ignoreSearch: true, ignoreVary: true };
    return (await caches.match(request, options)) ?? Promise.reject(error);
  }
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
    event.respondWith(fromNetworkOrCache(event.request));
  }
});
