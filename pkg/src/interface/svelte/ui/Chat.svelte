<svelte:options runes />

<script>
  import { attributesIn, ElementBinding, tracked } from "./chat-core.js";
  import ChatOutlet from "./ChatOutlet.svelte";

  let { children, ...props } = $props();

  const binding = new ElementBinding();
  const outlets = tracked(binding.outlets);
  let element = $state();

  $effect(() => binding.update(element, props));
</script>

<millrace-chat bind:this={element} {...attributesIn(props)}>
  {@render children?.()}
  {#each outlets().list as outlet (outlet.slot)}
    <ChatOutlet {outlet} renderers={props} />
  {/each}
</millrace-chat>
