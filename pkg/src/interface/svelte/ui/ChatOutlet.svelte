<svelte:options runes />

<script>
  import { rendererFor, tracked } from "./chat-core.js";

  let { outlet, renderers } = $props();

  const drawing = $derived(tracked(outlet));
  const Renderer = $derived(rendererFor(renderers, outlet.getState()));
</script>

<!-- Svelte would take a plain `slot` attribute for one of its own slots. -->
{#if Renderer}
  <div {...{ slot: outlet.slot }}><Renderer {...drawing().props} /></div>
{/if}
