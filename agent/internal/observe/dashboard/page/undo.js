// The dialog that previews an undo and then makes it.

import * as agent from "./agent.js";
import { drawSideBySide } from "./diff.js";
import {
  byId,
  byIdAs,
  doubleClickTime,
  element,
  fillWhenSeen,
  onChoice,
  onDeliberateClick,
  pathNode,
  Row,
  setPressed,
  setText,
  toast,
} from "./dom.js";
import { ChangedFiles, FileList } from "./files.js";
import { capitalize, clip, countOf, nameStep } from "./format.js";

/**
 * @import { ChangedFile, Conflict, History, Mark, Reply, Step, StepRange, UndoArguments } from "./agent.js"
 *
 * The dry runs of an undo that skips conflicts and of one that overwrites them. They differ if there are any.
 * @typedef {{skipping: Reply, forced: Reply}} Preview
 *
 * What the button would undo. The range has the changes that it takes back, and done says that it has.
 * @typedef {{title: string, caution?: string, args: UndoArguments, range: StepRange, done: string, preview?: Preview}} PendingUndo
 */

/** The diffs and the conflicts start open if there are at most this many. */
const maxOpen = 3;

/** @type {(args: UndoArguments) => Promise<Preview>} */
async function previewOf(args) {
  const skipping = await agent.call("restore_checkpoint", { ...args, skipConflicts: true, dryRun: true });
  return { skipping, forced: skipping.code ? skipping : await agent.call("restore_checkpoint", { ...args, force: true, dryRun: true }) };
}

/** @param {Preview} preview */
const hasConflicts = ({ skipping, forced }) => skipping.text !== forced.text;

export class Undo {
  dialog = byIdAs("undo", HTMLDialogElement);
  confirm = byIdAs("undo-confirm", HTMLButtonElement);
  force = byIdAs("undo-force", HTMLInputElement);
  conflicts = new FileList((/** @type {Conflict} */ conflict) => this.conflictRow(conflict));
  files = new ChangedFiles(maxOpen);
  /** @type {History} */
  history = { steps: [], marks: [] };
  /** @type {Step | undefined} */
  step;
  /**
   * A reply that arrives for an earlier one is dropped.
   * @type {PendingUndo | undefined}
   */
  pending;
  enableTimer = 0;

  /** @param {() => void} undone is called after each undo. */
  constructor(undone) {
    this.undone = undone;
    byId("undo-versions").append(this.conflicts.node);
    byId("undo-diff").append(this.files.node);
    byId("undo-cancel").addEventListener("click", () => this.dialog.close());
    onChoice(byId("undo-scope"), (scope) => this.step && this.openStep(this.step, scope));
    this.force.addEventListener("change", () => this.pending?.preview && this.showChoice(this.pending.preview));
    onDeliberateClick(this.confirm, () => this.pending && this.restore(this.pending));
  }

  /**
   * Offers to undo a step alone, which is not possible if it stands for several, or with all the later ones.
   * @param {Step} step
   */
  openStep(step, scope = step.last > step.id ? "later" : "only") {
    const [id, name] = [String(step.id), nameStep(step)];
    setPressed(byId("undo-scope"), scope);
    if (scope === "only") this.open({ title: `Undo ${name}?`, args: { id, only: true }, range: { step: step.id }, done: `Undid ${name}.` });
    else
      this.open({ title: `Undo ${name} and all later steps?`, args: { id }, range: { since: String(step.id - 1) }, done: `Undid ${name} onward.` });
    this.step = step;
    byId("undo-scope").hidden = step.last > step.id;
  }

  /** @param {Mark} mark */
  openTurn(mark) {
    const newest = this.history.steps[0]?.last ?? 0;
    const later = this.history.marks.filter(({ prompt, after }) => prompt && after > mark.after && after < newest).length;
    const caution = later ? `The changes of ${countOf(later, "later turn")} go too.` : "";
    const title = `Undo the turn “${clip(mark.prompt ?? "", 60)}”?`;
    this.open({ title, caution, args: { to: mark.name }, range: { since: mark.name }, done: later ? "Undid the turns." : "Undid the turn." });
    byId("undo-scope").hidden = true;
  }

  /** @type {(file: ChangedFile, point: string) => void} */
  openFile({ name, path }, point) {
    const title = `Revert ${name.split("/").findLast(Boolean)} to how it was before step ${Number(point) + 1}?`;
    this.open({ title, args: { to: point, paths: [path] }, range: { since: point }, done: `Reverted ${name}.` });
    byId("undo-scope").hidden = true;
  }

