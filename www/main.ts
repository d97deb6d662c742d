import "millrace/element";

const pages = {
  playground: () => import("./playground/page.js"),
  frameworks: () => import("./frameworks/page.js"),
  events: () => import("./events/page.js"),
};

/** Pages stay once they are opened, so that a conversation survives a look at another. */
const opened = new Map<string, HTMLElement>();

async function route(): Promise<void> {
  const [wanted = ""] = location.hash.slice(1).split("/");
  const name = (Object.hasOwn(pages, wanted) ? wanted : "playground") as keyof typeof pages;
  for (const link of document.querySelectorAll<HTMLAnchorElement>("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
  for (const [other, section] of opened) section.hidden = other !== name;
  if (opened.has(name)) return;
  const section = Object.assign(document.createElement("div"), { className: name });
  opened.set(name, section);
  document.querySelector("main")?.append(section);
  await (await pages[name]()).open(section);
}

addEventListener("hashchange", route);
void route();

// There is no worker on a plain-HTTP origin, and the development server has none to give.
async function workOffline(): Promise<void> {
  await navigator.serviceWorker?.register("./offline.js");
}
// A browser that blocks storage refuses the worker too, and the site then needs its server.
if (import.meta.env.PROD) workOffline().catch(() => {});
