<script>
  import { useChat } from "millrace/svelte";

  const { chat, textOf } = $props();
  const view = useChat(() => chat);
</script>

{#each view.messages as message (message.id)}
  <p>{textOf(message)}</p>
{/each}
