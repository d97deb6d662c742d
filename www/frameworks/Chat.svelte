<script lang="ts">
  import { useChat } from "millrace/svelte";
  import { Markdown, useComposer, useFollow } from "millrace/svelte/ui";
  import { agent, textOf, type TripMessage } from "./agent.js";

  const view = useChat<TripMessage>({ agent });
  const log = useFollow();
  const composer = useComposer(() => view.chat, { onSend: log.follow });
  const answer = (id: string, approved: boolean) => view.addToolApprovalResponse({ id, approved });
</script>

<!-- svelte-ignore a11y_no_noninteractive_tabindex (the keyboard must be able to scroll it) -->
<ol {@attach log.ref} tabindex="0">
  {#each view.messages as { id, role, parts } (id)}
    <li class={role}>
      {#each parts as part}
        {#if part.type === "text"}
          <Markdown text={part.text} streaming={part.state === "streaming"} />
        {:else if part.type === "file"}
          <p>{part.filename}</p>
        {:else if part.type === "tool-plan"}
          <div class="card">
            <b>A day in {part.input?.city}</b>
            {#each part.input?.stops ?? [] as stop}<p>{stop}</p>{/each}
            {#if part.errorText}<p>{part.errorText}</p>{/if}
            {#if part.output}<b>€{part.output.euros}</b>{/if}
          </div>
        {:else if part.type === "tool-book"}
          <div class="card">
            <b>Book for €{part.input?.euros}?</b>
            {#if part.state === "approval-requested"}
              <div class="chips">
                <button onclick={() => answer(part.approval.id, true)}>Approve</button>
                <button onclick={() => answer(part.approval.id, false)}>Deny</button>
              </div>
            {/if}
            {#if part.state === "output-denied"}<p>Denied</p>{/if}
            {#if part.errorText}<p>{part.errorText}</p>{/if}
            {#if part.output}<p>{part.output.code}</p>{/if}
          </div>
        {/if}
      {/each}
    </li>
  {/each}
</ol>
<div class="chips">
  {#if !log.isFollowing}<button onclick={log.follow}>Latest</button>{/if}
  {#each view.queue as message (message.id)}
    <button onclick={() => view.removeQueued(message.id)}>Queued: {textOf(message)} ×</button>
  {/each}
  {#each composer.files as file}
    <button onclick={() => composer.detach(file)}>{file.name} ×</button>
  {/each}
</div>
<form {...composer.formProps} {...composer.dropProps}>
  <textarea {...composer.fieldProps} aria-label="Message" rows="1"></textarea>
  <button type="button" onclick={() => composer.pickFiles()}>Attach</button>
  <button class="primary">Send</button>
</form>
