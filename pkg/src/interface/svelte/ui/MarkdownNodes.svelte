<svelte:options runes />

<script>
  import { componentName, componentProps, namespaceOf } from "./markdown-core.js";

  let { nodes, components } = $props();

  const EMPTY = ["br", "hr", "img", "input"];

  function attributesOf({ attributes, style, onClick }) {
    const declarations = Object.entries(style ?? {}).map((pair) => pair.join(":"));
    return { ...attributes, style: style && declarations.join(";"), onclick: onClick };
  }
</script>

<!-- Space between tags would be drawn, so each snippet has only one child. -->

{#snippet all(nodes, namespace)}
  {#each nodes as node}
    {#if typeof node === "string"}
      {node}
    {:else if components?.[componentName(node)]}
      {@render own(node, components[componentName(node)])}
    {:else}
      {@render usual(node, namespaceOf(node.tag) ?? namespace)}
    {/if}
  {/each}
{/snippet}

{#snippet own(node, Own)}
  <Own {...componentProps(node)}>
    {#if node.code}{@render usual(node)}{:else}{@render all(node.children)}{/if}
  </Own>
{/snippet}

{#snippet usual(node, namespace)}
  {#if EMPTY.includes(node.tag)}
    <svelte:element this={node.tag} {...attributesOf(node)} />
  {:else}
    <svelte:element this={node.tag} xmlns={namespace} {...attributesOf(node)}>
      {@render all(node.children, namespace)}
    </svelte:element>
  {/if}
{/snippet}

{@render all(nodes)}
