<script>
  import { useMessage } from "millrace/svelte";
  import { linesOf } from "./agent.js";

  const { chat, id } = $props();
  const message = useMessage(
    () => chat,
    () => id,
  );
</script>

{#each linesOf(message.current) as line, index (index)}
  <li>{line}</li>
{/each}
