// The dialog that previews an undo and then makes it.

import { call } from "./agent.js";
import { doubleClickTime, find, onDeliberateClick, part, toast, write, writeDiff } from "./dom.js";
import { sentence } from "./words.js";

/** @import { Reply, Step } from "./agent.js" */

/**
 * The dry runs of an undo, without and with force. They differ if there are conflicts.
 * @typedef {{plain: Reply, forced: Reply}} Preview
 * @typedef {{id: string, preview?: Preview}} Offer
 */

/** @type {(id: string) => Promise<Preview>} */
async function previewOf(id) {
  const dryRun = (/** @type {boolean} */ force) => call("restore_checkpoint", { id, force, dryRun: true });
  const plain = await dryRun(false);
  return { plain, forced: plain.code ? plain : await dryRun(true) };
}

export class Undo {
  dialog = find("undo", HTMLDialogElement);
  confirm = find("undo-confirm", HTMLButtonElement);
  force = find("undo-force", HTMLInputElement);
  /**
   * What the button would undo. An answer that arrives for an earlier offer is dropped.
   * @type {Offer | undefined}
   */
  offer;
  enabling = 0;

  constructor() {
    part("undo-cancel").addEventListener("click", () => this.dialog.close());
    this.force.addEventListener("change", () => this.offer?.preview && this.showChoice(this.offer.preview));
    onDeliberateClick(this.confirm, () => this.offer && this.carryOut(this.offer));
  }

  /** @param {Step} step */
  async open(step) {
    const offer = { id: step.id };
    this.offer = offer;
    write(part("undo-title"), `Undo step ${step.id} and any after it?`);
    this.showOnly("Working out what would change…", "");
    part("undo-diff").replaceChildren();
    this.dialog.showModal();

    const [preview, diff] = await Promise.all([previewOf(step.id), call("list_checkpoints", { id: step.id })]);
    if (this.offer !== offer) return;
    if (!diff.code) writeDiff(part("undo-diff"), diff.text);
    this.propose(offer, preview, "Nothing has changed yet. Below are what the undo would do, and what the step did.");
  }

  /**
   * Shows text, and offers nothing.
   * @type {(note: string, report: string) => void}
   */
  showOnly(note, report) {
    write(part("undo-note"), note);
    write(part("undo-report"), report);
    part("undo-conflicts").hidden = true;
    this.force.checked = false;
    this.setButton(false);
  }

  /** @type {(offer: Offer, preview: Preview, note: string) => void} */
  propose(offer, preview, note) {
    const { plain, forced } = preview;
    if (plain.code) {
      this.showOnly(plain.code === "PLAN_MODE" ? "An undo changes files, which plan mode forbids. Switch to Act first." : sentence(plain.text), "");
      return;
    }
    const conflicts = plain.text !== forced.text;
    const choice = " Some files have changed again, so the undo goes ahead only if you choose to overwrite them. They are saved as a step first.";
    this.showOnly(conflicts ? note + choice : note, "");
    offer.preview = preview;
    part("undo-conflicts").hidden = !conflicts;
    this.showChoice(preview);
  }

  /** @param {Preview} preview */
  showChoice({ plain, forced }) {
    write(part("undo-report"), this.force.checked ? forced.text : plain.text);
    this.setButton(this.force.checked || plain.text === forced.text);
  }

  /**
   * The button is enabled only after a pause, so that it takes no click that was meant for what was there before.
   * @param {boolean} enable
   */
  setButton(enable) {
    if (document.activeElement === this.confirm) part("undo-cancel").focus();
    clearTimeout(this.enabling);
    this.confirm.disabled = true;
    this.confirm.classList.toggle("danger", this.force.checked);
    write(this.confirm, this.force.checked ? "Overwrite and undo" : "Undo");
    if (!enable) return;
    this.enabling = setTimeout(() => {
      this.confirm.disabled = false;
    }, doubleClickTime);
  }

  /** @param {Offer} offer */
  async carryOut(offer) {
    const force = this.force.checked;
    this.setButton(false);
    part("undo-conflicts").hidden = true;
    // The model works on while a person reads, and its new steps would go too.
    const preview = await previewOf(offer.id);
    if (this.offer !== offer || !this.dialog.open) return;
    if (JSON.stringify(preview) !== JSON.stringify(offer.preview)) {
      this.propose(offer, preview, "The workspace has changed since the preview, so nothing was undone. This is what would happen now.");
      return;
    }

    const reply = await call("restore_checkpoint", { id: offer.id, force });
    const showing = this.offer === offer && this.dialog.open;
    if (!reply.code && !reply.partial) {
      toast(`Undid step ${offer.id}. The undo is a step too, and can be taken back.`);
      if (showing) this.dialog.close();
    } else if (showing) {
      this.showOnly("Not everything was undone.", sentence(reply.text));
    } else {
      toast(sentence(reply.text));
    }
  }
}
