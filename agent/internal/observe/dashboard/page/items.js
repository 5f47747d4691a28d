// Makes the timeline's items from the log's entries and the steps, and says what each one is about.

import { describeCause, endVerdict, guardTone } from "./format.js";

/**
 * @import { CallEntry, Entry, GuardEntry, History, JobEnd, Mark, Step } from "./agent.js"
 * @import { Verdict } from "./format.js"
 *
 * An item is a call with its step if it made one, the end of a job, a step that no
 * call waited for, or a run of the guard's actions. Its key identifies its row across updates.
 * mergedInto is the step that a call's own has become a part of.
 * @typedef {{key: Entry | number, time: number, call?: CallEntry, job?: JobEnd, result?: string, step?: Step, mergedInto?: Step,
 *   actions?: GuardEntry[]}} Item
 *
 * A turn is a person's prompt, and lasts until the next. It has a mark if it changed files and can be undone.
 * @typedef {{key: Entry | string, time: number, prompt: string, client?: string, mark?: Mark}} Turn
 */

/** @type {(entry: Entry) => boolean} */
export const isPrompt = (entry) => "tool" in entry && entry.transport === "hook" && entry.tool === "prompt";

/**
 * The time must match too, because a deleted history, or one of other roots, has used the same ids.
 * @type {(entry: CallEntry, steps: Step[]) => Step | undefined}
 */
function stepOf(entry, steps) {
  const [id, began] = [Number(entry.checkpoint), Date.parse(entry.time)];
  const step = id ? steps.find((step) => step.id <= id && id <= step.last) : undefined;
  return step && Date.parse(step.time) > began - 1000 && Date.parse(step.began) < began + entry.durationMs + 1000 ? step : undefined;
}

/**
 * Lists the items, newest first.
 * @type {(entries: Entry[], steps: Step[]) => Item[]}
 */
export function itemsOf(entries, steps) {
  const unmatched = new Set(steps);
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
      items.push({ key: entry, time, job: entry.job, result: entry.result });
    } else if (!isPrompt(entry)) {
      const step = stepOf(entry, steps);
      const item = { key: entry, time: time + entry.durationMs, call: entry, result: entry.result };
      if (step && step.last > step.id) items.push({ ...item, mergedInto: step });
      else items.push(step && unmatched.delete(step) ? { ...item, step } : item);
    }
  }
  for (const step of unmatched) items.push({ key: step.id, time: Date.parse(step.time), step });
  return items.reverse().sort((a, b) => b.time - a.time);
}

/**
 * Lists the turns, newest first. A mark stands in for a prompt that is older than the entries.
 * @type {(entries: Entry[], history: History) => Turn[]}
 */
export function turnsOf(entries, { steps, marks }) {
  const undoable = marks.filter((mark) => mark.prompt && mark.after < (steps[0]?.last ?? 0));
  /** @type {Turn[]} */
  const turns = entries.flatMap((entry) => {
    if (!("tool" in entry) || !isPrompt(entry)) return [];
    const time = Date.parse(entry.time);
    // If a turn changes nothing, the next one takes over the name of its mark.
    const mark = undoable.find((mark) => mark.name === entry.arguments?.mark && Date.parse(mark.time) <= time + entry.durationMs + 1);
    return { key: entry, time, prompt: String(entry.arguments?.prompt ?? ""), client: entry.client, mark };
  });
  for (const mark of undoable) {
    if (!turns.some((turn) => turn.mark === mark)) turns.push({ key: mark.name, time: Date.parse(mark.time), prompt: mark.prompt ?? "", mark });
  }
  return turns.reverse().sort((a, b) => b.time - a.time);
}

/** @type {(item: Item) => Verdict} */
export function verdictOf({ call: entry, job, actions }) {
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

/** @type {(values: unknown[]) => string[]} */
const stringsIn = (values) => values.flat().filter((value) => typeof value === "string");

/** @type {(entry: CallEntry | undefined) => string[]} */
export const pathsOf = (entry) => stringsIn(["path", "file_path", "paths", "source", "destination"].map((name) => entry?.arguments?.[name]));

/**
 * Gives a line of text, the first paths that the item changed or was given, and how many paths there are.
 * @type {(item: Item) => {text: string, paths?: string[], count?: number}}
 */
export function subjectOf({ call: entry, job, step, actions }) {
  if (actions) {
    const tally = Map.groupBy(actions, ({ guard }) => guard.action.replace("_", " "));
    const names = new Set(actions.flatMap(({ guard }) => guard.process ?? []));
    const counts = [...tally].map(([action, all]) => `${all.length} ${action}`).join(", ");
    return { text: counts + (names.size ? `: ${[...names].join(", ")}` : "") + actions.map(({ guard }) => describeCause(guard)).join("") };
  }
  const command = job?.command ?? stringsIn([entry?.arguments?.command])[0];
  if (step) return { text: command ?? step.subject, paths: step.files, count: step.fileCount };
  if (command !== undefined) return { text: command };
  const [paths, all] = [pathsOf(entry), stringsIn(Object.values(entry?.arguments ?? {}))];
  return all.length > paths.length ? { text: all.join("  ") } : { text: "", paths: paths.slice(0, 3), count: paths.length };
}