  /** @param {PendingUndo} pending */
  async open(pending) {
    this.pending = pending;
    setText(byId("undo-title"), pending.title);
    this.showMessage("Working out what would change…", "");
    if (!this.dialog.open) {
      this.dialog.showModal();
      byId("undo-cancel").focus(); // The autofocus attribute does not work in an editor's frame.
    }
    const preview = await previewOf(pending.args);
    if (this.pending === pending) this.showPreview(pending, preview, pending.caution || "This is a preview.");
  }

  /**
   * Shows only text, with the undo button disabled.
   * @type {(note: string, report: string) => void}
   */
  showMessage(note, report) {
    setText(byId("undo-note"), note);
    setText(byId("undo-report"), report);
    setText(byId("undo-cancel"), "Cancel");
    for (const id of ["undo-conflicts", "undo-versions", "undo-diff"]) byId(id).hidden = true;
    this.force.checked = false;
    this.setButton("Undo", false);
  }

  /** @type {(pending: PendingUndo, preview: Preview, note: string) => void} */
  showPreview(pending, preview, note) {
    if (preview.skipping.code) {
      this.showMessage(capitalize(preview.skipping.text), "");
      return;
    }
    const choice = " Some files have changed again. They stay as they are unless you overwrite them, which saves them as a step first.";
    this.showMessage(hasConflicts(preview) ? note + choice : note, "");
    pending.preview = preview;
    this.showChoice(preview);
    byId("undo-diff").hidden = false;
    this.files.keeps = (file) => pending.args.paths?.includes(file.path) ?? true;
    this.files.git.hidden = pending.args.paths !== undefined;
    this.files.load(pending.range);
    if (hasConflicts(preview)) this.showConflicts(pending);
  }

  /** @param {PendingUndo} pending */
  async showConflicts(pending) {
    byId("undo-conflicts").hidden = false;
    const conflicts = await agent.conflicts(pending.args).catch(() => []); // The report names them too.
    if (this.pending !== pending) return;
    this.conflicts.show(conflicts);
    byId("undo-versions").hidden = conflicts.length === 0;
  }

  /** @param {Conflict} conflict */
  conflictRow({ name, reason }) {
    const args = this.pending?.args ?? {};
    const row = new Row([element("span", "badge verb warn", "conflict"), element("span", "subject", pathNode(name))]);
    row.open = this.conflicts.files.length <= maxOpen;
    const versions = fillWhenSeen(async () => drawSideBySide(await agent.versions(args, name), ["As it is now", "Would come back"]));
    row.body.append(element("p", "quiet", `${capitalize(reason)}.`), versions);
    return row;
  }

  /** @param {Preview} preview */
  showChoice(preview) {
    const { text } = this.force.checked ? preview.forced : preview.skipping;
    setText(byId("undo-report"), text);
    if (this.force.checked) this.setButton("Overwrite and undo", true);
    else if (hasConflicts(preview)) this.setButton("Undo the rest", !text.startsWith("Dry run: could undo nothing"));
    else this.setButton(this.pending?.args.paths ? "Revert" : "Undo", true);
  }

  /**
   * The button is enabled only after a pause, so that it takes no click that was meant for what was there before.
   * @type {(label: string, enable: boolean) => void}
   */
  setButton(label, enable) {
    if (document.activeElement === this.confirm) byId("undo-cancel").focus();
    clearTimeout(this.enableTimer);
    this.confirm.disabled = true;
    this.confirm.classList.toggle("danger", this.force.checked);
    setText(this.confirm, label);
    if (!enable) return;
    this.enableTimer = setTimeout(() => {
      this.confirm.disabled = false;
    }, doubleClickTime);
  }

  /** @param {PendingUndo} pending */
  async restore(pending) {
    const force = this.force.checked;
    this.setButton("Undoing…", false);
    byId("undo-conflicts").hidden = true;
    // The model may have added steps while the person was reading, and those would be undone too.
    const preview = await previewOf(pending.args);
    if (this.pending !== pending || !this.dialog.open) return;
    if (JSON.stringify(preview) !== JSON.stringify(pending.preview)) {
      this.showPreview(pending, preview, "The workspace has changed since the preview, so nothing was undone. This is what would happen now.");
      return;
    }

    const reply = await agent.call("restore_checkpoint", { ...pending.args, force, skipConflicts: !force && hasConflicts(preview) });
    this.undone();
    const showing = this.pending === pending && this.dialog.open;
    if (!reply.code && !reply.partial) {
      toast(`${pending.done} The undo is a step too, and can be taken back.`);
      if (showing) this.dialog.close();
    } else if (showing) {
      this.showMessage("Not everything was undone.", capitalize(reply.text));
      setText(byId("undo-cancel"), "Close");
    } else {
      toast(capitalize(reply.text));
    }
  }
}
