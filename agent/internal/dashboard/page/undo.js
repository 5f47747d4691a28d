// The dialog that previews an undo and then makes it.

import { call } from "./agent.js";
import { find, part, toast, write, writeDiff } from "./dom.js";
import { sentence } from "./words.js";

/** @import { Reply, Step } from "./agent.js" */

/** @typedef {{id: string, force: boolean, preview: string}} Offer */

export class Undo {
  dialog = find("undo", HTMLDialogElement);
  confirm = find("undo-confirm", HTMLButtonElement);
  /**
   * What the button would do. An answer that arrives for an earlier one is dropped.
   * @type {Offer | undefined}
   */
  offer;

  constructor() {
    part("undo-cancel").addEventListener("click", () => this.dialog.close());
    this.confirm.addEventListener("click", () => this.offer && this.carryOut(this.offer));
  }

  /** @param {Step} step */
  async open(step) {
    const offer = { id: step.id, force: false, preview: "" };
    this.offer = offer;
    write(part("undo-title"), `Undo step ${step.id} and any after it?`);
    write(part("undo-note"), "Working out what would change…");
    write(part("undo-report"), "");
    part("undo-diff").replaceChildren();
    this.arm(false);
    this.dialog.showModal();

    const [preview, diff] = await Promise.all([this.dryRun(offer), call("list_checkpoints", { id: step.id })]);
    if (this.offer !== offer) return;
    if (!diff.code) writeDiff(part("undo-diff"), diff.text);
    this.propose(offer, preview, "Nothing has changed yet. Below are what the undo would do, and what the step did.");
  }

  /** @param {Offer} offer */
  dryRun({ id, force }) {
    return call("restore_checkpoint", { id, force, dryRun: true });
  }

  /** @type {(offer: Offer, preview: Reply, note: string) => void} */
  propose(offer, preview, note) {
    offer.preview = preview.text;
    const refusal = preview.code === "PLAN_MODE" ? "An undo changes files, which plan mode forbids. Switch to Act first." : sentence(preview.text);
    write(part("undo-note"), preview.code ? refusal : note);
    write(part("undo-report"), preview.code ? "" : preview.text);
    this.arm(!preview.code);
  }

  /** @param {boolean} ready */
  arm(ready) {
    const force = this.offer?.force ?? false;
    if (document.activeElement === this.confirm) part("undo-cancel").focus();
    this.confirm.disabled = !ready;
    this.confirm.classList.toggle("danger", force);
    write(this.confirm, force ? "Overwrite and undo" : "Undo");
  }

  /** @param {Offer} offer */
  async carryOut(offer) {
    this.arm(false);
    // The model works on while a person reads, and its new steps would go too.
    const preview = await this.dryRun(offer);
    if (this.offer !== offer || !this.dialog.open) return;
    if (preview.text !== offer.preview) {
      this.propose(offer, preview, "The workspace has changed since the preview, so nothing was undone. This is what would happen now.");
      return;
    }

    const reply = await call("restore_checkpoint", { id: offer.id, force: offer.force });
    if (!reply.code) toast(`Undid step ${offer.id}. The undo is a step too, and can be taken back.`);
    if (this.offer !== offer || !this.dialog.open) {
      if (reply.code) toast(sentence(reply.text));
    } else if (reply.code === "CONFLICT") {
      await this.offerForce(offer, reply);
    } else if (reply.code) {
      write(part("undo-note"), "The undo did not finish.");
      write(part("undo-report"), sentence(reply.text));
    } else {
      this.dialog.close();
    }
  }

  /** @type {(offer: Offer, conflict: Reply) => Promise<void>} */
  async offerForce(offer, conflict) {
    offer.force = true;
    const preview = await this.dryRun(offer);
    if (this.offer !== offer) return;
    this.propose(
      offer,
      preview,
      "Nothing was undone, because files have changed again since. You can overwrite them; what they hold now is saved as a step first.",
    );
    // The first line is advice for a model; the rest names the files.
    if (!preview.code) write(part("undo-report"), `${conflict.text.replace(/^.*\n/, "")}\n\n${preview.text}`);
  }
}
