<script>
  let { href, src, alt, code, language, streaming, children } = $props();
</script>

{#if href}
  <u data-href={href}>{@render children()}</u>
{:else if src}
  <i data-src={src}>{alt}</i>
{:else if language === "mermaid"}
  <figure data-open={streaming}>{code}</figure>
{:else if code !== undefined}
  {@render children()}
{:else}
  <table class="own">{@render children()}</table>
{/if}
