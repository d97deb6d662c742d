<script setup>
import { useChat } from "millrace/vue";
import { ref } from "vue";
import { agent } from "./agent.js";

const { messages, sendMessage } = useChat({ agent });
const text = ref("");

function send() {
  sendMessage(text.value);
  text.value = "";
}
</script>

<template>
  <ol>
    <li v-for="{ id, role, parts } in messages" :key="id" :class="role">
      <template v-for="part in parts">
        {{ part.type === "text" ? part.text : "" }}
      </template>
    </li>
  </ol>
  <form @submit.prevent="send">
    <input v-model="text" aria-label="Message" required pattern=".*\S.*" />
    <button>Send</button>
  </form>
</template>
