// Draws a unified diff, in one column or in two.

import { button, element } from "./dom.js";
import { capitalize, countOf } from "./format.js";
import { compareWords } from "./words.js";

/**
 * @import { FileDiff } from "./agent.js"
 *
 * A line has its number in each version that holds it. A removed and an added line that stand for each other are partners.
 * @typedef {{kind: "hunk" | "same" | "removed" | "added", text: string, crlf?: boolean, before?: number, after?: number, partner?: Line}} Line
 */

/** How many rows are drawn at first, and how many more at each click. */
const [firstRows, moreRows] = [300, 3000];

/** @type {(unified: string) => Line[]} */
function parse(unified) {
  /** @type {Line[]} */
  const lines = [];
  /** @type {Line[]} */
  let unpaired = [];
  let [before, after] = [0, 0];
  for (const raw of unified.split("\n").slice(2, -1)) {
    const crlf = raw.endsWith("\r");
    const text = raw.slice(1, crlf ? -1 : undefined);
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(raw);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    if (hunk || raw[0] === " ") unpaired = [];
    /** @type {Line} */
    let line = { kind: "hunk", text: raw };
    if (raw[0] === " ") line = { kind: "same", text, before: before++, after: after++ };
    else if (raw[0] === "-") {
      line = { kind: "removed", text, crlf, before: before++ };
      unpaired.push(line);
    } else if (raw[0] === "+") {
      line = { kind: "added", text, crlf, after: after++, partner: unpaired.shift() };
      if (line.partner) line.partner.partner = line;
    }
    lines.push(line);
  }
  return lines;
}

/**
 * Gives a line's text with its changed words marked. A line's ending is named only if that has changed.
 * @type {(line: Line) => (Node | string)[]}
 */
function contentOf({ kind, text, crlf, partner }) {
  if (!partner) return [text];
  const pieces = kind === "removed" ? compareWords(text, partner.text)[0] : compareWords(partner.text, text)[1];
  const content = pieces.map((piece) => (piece.changed ? element("mark", "", piece.text) : piece.text));
  return crlf === partner.crlf ? content : [...content, element("mark", "ending", crlf ? "CRLF" : "LF")];
}

/**
 * The style sheet draws the number, so that it is not copied with the text.
 * @param {number | undefined} number
 */
function gutter(number) {
  const node = element("span", "number");
  node.dataset.number = String(number ?? "");
  return node;
}

/** @param {Line} line */
function oneColumnRow(line) {
  const sign = { hunk: "", same: " ", removed: "-", added: "+" }[line.kind];
  return element("div", `line ${line.kind}`, gutter(line.before), gutter(line.after), element("span", "text", sign, ...contentOf(line)));
}

/** @param {Line} line */
function twoColumnRow(line) {
  if (line.kind === "hunk") return oneColumnRow(line);
  /** @type {(shown: Line | undefined, side: "before" | "after") => HTMLElement} */
  const half = (shown, side) =>
    shown?.[side] === undefined
      ? element("div", `line absent ${side}`)
      : element("div", `line ${shown.kind} ${side}`, gutter(shown[side]), element("span", "text", ...contentOf(shown)));
  return element("div", "halves", half(line, "before"), half(line.partner ?? line, "after"));
}

/** @type {(note: string, lines: Line[], rowOf: (line: Line) => Node, heading: Node[]) => Node[]} */
function draw(note, lines, rowOf, heading) {
  const rows = element("div", "diff", ...heading);
  const more = button("more", "", () => add(moreRows));
  /** @param {number} count */
  function add(count) {
    rows.append(...lines.splice(0, count).map(rowOf));
    more.textContent = lines.length > moreRows ? `Show ${moreRows} more of ${lines.length} lines` : `Show the last ${countOf(lines.length, "line")}`;
    more.hidden = lines.length === 0;
  }
  const remark = element("p", "quiet", `${capitalize(note || "there are no lines to show")}.`);
  if (lines.length === 0) return [remark];
  add(firstRows);
  return note ? [remark, rows, more] : [rows, more];
}

/** @param {FileDiff} diff */
export const drawDiff = ({ note, unified }) => draw(note, parse(unified), oneColumnRow, []);

/** @type {(diff: FileDiff, titles: [string, string]) => Node[]} */
export function drawSideBySide({ note, unified }, titles) {
  const lines = parse(unified).filter((line) => line.kind !== "added" || !line.partner);
  return draw(note, lines, twoColumnRow, [element("div", "halves titles", ...titles.map((title) => element("span", "", title)))]);
}
