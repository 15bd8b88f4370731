// A task, kept current. Only the server folds the journal: an event here just says when to ask it again.

import { api, path } from "./api.js";
import { readEvents } from "./stream.js";
import { pause, untilVisible } from "./waiting.js";

export const hasEnded = (task) => ["completed", "failed", "cancelled", "timed_out"].includes(task.status);
export const isWorking = (task) => ["pending", "planning", "running"].includes(task.status);

const BETWEEN_READS_MS = 150;
const retryDelay = (failures) => Math.min(250 * 2 ** failures, 5000);

export class LiveTask {
  /** The replies that are being written, by step number. */
  drafts = new Map();
  /** The refusal, once the task can no longer be read. */
  lost = null;

  #numbers = new Map();
  #seq = 0;
  #stale = false;
  #reading = false;
  #following = false;
  #painting = false;

  constructor(task, signal, draw) {
    Object.assign(this, { task, signal, draw });
    this.#follow();
  }

  /** Reads go one at a time, so an older state never replaces a newer. */
  refresh = async () => {
    this.#stale = true;
    if (this.#reading) return;
    this.#reading = true;
    for (let failures = 0; this.#stale && this.#wanted; ) {
      this.#stale = false;
      try {
        this.task = await api.get(path`/v1/tasks/${this.task.id}`, {}, this.signal);
        failures = 0;
      } catch (error) {
        if (error.mayPass) this.#stale = ++failures > 0;
        else this.lost = error;
      }
      this.#paint();
      this.#follow();
      await pause(failures ? retryDelay(failures) : BETWEEN_READS_MS, this.signal);
    }
    this.#reading = false;
  };

  get #wanted() {
    return !this.signal.aborted && !this.lost;
  }

  async #follow() {
    if (this.#following) return;
    this.#following = true;
    for (let tries = 0; this.#wanted && !hasEnded(this.task); tries++) {
      await untilVisible();
      if (!this.#wanted) break;
      const take = (event) => {
        tries = 0;
        this.#take(event);
      };
      // However it ended, reading the task tells whether to go on.
      await readEvents(this.task.id, this.#seq, this.signal, take).catch(() => this.drafts.clear());
      this.refresh();
      await pause(retryDelay(tries + 1), this.signal);
    }
    this.#following = false;
  }

  #take({ kind, seq, position, text }) {
    if (kind === "step_started" && !this.#numbers.has(position)) this.#numbers.set(position, this.#numbers.size + 1);
    const number = this.#numbers.get(position);
    if (kind === "text") this.drafts.set(number, (this.drafts.get(number) ?? "") + text);
    else if (kind === "reset" || kind === "step_failed" || kind === "step_started") this.drafts.delete(number);
    if (!seq) return this.#paint();
    this.#seq = seq;
    this.refresh();
  }

  #paint() {
    if (this.#painting) return;
    this.#painting = true;
    requestAnimationFrame(() => {
      this.#painting = false;
      if (!this.signal.aborted) this.draw(this);
    });
  }
}
