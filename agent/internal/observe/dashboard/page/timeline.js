// The timeline: calls, the guard's actions and the steps that can be undone.

import { call } from "./agent.js";
import { arrange, judge, make, onChoice, part, press, Row, say, write, writeDiff } from "./dom.js";
import { clock, duration, ending, guardAction, guardTone, sentence, size } from "./words.js";

/**
 * @import { CallEntry, Entry, GuardEntry, JobEnd, Step } from "./agent.js"
 * @import { Verdict } from "./words.js"
 *
 * An item is a call with its step if it made one, the end of a job, a step that no
 * call waited for, or a run of the guard's actions. Its key is what its row stands for.
 * @typedef {{key: Entry | string, time: number, call?: CallEntry, job?: JobEnd, step?: Step, actions?: GuardEntry[]}} Item
 */

const keptEntries = 2000;
const rowsAtOnce = 40;

/** @type {Record<string, {keeps: (item: Item) => boolean, empty: string}>} */
const filters = {
  all: { keeps: () => true, empty: "No calls yet. Connect a client, and each call appears here with what it changed." },
  changes: { keeps: (item) => item.step !== undefined, empty: "No recorded step has changed a file." },
  problems: {
    keeps: (item) => ["bad", "warn"].includes(verdictOf(item).tone),
    empty: "No call or job has failed, and the guard has not had to act.",
  },
};

/** @type {(item: Item) => Verdict} */
function verdictOf({ call: entry, job, actions }) {
  if (actions) {
    const worst = actions.findLast(({ guard }) => guardTone(guard.action) === "bad");
    if (worst) return { label: worst.guard.action.replace("_", " "), tone: "bad" };
    return { label: actions.every(({ guard }) => guard.action === "delayed") ? "delayed" : "paced", tone: "warn" };
  }
  if (job) return ending(job.endedBy, job.exitCode ?? -1);
  if (!entry) return { label: "", tone: "" };
  if (entry.outcome === "partial") return { label: "partly done", tone: "warn" };
  if (entry.outcome !== "ok") return { label: entry.outcome.toLowerCase().replaceAll("_", " "), tone: "bad" };
  if (entry.endedBy) return ending(entry.endedBy, entry.exitCode ?? -1);
  if (entry.transport === "dashboard") return { label: "from the dashboard", tone: "" };
  return { label: entry.jobId ? "job" : "", tone: "info" };
}

/** @type {(item: Item) => string} */
function subjectOf({ call: entry, job, step, actions }) {
  if (actions) {
    const tally = Map.groupBy(actions, ({ guard }) => guard.action.replace("_", " "));
    const names = new Set(actions.flatMap(({ guard }) => guard.process ?? []));
    return [...tally].map(([action, all]) => `${all.length} ${action}`).join(", ") + (names.size ? `: ${[...names].join(", ")}` : "");
  }
  if (job) return job.command;
  const args = entry?.arguments ?? {};
  if (typeof args.command === "string") return args.command;
  if (step) return step.summary;
  return Object.values(args)
    .flat()
    .filter((value) => typeof value === "string")
    .join("  ");
}

/** The page's own looking around is in the log, and would only clutter the page. */
const isLook = (/** @type {CallEntry} */ entry) =>
  entry.transport === "dashboard" && (entry.tool === "list_checkpoints" || entry.arguments?.dryRun === true);

/** @type {(entries: Entry[], steps: Step[]) => Item[]} */
function merge(entries, steps) {
  const unclaimed = new Map(steps.map((step) => [step.id, step]));
  /** @type {Item[]} */
  const items = [];
  for (const entry of entries) {
    const time = Date.parse(entry.time);
    if ("guard" in entry) {
      const last = items.at(-1);
      if (last?.actions && last.actions[0]?.guard.job === entry.guard.job) {
        last.actions.push(entry);
        last.time = time;
      } else items.push({ key: entry, time, actions: [entry] });
    } else if ("job" in entry) {
      items.push({ key: entry, time, job: entry.job });
    } else if (!isLook(entry)) {
      const ended = time + entry.durationMs;
      // A history that was deleted, or is of other roots, has used the same ids.
      const named = unclaimed.get(entry.checkpoint ?? "");
      const step = named && Date.parse(named.time) > time - 1000 && Date.parse(named.time) < ended + 1000 ? named : undefined;
      if (step) unclaimed.delete(step.id);
      items.push({ key: entry, time: ended, call: entry, step });
    }
  }
  for (const step of unclaimed.values()) items.push({ key: step.id, time: Date.parse(step.time), step });
  return items.reverse().sort((a, b) => b.time - a.time);
}

