// The timeline: calls, the guard's actions and the steps that can be undone.

import { call } from "./agent.js";
import { byId, element, onChoice, Row, setBadge, setChildren, setPressed, setText, setTextOrHide, writeDiff } from "./dom.js";
import { capitalize, describeGuardAction, endVerdict, formatDuration, formatSize, formatTime, guardTone } from "./format.js";

/**
 * @import { CallEntry, Entry, GuardEntry, JobEnd, Step } from "./agent.js"
 * @import { Verdict } from "./format.js"
 *
 * An item is a call with its step if it made one, the end of a job, a step that no
 * call waited for, or a run of the guard's actions. Its key identifies its row across updates.
 * @typedef {{key: Entry | string, time: number, call?: CallEntry, job?: JobEnd, step?: Step, actions?: GuardEntry[]}} Item
 */

const keptEntries = 2000;
const pageSize = 40;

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
  if (job) return endVerdict(job.endedBy, job.exitCode ?? -1);
  if (!entry) return { label: "", tone: "" };
  if (entry.outcome === "partial") return { label: "partly done", tone: "warn" };
  if (entry.outcome !== "ok") return { label: entry.outcome.toLowerCase().replaceAll("_", " "), tone: "bad" };
  if (entry.endedBy) return endVerdict(entry.endedBy, entry.exitCode ?? -1);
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

/** The page's own diffs and dry runs are in the audit log, but are left out of the timeline. */
const isPreview = (/** @type {CallEntry} */ entry) =>
  entry.transport === "dashboard" && (entry.tool === "list_checkpoints" || entry.arguments?.dryRun === true);

/** @type {(entries: Entry[], steps: Step[]) => Item[]} */
function merge(entries, steps) {
  const unmatched = new Map(steps.map((step) => [step.id, step]));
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
    } else if (!isPreview(entry)) {
      const ended = time + entry.durationMs;
      // The time must match too, because a deleted history, or one of other roots, has used the same ids.
      const named = unmatched.get(entry.checkpoint ?? "");
      const step = named && Date.parse(named.time) > time - 1000 && Date.parse(named.time) < ended + 1000 ? named : undefined;
      if (step) unmatched.delete(step.id);
      items.push({ key: entry, time: ended, call: entry, step });
    }
  }
  for (const step of unmatched.values()) items.push({ key: step.id, time: Date.parse(step.time), step });
  return items.reverse().sort((a, b) => b.time - a.time);
}

class ItemRow {
  when = element("span", "when");
  subject = element("span", "subject");
  verdict = element("span", "badge");
  facts = element("p", "quiet");
  details = element("pre", "");
  diff = element("pre", "diff");
  diffLoaded = false;

  /**
   * @param {Item} item
   * @param {(step: Step) => void} undo
   */
  constructor(item, undo) {
    this.item = item;
    const tool = element("span", "tool", item.call?.tool ?? item.step?.tool ?? (item.job ? "job ended" : "memory guard"));
    const timed = item.call ?? item.job;
    const took = element("span", "took", timed ? formatDuration(timed.durationMs) : "");
    this.row = new Row([this.when, tool, this.subject, this.verdict, took], () => {
      this.diffLoaded = false;
      this.fill();
    });
    this.row.body.append(this.diff, this.details, this.facts);
    this.row.action.addEventListener("click", () => this.item.step && undo(this.item.step));
  }

  /** @param {Item} item */
  update(item) {
    this.item = item;
    setText(this.when, formatTime(item.time));
    setText(this.subject, subjectOf(item));
    setBadge(this.verdict, verdictOf(item));
    setTextOrHide(this.row.action, item.step ? "Undo" : "");
    this.row.action.ariaLabel = item.step ? `Undo step ${item.step.id}` : null;
    if (this.row.open) this.fill();
  }

  async fill() {
    const { call: entry, job, step, actions } = this.item;
    const command = entry ?? job;
    const facts = [
      entry && `${entry.client ? `${entry.client} over` : "Over"} ${entry.transport}`,
      command?.jobId,
      command?.peakMemoryBytes && `peak ${formatSize(command.peakMemoryBytes)}`,
      entry?.checkpoint && !step && `step ${entry.checkpoint} is no longer kept`,
      step && `step ${step.id}`,
    ];
    setTextOrHide(this.facts, facts.filter(Boolean).join(" · "));
    const history = actions?.map(({ time, guard }) => `${formatTime(Date.parse(time))}  ${describeGuardAction(guard)}`);
    setText(this.details, history?.join("\n") ?? (entry ? JSON.stringify(entry.arguments, null, 1).replace(/\n */g, " ") : ""));
    if (!step || this.diffLoaded) return;
    this.diffLoaded = true;
    const reply = await call("list_checkpoints", { id: step.id });
    if (reply.code) setText(this.diff, capitalize(reply.text));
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
  length = pageSize;

  /** @param {(step: Step) => void} undo */
  constructor(undo) {
    this.undo = undo;
    onChoice(byId("filter"), (filter) => {
      this.filter = filter;
      setPressed(byId("filter"), filter);
      this.draw();
    });
    byId("older").addEventListener("click", () => {
      this.length += pageSize;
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
    // An open row stays listed, however many newer calls push it down.
    const listed = items.filter((item, i) => i < this.length || this.rows.get(item.key)?.row.open);
    this.rows = new Map(
      listed.map((item) => {
        const row = this.rows.get(item.key) ?? new ItemRow(item, this.undo);
        row.update(item);
        return [item.key, row];
      }),
    );
    setChildren(
      byId("timeline"),
      [...this.rows.values()].map(({ row }) => row.node),
    );
    byId("older").hidden = listed.length === items.length;
    setTextOrHide(byId("no-calls"), items.length ? "" : (filter?.empty ?? ""));
  }
}
