// Keeps the page in step with the agent, for as long as the page can be seen.

import { AboutPanels } from "./about.js";
import * as agent from "./agent.js";
import { Chart } from "./chart.js";
import { explain, find, judge, onChoice, part, press, say, toast } from "./dom.js";
import { Jobs } from "./jobs.js";
import { Timeline } from "./timeline.js";
import { Undo } from "./undo.js";
import { clock, count, sentence } from "./words.js";

const askEvery = 500;
const retryEvery = 1500;
/** `bulkhead undo` and other agents make steps that nothing here hears of. */
const listStepsEvery = 5000;

class Page {
  chart = new Chart();
  jobs = new Jobs();
  undo = new Undo();
  timeline = new Timeline((step) => this.undo.open(step));
  panels = new AboutPanels();
  mode = find("mode", HTMLFieldSetElement);

  /**
   * It is asked for again after a break, which may have been a restart.
   * @type {agent.About | undefined}
   */
  about;
  /** @type {agent.Cursor | undefined} */
  log;
  heard = 0;
  torn = 0;
  running = "";
  stepsDue = 0;
  listing = false;
  trouble = { log: "", steps: "" };

  async run() {
    say(part("offline"), "");
    part("offline").classList.remove("late");
    onChoice(this.mode, async (mode) => {
      const reply = await agent.call("set_mode", { mode });
      if (reply.code) toast(sentence(reply.text));
      else this.showMode(mode);
    });
    for (;;) {
      let pause = askEvery;
      try {
        if (!document.hidden || !this.heard) await this.refresh();
      } catch (error) {
        this.showOffline(error);
        pause = retryEvery;
      }
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
  }

  async refresh() {
    if (!this.about) {
      this.about = await agent.about();
      this.panels.update(this.about);
      this.jobs.shell = this.about.shell;
    }
    const outputs = this.jobs.opened;
    const state = await agent.state({ log: this.log, sampled: this.chart.sampled, outputs });
    this.log = state.log;
    this.heard = Date.now();
    this.chart.update(state);
    this.jobs.update(state.jobs, outputs);
    this.timeline.add(state.entries);
    this.showMode(state.mode);
    this.showLink("");

    const running = state.jobs.flatMap((job) => (job.endedBy ? [] : job.id)).join();
    if (running !== this.running || state.entries.some((entry) => "checkpoint" in entry)) this.stepsDue = 0;
    this.running = running;
    if (Date.now() > this.stepsDue && !this.listing) this.listSteps();
    this.torn += state.torn;
    const gap = state.logTrouble ?? (this.torn ? `${count(this.torn, "line")} of the log could not be read.` : "");
    this.trouble.log = gap && `The timeline is incomplete: ${gap}`;
    say(part("log-trouble"), this.trouble.log || this.trouble.steps);
  }

  async listSteps() {
    this.listing = true;
    this.stepsDue = Date.now() + listStepsEvery;
    try {
      this.timeline.setSteps(await agent.steps());
      this.trouble.steps = "";
    } catch (error) {
      if (error instanceof agent.Refusal) this.trouble.steps = `The steps cannot be listed: ${error.message}`;
    }
    this.listing = false;
  }

  /** @param {string} mode */
  showMode(mode) {
    press(this.mode, mode);
    const why = this.about?.readOnly ? "The agent was started with --read-only, so it stays in plan mode." : "Plan mode is on for every client.";
    say(part("planning"), mode === "mcpPlan" ? `${why} Tools that change files or start commands are refused.` : "");
  }

  /** @param {string} trouble */
  showLink(trouble) {
    judge(part("link"), trouble ? { label: "Disconnected", tone: "bad" } : { label: "Live", tone: "good" });
    explain(part("offline"), trouble);
    document.body.classList.toggle("offline", trouble !== "");
    this.mode.disabled = trouble !== "" || this.about?.readOnly === true;
  }

  /** @param {unknown} error */
  showOffline(error) {
    this.about = undefined;
    const cause =
      error instanceof agent.Refusal
        ? sentence(error.message)
        : "The agent does not answer. Check `bulkhead status` and any forwarded port; this page reconnects by itself.";
    this.showLink(this.heard ? `${cause} What is shown is from ${clock(this.heard)}.` : cause);
  }
}

new Page().run();
