// The list of commands and jobs.

import { call } from "./agent.js";
import { byId, element, onDeliberateClick, Row, setBadge, setChildren, setText, setTextOrHide, toast } from "./dom.js";
import { capitalize, countOf, endVerdict, formatDuration, formatSize, showOutput } from "./format.js";

/** @import { Job } from "./agent.js" */

/** How many ended jobs are listed until the user asks for all of them. */
const endedJobsShown = 3;

class JobRow {
  state = element("span", "badge");
  command = element("span", "subject");
  ports = element("span", "badge info ports");
  memory = element("span", "took memory");
  took = element("span", "took");
  facts = element("p", "quiet");
  output = element("pre", "output");
  advice = element("p", "advice");
  stopping = false;

  /** @param {Job} job */
  constructor(job) {
    this.row = new Row([this.state, this.command, this.ports, this.memory, this.took]);
    this.row.open = !job.endedBy;
    this.row.body.append(this.output, this.advice, this.facts);
    this.row.action.classList.add("danger");
    onDeliberateClick(this.row.action, () => this.stop(job.id));
    this.command.title = job.command;
  }

  /** @param {string} id */
  async stop(id) {
    if (this.stopping) return;
    this.stopping = true;
    this.row.opener.focus(); // The Stop button is about to be hidden.
    const reply = await call("job_stop", { jobId: id });
    this.stopping = false;
    toast(reply.code ? capitalize(reply.text) : `Stopped ${id}.`);
  }

  /** @type {(job: Job, hasOutput: boolean) => void} */
  update(job, hasOutput) {
    if (job.endedBy) setBadge(this.state, endVerdict(job.endedBy, job.exitCode));
    else if (job.paused) setBadge(this.state, { label: `${job.paused} paused`, tone: "warn" });
    else setBadge(this.state, { label: "running", tone: "info" });
    setText(this.command, job.command);
    const [port, ...otherPorts] = job.ports ?? [];
    setTextOrHide(this.ports, port ? `port ${port}${otherPorts.length ? ` +${otherPorts.length}` : ""}` : "");
    setText(this.memory, job.endedBy ? `peak ${formatSize(job.peak)}` : formatSize(job.memory));
    setText(this.took, formatDuration(job.durationMs));
    setTextOrHide(this.advice, job.advice ?? "");
    const running = `${job.id} · ${countOf(job.processes, "process", "processes")} · peak ${formatSize(Math.max(job.peak, job.memory))}`;
    const listening = otherPorts.length ? ` · ports ${job.ports?.join(", ")}` : "";
    setText(this.facts, job.endedBy ? job.id : running + listening);

    const label = this.stopping ? "Stopping…" : "Stop";
    setTextOrHide(this.row.action, job.endedBy ? "" : label);
    this.row.action.ariaDisabled = String(this.stopping);
    if (hasOutput) this.writeOutput(job.output);
  }

  /**
   * Updates the output and scrolls to its end, unless the user has scrolled up or is selecting text.
   * @param {string} text
   */
  writeOutput(text) {
    const { output } = this;
    const selection = getSelection();
    if (selection && !selection.isCollapsed && output.contains(selection.anchorNode)) return;
    const following = output.scrollHeight - output.scrollTop - output.clientHeight < 24;
    setText(output, showOutput(text) || "(no output)");
    if (following) output.scrollTop = output.scrollHeight;
  }
}

export class Jobs {
  /** @type {Map<string, JobRow>} */
  rows = new Map();
  showAll = false;
  shell = true;

  constructor() {
    byId("more-jobs").addEventListener("click", () => {
      this.showAll = !this.showAll;
    });
  }

  /** The jobs whose output is visible. */
  get opened() {
    return [...this.rows].filter(([, { row }]) => row.open).map(([id]) => id);
  }

  /** @type {(jobs: Job[], withOutput: string[]) => void} */
  update(jobs, withOutput) {
    const running = jobs.filter((job) => !job.endedBy).length;
    const hiddenCount = jobs.length - running - endedJobsShown;
    const listed = this.showAll ? jobs : jobs.slice(0, running + endedJobsShown);
    this.rows = new Map(
      listed.map((job) => {
        const row = this.rows.get(job.id) ?? new JobRow(job);
        row.update(job, withOutput.includes(job.id));
        return [job.id, row];
      }),
    );
    setChildren(
      byId("jobs"),
      [...this.rows.values()].map(({ row }) => row.node),
    );
    setText(byId("job-count"), running ? `${running} running` : "");
    const more = this.showAll ? "Show fewer" : `Show ${hiddenCount} more`;
    setTextOrHide(byId("more-jobs"), hiddenCount > 0 ? more : "");
    const why = this.shell
      ? "Nothing is running. Commands and background jobs appear here as they start."
      : "The shell is off. Start the agent with --shell to let it run commands.";
    setTextOrHide(byId("no-jobs"), jobs.length ? "" : why);
  }
}
