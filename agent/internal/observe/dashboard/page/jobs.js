// The list of commands and jobs.

import { call } from "./agent.js";
import { arrange, judge, make, onDeliberateClick, part, Row, say, toast, write } from "./dom.js";
import { count, duration, ending, sentence, size } from "./words.js";

/** @import { Job } from "./agent.js" */

/** How many jobs that have ended are listed before the rest are asked for. */
const endedAtFirst = 3;

class JobRow {
  state = make("span", "badge");
  command = make("span", "subject");
  ports = make("span", "badge info ports");
  memory = make("span", "took memory");
  took = make("span", "took");
  facts = make("p", "quiet");
  output = make("pre", "output");
  advice = make("p", "advice");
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
    this.row.opener.focus(); // The button is about to go.
    const reply = await call("job_stop", { jobId: id });
    this.stopping = false;
    toast(reply.code ? sentence(reply.text) : `Stopped ${id}.`);
  }

  /** @type {(job: Job, hasOutput: boolean) => void} */
  update(job, hasOutput) {
    if (job.endedBy) judge(this.state, ending(job.endedBy, job.exitCode));
    else if (job.paused) judge(this.state, { label: `${job.paused} paused`, tone: "warn" });
    else judge(this.state, { label: "running", tone: "info" });
    write(this.command, job.command);
    const [port, ...otherPorts] = job.ports ?? [];
    say(this.ports, port ? `port ${port}${otherPorts.length ? ` +${otherPorts.length}` : ""}` : "");
    write(this.memory, job.endedBy ? `peak ${size(job.peak)}` : size(job.memory));
    write(this.took, duration(job.durationMs));
    say(this.advice, job.advice ?? "");
    const running = `${job.id} · ${count(job.processes, "process", "processes")} · peak ${size(Math.max(job.peak, job.memory))}`;
    const listening = otherPorts.length ? ` · ports ${job.ports?.join(", ")}` : "";
    write(this.facts, job.endedBy ? job.id : running + listening);

    const label = this.stopping ? "Stopping…" : "Stop";
    say(this.row.action, job.endedBy ? "" : label);
    this.row.action.ariaDisabled = String(this.stopping);
    if (hasOutput) this.writeOutput(job.output);
  }

  /**
   * It follows the end, unless the reader has scrolled up or is selecting.
   * @param {string} text
   */
  writeOutput(text) {
    const { output } = this;
    const selection = getSelection();
    if (selection && !selection.isCollapsed && output.contains(selection.anchorNode)) return;
    const following = output.scrollHeight - output.scrollTop - output.clientHeight < 24;
    write(output, text.replace(/\r\n?/g, "\n").trimEnd() || "(no output)");
    if (following) output.scrollTop = output.scrollHeight;
  }
}

export class Jobs {
  /** @type {Map<string, JobRow>} */
  rows = new Map();
  showAll = false;
  shell = true;

  constructor() {
    part("more-jobs").addEventListener("click", () => {
      this.showAll = !this.showAll;
    });
  }

  /** The jobs whose output is on show. */
  get opened() {
    return [...this.rows].filter(([, { row }]) => row.open).map(([id]) => id);
  }

  /** @type {(jobs: Job[], withOutput: string[]) => void} */
  update(jobs, withOutput) {
    const running = jobs.filter((job) => !job.endedBy).length;
    const spare = jobs.length - running - endedAtFirst;
    const listed = this.showAll ? jobs : jobs.slice(0, running + endedAtFirst);
    this.rows = new Map(
      listed.map((job) => {
        const row = this.rows.get(job.id) ?? new JobRow(job);
        row.update(job, withOutput.includes(job.id));
        return [job.id, row];
      }),
    );
    arrange(
      part("jobs"),
      [...this.rows.values()].map(({ row }) => row.node),
    );
    write(part("job-count"), running ? `${running} running` : "");
    const more = this.showAll ? "Show fewer" : `Show ${spare} more`;
    say(part("more-jobs"), spare > 0 ? more : "");
    const why = this.shell
      ? "Nothing is running. Commands and background jobs appear here as they start."
      : "The shell is off. Start the agent with --shell to let it run commands.";
    say(part("no-jobs"), jobs.length ? "" : why);
  }
}