class ItemRow {
  when = make("span", "when");
  subject = make("span", "subject");
  verdict = make("span", "badge");
  facts = make("p", "quiet");
  details = make("pre", "");
  diff = make("pre", "diff");
  diffed = false;

  /**
   * @param {Item} item
   * @param {(step: Step) => void} undo
   */
  constructor(item, undo) {
    this.item = item;
    const tool = make("span", "tool", item.call?.tool ?? item.step?.tool ?? (item.job ? "job ended" : "memory guard"));
    const timed = item.call ?? item.job;
    const took = make("span", "took", timed ? duration(timed.durationMs) : "");
    this.row = new Row([this.when, tool, this.subject, this.verdict, took], () => {
      this.diffed = false;
      this.fill();
    });
    this.row.body.append(this.diff, this.details, this.facts);
    this.row.action.addEventListener("click", () => this.item.step && undo(this.item.step));
  }

  /** @param {Item} item */
  update(item) {
    this.item = item;
    write(this.when, clock(item.time));
    write(this.subject, subjectOf(item));
    judge(this.verdict, verdictOf(item));
    say(this.row.action, item.step ? "Undo" : "");
    this.row.action.ariaLabel = item.step ? `Undo step ${item.step.id}` : null;
    if (this.row.open) this.fill();
  }

  async fill() {
    const { call: entry, job, step, actions } = this.item;
    const command = entry ?? job;
    const facts = [
      entry && `${entry.client ? `${entry.client} over` : "Over"} ${entry.transport}`,
      command?.jobId,
      command?.peakMemoryBytes && `peak ${size(command.peakMemoryBytes)}`,
      entry?.checkpoint && !step && `step ${entry.checkpoint} is no longer kept`,
      step && `step ${step.id}`,
    ];
    say(this.facts, facts.filter(Boolean).join(" · "));
    const history = actions?.map(({ time, guard }) => `${clock(Date.parse(time))}  ${guardAction(guard)}`);
    write(this.details, history?.join("\n") ?? (entry ? JSON.stringify(entry.arguments, null, 1).replace(/\n */g, " ") : ""));
    if (!step || this.diffed) return;
    this.diffed = true;
    const reply = await call("list_checkpoints", { id: step.id });
    if (reply.code) write(this.diff, sentence(reply.text));
    else writeDiff(this.diff, reply.text);
  }
}

export class Timeline {
  /** @type {Entry[]} */
  entries = [];
  /** @type {Step[]} */
  steps = [];
  /** @type {Map<Item["key"], ItemRow>} */
  rows = new Map();
  filter = "all";
  length = rowsAtOnce;

  /** @param {(step: Step) => void} undo */
  constructor(undo) {
    this.undo = undo;
    onChoice(part("filter"), (filter) => {
      this.filter = filter;
      press(part("filter"), filter);
      this.draw();
    });
    part("older").addEventListener("click", () => {
      this.length += rowsAtOnce;
      this.draw();
    });
  }

  /** @param {Entry[]} entries */
  add(entries) {
    this.entries = [...this.entries, ...entries].slice(-keptEntries);
    if (entries.length > 0) this.draw();
  }

  /** @param {Step[]} steps */
  setSteps(steps) {
    this.steps = steps;
    this.draw();
  }

  draw() {
    const filter = filters[this.filter];
    const items = merge(this.entries, this.steps).filter((item) => filter?.keeps(item));
    // A row that is being read stays, however many calls push it down.
    const listed = items.filter((item, i) => i < this.length || this.rows.get(item.key)?.row.open);
    this.rows = new Map(
      listed.map((item) => {
        const row = this.rows.get(item.key) ?? new ItemRow(item, this.undo);
        row.update(item);
        return [item.key, row];
      }),
    );
    arrange(
      part("timeline"),
      [...this.rows.values()].map(({ row }) => row.node),
    );
    part("older").hidden = listed.length === items.length;
    say(part("no-calls"), items.length ? "" : (filter?.empty ?? ""));
  }
}
