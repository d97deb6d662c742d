<script>
  const { open, onOpen, Markdown } = $props();
  const view = open();
  onOpen(view);
</script>

{#each view.messages as message (message.id)}
  {#each message.parts as { type, text, state }}
    {#if type === "text" && Markdown}
      <Markdown {text} streaming={state === "streaming"} />
    {:else if type === "text"}
      <p>{text}</p>
    {/if}
  {/each}
{/each}
