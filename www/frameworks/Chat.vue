<script setup lang="ts">
import { useChat } from "millrace/vue";
import { Markdown, useComposer, useFollow } from "millrace/vue/ui";
import { agent, textOf, type TripMessage } from "./agent.js";

const { chat, messages, queue, removeQueued, addToolApprovalResponse } = useChat<TripMessage>({
  agent,
});
const { ref: scroller, isFollowing, follow } = useFollow();
const { files, detach, pickFiles, formProps, dropProps, fieldProps } = useComposer(chat, {
  onSend: follow,
});
const answer = (id: string, approved: boolean) => addToolApprovalResponse({ id, approved });
</script>

<template>
  <ol :ref="scroller" tabindex="0">
    <li v-for="{ id, role, parts } in messages" :key="id" :class="role">
      <template v-for="part in parts">
        <Markdown
          v-if="part.type === 'text'"
          :text="part.text"
          :streaming="part.state === 'streaming'"
        />
        <p v-else-if="part.type === 'file'">{{ part.filename }}</p>
        <div v-else-if="part.type === 'tool-plan'" class="card">
          <b>A day in {{ part.input?.city }}</b>
          <p v-for="stop in part.input?.stops">{{ stop }}</p>
          <p v-if="part.errorText">{{ part.errorText }}</p>
          <b v-if="part.output">€{{ part.output.euros }}</b>
        </div>
        <div v-else-if="part.type === 'tool-book'" class="card">
          <b>Book for €{{ part.input?.euros }}?</b>
          <div v-if="part.state === 'approval-requested'" class="chips">
            <button @click="answer(part.approval.id, true)">Approve</button>
            <button @click="answer(part.approval.id, false)">Deny</button>
          </div>
          <p v-if="part.state === 'output-denied'">Denied</p>
          <p v-if="part.errorText">{{ part.errorText }}</p>
          <p v-if="part.output">{{ part.output.code }}</p>
        </div>
      </template>
    </li>
  </ol>
  <div class="chips">
    <button v-if="!isFollowing" @click="follow">Latest</button>
    <button v-for="message in queue" :key="message.id" @click="removeQueued(message.id)">
      Queued: {{ textOf(message) }} ×
    </button>
    <button v-for="file in files" @click="detach(file)">{{ file.name }} ×</button>
  </div>
  <form v-bind="{ ...formProps, ...dropProps }">
    <textarea v-bind="fieldProps" aria-label="Message" rows="1" />
    <button type="button" @click="pickFiles()">Attach</button>
    <button class="primary">Send</button>
  </form>
</template>
