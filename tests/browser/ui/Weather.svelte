<script>
  import { getContext } from "svelte";
  import { describe } from "./common.js";

  let { part } = $props();
  const unit = getContext("unit");
</script>

<label class="weather">{describe(part)} {unit()}<input /></label>
