import { hydrate, mount } from "svelte";
import { render } from "svelte/server";
import { writable } from "svelte/store";
import App from "./App.svelte";

export const toHtml = (props) => render(App, { props: { current: writable(props) } }).body;

export function start(target) {
  let current;
  return (props) => {
    if (current) return current.set(props);
    current = writable(props);
    (target.firstChild ? hydrate : mount)(App, { target, props: { current }, recover: false });
  };
}
