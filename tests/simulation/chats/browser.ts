// A virtual browser: a clock, Web Locks and broadcast channels that a seed decides, and tabs that can die.

import { shareTabs } from "millrace/storage";

const GLOBALS = ["setTimeout", "clearTimeout", "navigator", "BroadcastChannel", "document"];
const drainMicrotasks = () => new Promise(setImmediate);
const define = (name, value) =>
  Object.defineProperty(globalThis, name, { value, configurable: true, writable: true });

/** `sharing` is `locks`, `channel` (as on plain HTTP) or `none` (as between devices). */
export function virtualBrowser(dice, sharing) {
  const originals = GLOBALS.map((name) => [
    name,
    Object.getOwnPropertyDescriptor(globalThis, name),
  ]);
  const realNow = Date.now;
  const timers = new Map();
  const channels = new Set();
  const lockQueues = new Map();
  const document = Object.assign(new EventTarget(), { hidden: false });
  let [now, lastTimer] = [0, 0];

  const after = (ms, act) => (timers.set(++lastTimer, { at: now + ms, act }), lastTimer);
  define("setTimeout", (act, ms = 0, ...values) => after(ms, () => act(...values)));
  define("clearTimeout", (id) => timers.delete(id));
  define("document", document);
  Date.now = () => 1e12 + now;
  crypto.getRandomValues = (array) => array.map((_, at) => (array[at] = dice.below(256))) && array;

  async function advance(ms) {
    const end = now + ms;
    for (;;) {
      await drainMicrotasks();
      let next;
      for (const entry of timers)
        if (entry[1].at <= end && !(next?.[1].at <= entry[1].at)) next = entry;
      if (!next) return void (now = end);
      timers.delete(next[0]);
      now = next[1].at;
      next[1].act();
    }
  }

  function grantLocks(queue) {
    for (const [at, request] of queue.entries()) {
      const isShared = queue.slice(0, at + 1).every(({ mode }) => mode === "shared");
      if (at > 0 && !isShared) return;
      if (!request.isGranted) request.grant();
    }
  }

  function locksOf(tab) {
    const request = (name, { mode, ifAvailable, signal }, use) =>
      new Promise((resolve, reject) => {
        if (tab.isDead) return;
        if (signal?.aborted) return reject(signal.reason);
        const queue = lockQueues.get(name) ?? [];
        lockQueues.set(name, queue);
        const isTaken = queue.some((other) => other.mode !== "shared" || mode !== "shared");
        if (ifAvailable && isTaken) return void after(dice.below(3), () => resolve(use(null)));
        const leave = () => {
          if (queue.includes(entry)) queue.splice(queue.indexOf(entry), 1);
          grantLocks(queue);
        };
        const run = async () => tab.isDead || (await use({}), leave(), resolve());
        const grant = () => ((entry.isGranted = true), after(dice.below(3), run));
        const entry = { tab, mode, grant, leave, isGranted: false };
        signal?.addEventListener(
          "abort",
          () => entry.isGranted || (leave(), reject(signal.reason)),
        );
        queue.push(entry);
        grantLocks(queue);
      });
    return { request };
  }

  function channelOf(tab) {
    return class extends EventTarget {
      /** Messages from one sender arrive in order. */
      arrival = 0;
      constructor() {
        super();
        channels.add(this);
        this.tab = tab;
      }
      close() {
        channels.delete(this);
      }
      postMessage(note) {
        if (tab.isDead) return;
        this.arrival = Math.max(this.arrival, now + dice.pick([0, 1, 5, 40]));
        for (const other of channels) {
          const event = Object.assign(new Event("message"), { data: note });
          const deliver = () => {
            if (!channels.has(other) || other.tab.isDead) return;
            other.onmessage?.(event);
            other.dispatchEvent(event);
          };
          if (other !== this) after(this.arrival - now, deliver);
        }
      }
    };
  }

  return {
    advance,
    sleep: (ms) => new Promise((resolve) => after(ms, resolve)),
    showTabs: () => document.dispatchEvent(new Event("visibilitychange")),

    /** A storage's `tabs`, through which this tab finds locks and a channel of its own. */
    tabsOf(tab) {
      if (sharing === "none") return undefined;
      const shared = shareTabs("simulation");
      const join = (...values) => {
        define("navigator", sharing === "locks" ? { locks: locksOf(tab) } : {});
        define("BroadcastChannel", channelOf(tab));
        return shared.join(...values);
      };
      return { ...shared, join };
    },

    kill(tab) {
      tab.isDead = true;
      for (const entry of [...lockQueues.values()].flat()) if (entry.tab === tab) entry.leave();
    },

    restore() {
      for (const [name, descriptor] of originals) {
        if (descriptor) Object.defineProperty(globalThis, name, descriptor);
        else delete globalThis[name];
      }
      Date.now = realNow;
      delete crypto.getRandomValues;
    },
  };
}
