import { hydrate, mount, unmount } from "svelte";
import { render } from "svelte/server";
import App from "./App.svelte";

export const toHtml = (source) => render(App, { props: { source } }).body;

export function start(target, source) {
  const app = (target.hasChildNodes() ? hydrate : mount)(App, { target, props: { source } });
  return { update: app.update, unmount: () => unmount(app) };
}
