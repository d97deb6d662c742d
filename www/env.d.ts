/// <reference types="vite/client" />
/// <reference types="svelte" />

declare module "*.vue" {
  const component: import("vue").Component;
  export default component;
}
