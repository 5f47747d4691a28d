// The Changes view: the net change since a point, file by file.

import { button, byId, byIdAs, element, setText, setTextOrHide } from "./dom.js";
import { ChangedFiles } from "./files.js";
import { clip, formatTime, listSteps, nameStep } from "./format.js";

/**
 * @import { ChangedFile, History, Mark } from "./agent.js"
 * @import { Row } from "./dom.js"
 * @import { Undo } from "./undo.js"
 */

const maxOpen = 25;

/** @param {Mark} mark */
function describeMark({ name, prompt, client }) {
  if (prompt) return `“${clip(prompt, 70)}”`;
  return client ? `${client}'s first call` : name;
}

/**
 * Lists the points that can be chosen, as a group's label and its options' texts and values.
 * @type {(history: History) => [string, [string, string][]][]}
 */
function pointsOf({ steps, marks }) {
  /** @type {(mark: Mark) => [string, string]} */
  const option = (mark) => [`${describeMark(mark)} · ${formatTime(Date.parse(mark.time))}`, mark.name];
  return [
    ["Before a prompt", marks.filter((mark) => mark.prompt).map(option)],
    ["Marks", marks.filter((mark) => !mark.prompt).map(option)],
    ["Before a step", steps.map((step) => [`before ${nameStep(step)}: ${clip(step.summary, 60)}`, String(step.id - 1)])],
  ];
}

export class ChangesView {
  since = byIdAs("since", HTMLSelectElement);
  files = new ChangedFiles(maxOpen, (row, file) => this.addButtons(row, file));
  /** The points that are offered, as JSON. */
  offered = "";
  newest = 0;

  /**
   * @param {Undo} undo
   * @param {(id: number) => void} showStep
   */
  constructor(undo, showStep) {
    this.undo = undo;
    this.showStep = showStep;
    byId("changes").append(this.files.node);
    this.since.addEventListener("change", () => this.load());
    byId("refresh").addEventListener("click", () => this.load());
    const filter = byIdAs("file-filter", HTMLInputElement);
    filter.addEventListener("input", () => {
      const wanted = filter.value.trim().toLowerCase();
      this.files.keeps = (file) => file.name.toLowerCase().includes(wanted);
      this.files.draw();
      this.showState();
    });
    byId("expand").addEventListener("click", () => {
      this.files.open = !this.files.open;
      this.showState();
    });
  }

  /** Counting lines is costly, so the list is fetched only while it is in view, and is not polled. */
  async load() {
    if (byId("changes").hidden) return;
    byId("stale").hidden = true;
    await this.files.load({ since: this.since.value });
    this.showState();
  }

  /** @param {History} history */
  update(history) {
    const newest = history.steps[0]?.last ?? 0;
    const grown = newest > this.newest;
    this.newest = newest;
    if (grown && this.files.changes?.total === 0) this.load();
    else this.showState();
    if (document.activeElement !== this.since || !this.offered) this.offer(pointsOf(history));
  }

  /** @param {ReturnType<typeof pointsOf>} points */
  offer(points) {
    if (JSON.stringify(points) === this.offered) return;
    this.offered = JSON.stringify(points);
    const groups = points.map(([label, options]) => {
      const nodes = options.map(([text, value]) => Object.assign(element("option", "", text), { value }));
      return Object.assign(element("optgroup", "", ...nodes), { label, hidden: options.length === 0 });
    });
    const chosen = this.since.value;
    this.since.replaceChildren(new Option("the start", ""), ...groups);
    this.since.value = chosen;
    if (this.since.selectedIndex >= 0) return;
    this.since.value = ""; // The point is no longer kept.
    this.load();
  }

  showState() {
    const { changes } = this.files;
    byId("stale").hidden = !changes?.total || changes.last >= this.newest;
    setText(byId("expand"), this.files.open ? "Collapse all" : "Expand all");
    const doubt = changes?.doubtful && `This may include edits that somebody else made during ${listSteps(changes.doubtful)}.`;
    setTextOrHide(byId("doubt"), doubt ?? "");
  }

  /** @type {(row: Row, file: ChangedFile) => void} */
  addButtons(row, file) {
    row.body.append(element("p", "chips", ...file.steps.map((id) => button("chip", `Step ${id}`, () => this.showStep(id)))));
    if (!file.path || file.why?.startsWith("not covered")) return;
    const point = String((this.files.changes?.first ?? 1) - 1);
    setTextOrHide(row.action, "Revert");
    row.action.ariaLabel = `Revert ${file.name}`;
    row.action.addEventListener("click", () => this.undo.openFile(file, point));
  }
}
