<script>
  import { approve } from "./common.js";

  let { part, call, message, block, chat } = $props();
</script>

{#if part}
  <b class="stock">{part.data.left}</b>
{:else if call}
  <button onclick={() => approve(chat, call)}>Pay {call.input.sum}</button>
{:else if message}
  <i class="share">{message.role}</i>
{:else}
  <i class="plot">{block.code}</i>
{/if}
