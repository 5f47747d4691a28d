// The dialog that previews an undo and then makes it.

import { call } from "./agent.js";
import { byId, byIdAs, doubleClickTime, onDeliberateClick, setText, toast, writeDiff } from "./dom.js";
import { capitalize } from "./format.js";

/** @import { Reply, Step } from "./agent.js" */

/**
 * The dry runs of an undo, without and with force. They differ if there are conflicts.
 * @typedef {{plain: Reply, forced: Reply}} Preview
 * @typedef {{id: string, preview?: Preview}} PendingUndo
 */

/** @type {(id: string) => Promise<Preview>} */
async function previewOf(id) {
  const dryRun = (/** @type {boolean} */ force) => call("restore_checkpoint", { id, force, dryRun: true });
  const plain = await dryRun(false);
  return { plain, forced: plain.code ? plain : await dryRun(true) };
}

export class Undo {
  dialog = byIdAs("undo", HTMLDialogElement);
  confirm = byIdAs("undo-confirm", HTMLButtonElement);
  force = byIdAs("undo-force", HTMLInputElement);
  /**
   * What the button would undo. A reply that arrives for an earlier one is dropped.
   * @type {PendingUndo | undefined}
   */
  pending;
  enableTimer = 0;

  constructor() {
    byId("undo-cancel").addEventListener("click", () => this.dialog.close());
    this.force.addEventListener("change", () => this.pending?.preview && this.showChoice(this.pending.preview));
    onDeliberateClick(this.confirm, () => this.pending && this.restore(this.pending));
  }

  /** @param {Step} step */
  async open(step) {
    const pending = { id: step.id };
    this.pending = pending;
    setText(byId("undo-title"), `Undo step ${step.id} and any after it?`);
    this.showMessage("Working out what would change…", "");
    byId("undo-diff").replaceChildren();
    this.dialog.showModal();

    const [preview, diff] = await Promise.all([previewOf(step.id), call("list_checkpoints", { id: step.id })]);
    if (this.pending !== pending) return;
    if (!diff.code) writeDiff(byId("undo-diff"), diff.text);
    this.showPreview(pending, preview, "Nothing has changed yet. Below are what the undo would do, and what the step did.");
  }

  /**
   * Shows text, with the undo button disabled.
   * @type {(note: string, report: string) => void}
   */
  showMessage(note, report) {
    setText(byId("undo-note"), note);
    setText(byId("undo-report"), report);
    byId("undo-conflicts").hidden = true;
    this.force.checked = false;
    this.setButton(false);
  }

  /** @type {(pending: PendingUndo, preview: Preview, note: string) => void} */
  showPreview(pending, preview, note) {
    const { plain, forced } = preview;
    if (plain.code) {
      this.showMessage(
        plain.code === "PLAN_MODE" ? "An undo changes files, which plan mode forbids. Switch to Act first." : capitalize(plain.text),
        "",
      );
      return;
    }
    const conflicts = plain.text !== forced.text;
    const choice = " Some files have changed again, so the undo goes ahead only if you choose to overwrite them. They are saved as a step first.";
    this.showMessage(conflicts ? note + choice : note, "");
    pending.preview = preview;
    byId("undo-conflicts").hidden = !conflicts;
    this.showChoice(preview);
  }

  /** @param {Preview} preview */
  showChoice({ plain, forced }) {
    setText(byId("undo-report"), this.force.checked ? forced.text : plain.text);
    this.setButton(this.force.checked || plain.text === forced.text);
  }

  /**
   * The button is enabled only after a pause, so that it takes no click that was meant for what was there before.
   * @param {boolean} enable
   */
  setButton(enable) {
    if (document.activeElement === this.confirm) byId("undo-cancel").focus();
    clearTimeout(this.enableTimer);
    this.confirm.disabled = true;
    this.confirm.classList.toggle("danger", this.force.checked);
    setText(this.confirm, this.force.checked ? "Overwrite and undo" : "Undo");
    if (!enable) return;
    this.enableTimer = setTimeout(() => {
      this.confirm.disabled = false;
    }, doubleClickTime);
  }

  /** @param {PendingUndo} pending */
  async restore(pending) {
    const force = this.force.checked;
    this.setButton(false);
    byId("undo-conflicts").hidden = true;
    // The model may have added steps while the person was reading, and those would be undone too.
    const preview = await previewOf(pending.id);
    if (this.pending !== pending || !this.dialog.open) return;
    if (JSON.stringify(preview) !== JSON.stringify(pending.preview)) {
      this.showPreview(pending, preview, "The workspace has changed since the preview, so nothing was undone. This is what would happen now.");
      return;
    }

    const reply = await call("restore_checkpoint", { id: pending.id, force });
    const showing = this.pending === pending && this.dialog.open;
    if (!reply.code && !reply.partial) {
      toast(`Undid step ${pending.id}. The undo is a step too, and can be taken back.`);
      if (showing) this.dialog.close();
    } else if (showing) {
      this.showMessage("Not everything was undone.", capitalize(reply.text));
    } else {
      toast(capitalize(reply.text));
    }
  }
}
