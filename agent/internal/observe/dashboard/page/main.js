// Polls the agent and updates the page, while the page is visible.

import { AboutPanels } from "./about.js";
import * as agent from "./agent.js";
import { ChangesView } from "./changes.js";
import { Chart } from "./chart.js";
import { byId, byIdAs, onChoice, setBadge, setPressed, setTextOrHide, setTextWithCode, toast } from "./dom.js";
import { capitalize, countOf, formatTime } from "./format.js";
import { isPrompt } from "./items.js";
import { Jobs } from "./jobs.js";
import { Timeline } from "./timeline.js";
import { Undo } from "./undo.js";

const pollInterval = 500;
const retryInterval = 1500;
/** Steps are also polled, because `bulkhead undo` and other agents add steps without this agent's knowledge. */
const listStepsInterval = 5000;

class Page {
  chart = new Chart();
  jobs = new Jobs();
  undo = new Undo(() => {
    this.changes.load();
  });
  timeline = new Timeline(this.undo);
  changes = new ChangesView(this.undo, (id) => {
    this.showView("activity");
    this.timeline.showStep(id);
  });
  panels = new AboutPanels();
  mode = byIdAs("mode", HTMLFieldSetElement);

  /**
   * Fetched again after a lost connection, because the agent may have restarted.
   * @type {agent.About | undefined}
   */
  about;
  /** @type {agent.Cursor | undefined} */
  log;
  lastReplyAt = 0;
  torn = 0;
  running = "";
  stepsDue = 0;
  listing = false;
  errors = { log: "", steps: "" };

  async run() {
    setTextOrHide(byId("offline"), "");
    byId("offline").classList.remove("late");
    byIdAs("api-docs", HTMLAnchorElement).search = location.search;
    onChoice(byId("view"), (view) => this.showView(view));
    addEventListener("hashchange", () => this.showView(location.hash.slice(1)));
    this.showView(location.hash.slice(1));
    onChoice(this.mode, async (mode) => {
      const reply = await agent.call("set_mode", { mode });
      if (reply.code) toast(capitalize(reply.text));
      else this.showMode(mode);
    });
    for (;;) {
      let pause = pollInterval;
      try {
        if (!document.hidden || !this.lastReplyAt) await this.refresh();
      } catch (error) {
        this.showOffline(error);
        pause = retryInterval;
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
    this.lastReplyAt = Date.now();
    this.chart.update(state);
    this.jobs.update(state.jobs, outputs);
    this.timeline.add(state.entries);
    this.showMode(state.mode);
    this.showConnection("");

    const running = state.jobs.flatMap((job) => (job.endedBy ? [] : job.id)).join();
    if (running !== this.running || state.entries.some((entry) => "checkpoint" in entry || isPrompt(entry))) this.stepsDue = 0;
    this.running = running;
    if (Date.now() > this.stepsDue && !this.listing) this.listSteps();
    this.torn += state.torn;
    const gap = state.logTrouble ?? (this.torn ? `${countOf(this.torn, "line")} of the log could not be read.` : "");
    this.errors.log = gap && `The timeline is incomplete: ${gap}`;
    setTextOrHide(byId("log-trouble"), this.errors.log || this.errors.steps);
  }

  async listSteps() {
    this.listing = true;
    this.stepsDue = Date.now() + listStepsInterval;
    try {
      const history = await agent.steps();
      this.undo.history = history;
      this.timeline.setHistory(history);
      this.changes.update(history);
      this.errors.steps = "";
    } catch (error) {
      if (error instanceof agent.Refusal) this.errors.steps = `The steps cannot be listed: ${error.message}`;
    }
    this.listing = false;
  }

  /**
   * The view is kept in the URL, so that it outlasts a reload.
   * @param {string} view
   */
  showView(view) {
    const changes = view === "changes";
    history.replaceState(null, "", location.pathname + location.search + (changes ? "#changes" : ""));
    setPressed(byId("view"), changes ? "changes" : "activity");
    byId("activity").hidden = changes;
    byId("changes").hidden = !changes;
    this.changes.load();
  }

  /** @param {string} mode */
  showMode(mode) {
    setPressed(this.mode, mode);
    const notice = this.about?.readOnly
      ? "The agent was started with --read-only, so it stays in plan mode. Nothing may change files or start commands."
      : "Plan mode is on for every client. Tools that change files or start commands are refused, but you can still undo here.";
    setTextOrHide(byId("planning"), mode === "mcpPlan" ? notice : "");
  }

  /** @param {string} problem */
  showConnection(problem) {
    setBadge(byId("link"), problem ? { label: "Disconnected", tone: "bad" } : { label: "Live", tone: "good" });
    setTextWithCode(byId("offline"), problem);
    document.body.classList.toggle("offline", problem !== "");
    this.mode.disabled = problem !== "" || this.about?.readOnly === true;
  }

  /** @param {unknown} error */
  showOffline(error) {
    this.about = undefined;
    const cause =
      error instanceof agent.Refusal
        ? capitalize(error.message)
        : "The agent does not answer. Check `bulkhead status` and any forwarded port; this page reconnects by itself.";
    this.showConnection(this.lastReplyAt ? `${cause} What is shown is from ${formatTime(this.lastReplyAt)}.` : cause);
  }
}

new Page().run();
