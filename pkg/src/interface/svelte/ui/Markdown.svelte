<svelte:options runes />

<script>
  import { untrack } from "svelte";
  import { adoptStyles, holdSelection, Renderer, ROOT } from "./markdown-core.js";
  import MarkdownNodes from "./MarkdownNodes.svelte";

  let { text, components, class: className, ...options } = $props();

  const renderer = new Renderer();
  let root = $state();
  /** Absent on a server, and while hydrating. */
  let version = $state();
  const nodes = $derived.by(() => {
    holdSelection(untrack(() => root));
    return renderer.render(text, options, version === undefined);
  });

  $effect(() => {
    adoptStyles(root);
    version = renderer.version;
    return renderer.subscribe(() => (version = renderer.version));
  });
</script>

<div bind:this={root} class={className ? `${ROOT.class} ${className}` : ROOT.class} part={ROOT.part}><MarkdownNodes {nodes} {components} /></div>
