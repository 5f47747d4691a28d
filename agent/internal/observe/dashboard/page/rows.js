// The timeline's rows: one for each item, and a heading for each turn.

import * as agent from "./agent.js";
import { button, element, fillWhenSeen, pathNode, Row, setBadge, setText, setTextOrHide } from "./dom.js";
import { ChangedFiles } from "./files.js";
import { describeGuardAction, formatDuration, formatSize, formatTime, guardReasons, nameStep, showOutput } from "./format.js";
import { pathsOf, subjectOf, verdictOf } from "./items.js";

/**
 * @import { Item, Turn } from "./items.js"
 * @import { Undo } from "./undo.js"
 */

/** A step's diffs start open if it changed at most this many files. */
const maxOpen = 3;

/** @type {(id: string) => Promise<Node[]>} */
async function resultOf(id) {
  const { message, output } = await agent.result(id);
  if (!message && !output) return [element("p", "quiet", "Its message and output are no longer kept.")];
  return [element("p", "message", message ?? ""), element("pre", "printed", showOutput(output ?? ""))];
}

export class ItemRow {
  when = element("span", "when");
  subject = element("span", "subject");
  verdict = element("span", "badge");
  undone = element("span", "badge undone");
  stepName = element("span", "took step");
  reason = element("p", "message");
  files = new ChangedFiles(maxOpen);
  details = element("pre", "");
  facts = element("p", "quiet");
  /** The subject that is drawn, as JSON, and the step whose files are. */
  drawn = { subject: "", step: "" };

  /**
   * @param {Item} item
   * @param {Undo} undo
   */
  constructor(item, undo) {
    this.item = item;
    const tool = element("span", "tool", item.call?.tool ?? item.step?.tool ?? (item.job ? "job ended" : "memory guard"));
    const timed = item.call ?? item.job;
    const took = element("span", "took duration", timed ? formatDuration(timed.durationMs) : "");
    this.row = new Row([this.when, tool, this.subject, this.undone, this.verdict, this.stepName, took], () => this.fill());
    this.node = this.row.node;
    const { result } = item;
    if (result) this.row.body.append(fillWhenSeen(() => resultOf(result)));
    this.row.body.append(this.reason, this.files.node, this.details, this.facts);
    this.row.action.addEventListener("click", () => this.item.step && undo.openStep(this.item.step));
  }

  /** @param {Item} item */
  update(item) {
    this.item = item;
    const { call, step } = item;
    setText(this.when, formatTime(item.time));
    this.drawSubject(subjectOf(item));
    setBadge(this.verdict, verdictOf(item));
    setTextOrHide(this.undone, step?.undone ?? "");
    setTextOrHide(this.stepName, step ? nameStep(step) : call?.checkpoint ? `step ${call.checkpoint}` : "");
    setTextOrHide(this.row.action, step ? "Undo" : "");
    this.row.action.ariaLabel = step ? `Undo ${nameStep(step)}` : null;
    if (this.row.open) this.fill();
  }

  /** @param {ReturnType<typeof subjectOf>} subject */
  drawSubject(subject) {
    if (JSON.stringify(subject) === this.drawn.subject) return;
    this.drawn.subject = JSON.stringify(subject);
    const { text, paths = [], count = 0 } = subject;
    const rest = count > paths.length ? [element("span", "rest", `and ${count - paths.length} more`)] : [];
    this.subject.replaceChildren(element("span", "command", text), element("span", "paths", ...paths.map(pathNode), ...rest));
  }

  fill() {
    const { call: entry, job, step, mergedInto, actions } = this.item;
    const command = entry ?? job;
    const facts = [
      entry && `${entry.client ? `${entry.client} over` : "Over"} ${entry.transport}`,
      command?.jobId,
      command?.peakMemoryBytes && `peak ${formatSize(command.peakMemoryBytes)}`,
      entry?.checkpoint && !step && `step ${entry.checkpoint} ${mergedInto ? `has been merged into ${nameStep(mergedInto)}` : "is no longer kept"}`,
      step?.warning && `this step ${step.warning}`,
    ];
    setTextOrHide(this.facts, facts.filter(Boolean).join(" · "));
    setText(this.reason, [...new Set(actions?.flatMap(({ guard }) => guardReasons[guard.action] ?? []))].join(" "));
    const history = actions?.map(({ time, guard }) => `${formatTime(Date.parse(time))}  ${describeGuardAction(guard)}`);
    setText(this.details, history?.join("\n") ?? (entry ? JSON.stringify(entry.arguments, null, 1).replace(/\n */g, " ") : ""));
    this.fillFiles();
  }

  fillFiles() {
    const { call, step = this.item.mergedInto, mergedInto } = this.item;
    this.files.node.hidden = !step;
    if (!step || this.drawn.step === step.time + step.summary) return;
    this.drawn.step = step.time + step.summary;
    // A merged step also holds the files of other calls.
    const own = mergedInto ? pathsOf(call).map((path) => `/${path.replace(/^\.?\/|\/$/g, "")}/`) : [];
    this.files.keeps = (file) => own.length === 0 || own.some((path) => `${file.path}/`.includes(path));
    this.files.load({ step: step.id });
  }
}

export class TurnHeading {
  action = button("action", "Undo this turn", () => this.turn.mark && this.undo.openTurn(this.turn.mark));

  /**
   * @param {Turn} turn
   * @param {Undo} undo
   */
  constructor(turn, undo) {
    this.turn = turn;
    this.undo = undo;
    const prompt = element("h3", "", turn.prompt);
    const about = element("span", "when", [formatTime(turn.time), turn.client].filter(Boolean).join(" · "));
    this.node = element("li", "turn", element("div", "", about, prompt), this.action);
  }

  /** @param {Turn} turn */
  update(turn) {
    this.turn = turn;
    this.action.hidden = !turn.mark;
  }
}
