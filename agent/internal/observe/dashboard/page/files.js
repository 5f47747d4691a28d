// Lists of files whose rows open to a diff. The Changes view, the timeline's rows and the undo dialog all use them.

import * as agent from "./agent.js";
import { drawDiff } from "./diff.js";
import { button, element, fillWhenSeen, pathNode, Row, setChildren, setText, setTextOrHide } from "./dom.js";
import { countOf, listSteps } from "./format.js";

/** @import { ChangedFile, Changes, StepRange } from "./agent.js" */

const pageSize = 100;

/**
 * A list that makes its rows a page at a time.
 * @template T
 */
export class FileList {
  list = element("ul", "rows files");
  more = button("more", "", () => {
    this.length += pageSize;
    this.show(this.files);
  });
  node = element("div", "", this.list, this.more);
  /** @type {T[]} */
  files = [];
  /** @type {Map<T, Row>} */
  rows = new Map();
  length = pageSize;

  /** @param {(file: T) => Row} rowOf */
  constructor(rowOf) {
    this.rowOf = rowOf;
    this.more.hidden = true;
  }

  /** @param {T[]} files */
  show(files) {
    this.files = files;
    this.rows = new Map(files.slice(0, this.length).map((file) => [file, this.rows.get(file) ?? this.rowOf(file)]));
    setChildren(
      this.list,
      [...this.rows.values()].map((row) => row.node),
    );
    const rest = files.length - this.length;
    setTextOrHide(this.more, rest > 0 ? `Show ${Math.min(rest, pageSize)} more of ${countOf(rest, "file")}` : "");
  }
}

/** @type {(added: number, removed: number) => HTMLElement} */
const lineCounts = (added, removed) => element("span", "counts", element("span", "plus", `+${added}`), " ", element("span", "minus", `−${removed}`));

/** The files that some steps changed, under a line that sums them up. */
export class ChangedFiles {
  summary = element("p", "summary");
  git = element("pre", "git");
  list = new FileList((/** @type {ChangedFile} */ file) => this.rowOf(file));
  node = element("div", "changed-files", this.summary, this.git, this.list.node);
  /** @type {StepRange} */
  range = {};
  /** @type {Changes | undefined} */
  changes;
  /** @type {(file: ChangedFile) => boolean} */
  keeps = () => true;
  /**
   * Whether rows are open, once the person has chosen. Until then those of a short list are.
   * @type {boolean | undefined}
   */
  expanded;

  /**
   * @param {number} maxOpen is the length of the longest list whose rows start open.
   * @param {(row: Row, file: ChangedFile) => void} [decorate]
   */
  constructor(maxOpen, decorate) {
    this.maxOpen = maxOpen;
    this.decorate = decorate;
  }

  /**
   * Fetches the list part by part. A later call ends an earlier one.
   * @param {StepRange} wanted
   */
  async load(wanted) {
    const range = { ...wanted };
    this.range = range;
    this.changes = undefined;
    this.list.show([]);
    setText(this.git, "");
    this.summary.replaceChildren("Reading the changes…");
    /** @type {ChangedFile[]} */
    let files = [];
    try {
      for (let done = false; !done; ) {
        const part = await agent.changes(range, files.length);
        if (this.range !== range) return;
        files = files.concat(part.files);
        this.changes = { ...part, files };
        this.draw();
        done = files.length >= part.total;
      }
    } catch (error) {
      if (this.range === range) this.summary.replaceChildren(element("span", "", agent.explain(error)));
    }
  }

  draw() {
    if (!this.changes) return;
    const { first, last, files, total, git = [] } = this.changes;
    setText(this.git, git.join("\n"));
    const shown = files.filter(this.keeps);
    this.list.show(shown);
    const sum = (/** @type {"added" | "removed"} */ kind) => shown.reduce((lines, file) => lines + file[kind], 0);
    const count = shown.length === total ? countOf(total, "file") : `${shown.length} of ${countOf(total, "file")}`;
    const steps = first === last ? `step ${first}` : `steps ${first} to ${last}`;
    if (first === 0) this.summary.replaceChildren("No step has changed a file since then.");
    else if (total + git.length === 0) this.summary.replaceChildren(`The changes of ${steps} cancel out.`);
    else
      this.summary.replaceChildren(
        `${count} changed in ${steps}${files.length < total ? ", so far" : ""} `,
        lineCounts(sum("added"), sum("removed")),
      );
  }

  get open() {
    return this.expanded ?? (this.changes?.files.filter(this.keeps).length ?? 0) <= this.maxOpen;
  }

  set open(open) {
    this.expanded = open;
    for (const row of this.list.rows.values()) row.open = open;
  }

  /** @param {ChangedFile} file */
  rowOf(file) {
    const { range } = this;
    const tone = { created: "good", modified: "info", deleted: "bad" }[file.verb];
    const row = new Row([
      element("span", `badge verb ${tone}`, file.verb),
      element("span", "subject", pathNode(file.name)),
      element("span", "took", this.changes?.first === this.changes?.last ? "" : listSteps(file.steps)),
      file.why ? element("span", "took", file.why) : lineCounts(file.added, file.removed),
    ]);
    row.open = this.open;
    const hidden = { note: "the lines of a hidden file are not shown", unified: "" };
    row.body.append(fillWhenSeen(async () => drawDiff(file.path ? await agent.diff(range, file.name) : hidden)));
    this.decorate?.(row, file);
    return row;
  }
}
