// A search of the whole log, which goes on as the log grows.

import * as agent from "./agent.js";

/** How long typing must pause before a search starts, in milliseconds. */
const typingPause = 200;

export class Search {
  /** @type {agent.Entry[]} */
  entries = [];
  /**
   * The ids of the steps that match.
   * @type {number[]}
   */
  steps = [];
  count = 0;
  /** Why there are no matches to show, if there is a reason besides that nothing matches. */
  status = "Searching…";
  /** @type {agent.Cursor | undefined} */
  log;
  /** Whether the log may have grown since it was last searched. */
  due = true;
  running = true;

  /**
   * @param {string} text
   * @param {() => void} changed
   */
  constructor(text, changed) {
    this.text = text;
    this.changed = changed;
    this.timer = setTimeout(() => this.run(), typingPause);
  }

  cancel() {
    clearTimeout(this.timer);
    this.due = false;
  }

  /** Searches what has been logged since. */
  extend() {
    this.due = true;
    if (!this.running) this.run();
  }

  async run() {
    for (this.running = true; this.due; this.changed()) {
      this.due = false;
      try {
        const found = await agent.search(this.text, this.log);
        this.entries.push(...found.entries);
        this.count += found.count;
        this.steps = found.steps;
        this.log = found.log;
        this.status = "";
      } catch (error) {
        this.status = agent.explain(error);
      }
    }
    this.running = false;
  }
}
