import { hydrate } from "svelte";
import { render } from "svelte/server";
import App from "./App.svelte";

export const start = (target) => hydrate(App, { target });
export const toHtml = () => render(App).body;
