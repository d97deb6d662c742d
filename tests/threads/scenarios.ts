// What a user does, and the thread that must come of it wherever that is kept.
//
// A message is written as its text, then `(2/3)` if it has other versions, then any status or note.

import { turn } from "millrace/testing";
import { expect } from "vitest";

const { text, hold } = turn;
const fails = turn.error(400);
const cut = (words) => ({ ...text(words), cut: true });
const pay = turn.toolCall("pay", {}, { id: "p" });

export const SCENARIOS = [
  {
    name: "two turns",
    turns: [text("One"), text("Two")],
    async play({ say }) {
      await say("A");
      await say("B");
    },
    thread: { messages: ["A", "One", "B", "Two"], title: "A" },
  },
  {
    name: "an edit of the first message",
    turns: [text("One"), text("Two")],
    async play({ say, view, idOf }) {
      await say("A");
      await view().editMessage(await idOf("A"), "B");
    },
    thread: { messages: ["B (2/2)", "Two"], title: "B" },
  },
  {
    name: "the title after a switch of branch",
    turns: [text("One"), text("Two")],
    async play({ say, view, idOf }) {
      await say("A");
      await view().editMessage(await idOf("A"), "B");
      view().switchBranch(await idOf("B"), 0);
    },
    thread: { messages: ["A (1/2)", "One"], title: "A" },
  },
  {
    name: "a message on an earlier version",
    turns: [text("One"), text("Two"), text("Three")],
    async play({ say, view, idOf }) {
      await say("A");
      await view().regenerate();
      view().switchBranch(await idOf("Two"), 0);
      await say("B");
    },
    thread: { messages: ["A", "One (1/2)", "B", "Three"], title: "A" },
  },
  {
    name: "a regeneration that fails",
    turns: [text("One"), fails],
    async play({ say, view }) {
      await say("A");
      await view().regenerate();
    },
    thread: { messages: ["A", "One"], title: "A", error: "bad_request" },
  },
  {
    name: "a regeneration that fails, and its retry",
    turns: [text("One"), fails, text("Two")],
    async play({ say, view }) {
      await say("A");
      await view().regenerate();
      await view().resumeStream();
    },
    thread: { messages: ["A", "Two (2/2)"], title: "A" },
  },
  {
    name: "a turn that fails before any output",
    turns: [fails],
    play: ({ say }) => say("A"),
    thread: { messages: ["A"], title: "A", error: "bad_request" },
  },
  {
    name: "a failure that is cleared",
    turns: [fails],
    async play({ say, view }) {
      await say("A");
      view().clearError();
    },
    thread: { messages: ["A"], title: "A" },
  },
  {
    name: "a stop",
    turns: [hold("So far")],
    play: ({ stopAt }) => stopAt("So far"),
    thread: { messages: ["A", "So far aborted"], title: "A" },
  },
  {
    name: "a stop, then a retry",
    turns: [hold("So far"), text("Whole")],
    async play({ stopAt, view }) {
      await stopAt("So far");
      await view().resumeStream();
    },
    thread: { messages: ["A", "Whole (2/2)"], title: "A" },
  },
  {
    name: "a stop, then a retry that fails",
    turns: [hold("So far"), fails],
    async play({ stopAt, view }) {
      await stopAt("So far");
      await view().resumeStream();
    },
    thread: { messages: ["A", "So far error"], title: "A", error: "bad_request" },
  },
  {
    name: "a stop, then Continue",
    turns: [hold("So far"), text(" and on")],
    async play({ stopAt, view }) {
      await stopAt("So far");
      await view().resumeStream({ continue: true });
    },
    thread: { messages: ["A", "So far and on"], title: "A" },
  },
  {
    name: "a long reply is cut, and its automatic retry gets less far",
    agent: { retry: { maxRetries: 1, initialDelayMs: 0, midStream: true } },
    turns: [cut("A long and careful answer"), cut("Short")],
    async play({ say, view, idOf }) {
      await say("A");
      view().switchBranch(await idOf("Short"), 0);
    },
    thread: { messages: ["A", "A long and careful answer (1/2) error"], title: "A" },
  },
  {
    name: "an edit during a reply",
    turns: [hold("So far"), text("Two")],
    async play({ say, view, idOf }) {
      void say("A");
      await idOf("So far");
      await view().editMessage(await idOf("A"), "B");
    },
    thread: { messages: ["B (2/2)", "Two"], title: "B" },
  },
  {
    name: "a message that interrupts",
    chat: { whenBusy: "interrupt" },
    turns: [hold("So far"), text("Two")],
    async play({ say, idOf }) {
      void say("A");
      await idOf("So far");
      await say("B");
    },
    thread: { messages: ["A", "So far aborted", "B", "Two"], title: "A" },
  },
  {
    name: "queued messages",
    turns: [text("One"), text("Two"), text("Three")],
    play: ({ say }) => Promise.all(["A", "B", "C"].map(say)),
    thread: { messages: ["A", "One", "B", "Two", "C", "Three"], title: "A" },
  },
  {
    name: "a stop holds the queue",
    turns: [hold("So far")],
    play: ({ stopAt }) => stopAt("So far", ["B", "C"]),
    thread: { messages: ["A", "So far aborted"], queue: ["B", "C"], title: "A" },
  },
  {
    name: "a held message is removed, and a later one is sent first",
    turns: [hold("So far"), text("Two"), text("Three")],
    async play({ stopAt, view, idOf }) {
      await stopAt("So far", ["B", "C", "D"]);
      view().removeQueued(await idOf("C"));
      await view().sendQueued(await idOf("D"));
    },
    thread: { messages: ["A", "So far aborted", "D", "Two", "B", "Three"], title: "A" },
  },
  {
    name: "a message that was queued before a failure follows the retry",
    turns: [fails, text("One"), text("Two")],
    async play({ queueBehind, view }) {
      await queueBehind("A", "B");
      await view().resumeStream();
    },
    thread: { messages: ["A", "One", "B", "Two"], title: "A" },
  },
  {
    name: "a newer message does not overtake one that was queued before a failure",
    turns: [fails, text("One"), text("Two")],
    async play({ queueBehind, say }) {
      await queueBehind("A", "B");
      await say("C");
    },
    thread: { messages: ["A", "B", "One", "C", "Two"], title: "A" },
  },
  {
    name: "an approval",
    turns: [pay, text("Paid")],
    async play({ say, approve }) {
      await say("A");
      await approve(true);
    },
    thread: { messages: ["A", "Paid pay:output-available"], title: "A" },
  },
  {
    name: "a refusal",
    turns: [pay, text("Not paid")],
    async play({ say, approve }) {
      await say("A");
      await approve(false);
    },
    thread: { messages: ["A", "Not paid pay:output-denied"], title: "A" },
  },
  {
    name: "a pause holds the queue",
    turns: [pay],
    play: ({ queueBehind }) => queueBehind("A", "B"),
    thread: { messages: ["A", "waiting pay:approval-requested"], queue: ["B"], title: "A" },
  },
  {
    name: "a new message cancels a pause",
    turns: [pay, text("Fine")],
    async play({ say }) {
      await say("A");
      await say("B");
    },
    thread: { messages: ["A", "aborted pay:output-error", "B", "Fine"], title: "A" },
  },
  {
    name: "a rating, given during a later reply",
    turns: [text("One"), hold("So far")],
    async play({ say, view, idOf }) {
      await say("A");
      void say("B");
      await idOf("So far");
      await view().rateMessage(await idOf("One"), "up");
      await view().stop();
    },
    thread: { messages: ["A", "One up", "B", "So far aborted"], title: "A" },
  },
  {
    name: "a blank title and a long one are refused, and a name outlasts an edit",
    turns: [text("One"), text("Two")],
    async play({ say, view, idOf }) {
      await say("A");
      const { threadId, renameThread, editMessage } = view();
      for (const title of ["  ", "x".repeat(501)]) {
        await expect(renameThread(threadId, title)).rejects.toThrow("title");
      }
      await renameThread(threadId, "Named");
      await editMessage(await idOf("A"), "B");
    },
    thread: { messages: ["B (2/2)", "Two"], title: "Named" },
  },
];
