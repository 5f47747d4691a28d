// The chart of memory against its limit, and the figures above it.

import { byId, byIdAs, onChoice, setPressed, setText } from "./dom.js";
import { countOf, describeGuardAction, formatSize, formatTime, guardTone } from "./format.js";

/** @import { GuardAction, Sample, State } from "./agent.js" */

const longestRange = 900_000;
/** If two samples are more milliseconds apart than this, sampling had stopped, and the line is broken there. */
const maxSampleGap = 3000;
const margin = { top: 22, right: 16, bottom: 24, left: 66 };
const markShapes = { warn: "m-5 -4h10l-5 9z", good: "m-5 4h10l-5 -9z", bad: "m0 -7l7 7l-7 7l-7 -7z" };

/** @type {(tag: string, attributes: Record<string, string | number>, text?: string) => SVGElement} */
function svgElement(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  setText(node, text);
  return node;
}

/** @param {Sample[]} samples */
function splitAtGaps(samples) {
  /** @type {Sample[][]} */
  const runs = [];
  let last = Number.NEGATIVE_INFINITY;
  for (const sample of samples) {
    if (sample.time - last > maxSampleGap) runs.push([]);
    runs.at(-1)?.push(sample);
    last = sample.time;
  }
  return runs;
}

export class Chart {
  /** @type {Sample[]} */
  samples = [];
  /** @type {{time: number, guard: GuardAction}[]} */
  marks = [];
  /** @type {Sample} */
  now = { time: 0, used: 0, cache: 0, limit: 0 };
  bound = "";
  range = 180_000;
  /** @type {number | undefined} */
  pointer;
  svg = byIdAs("chart", SVGSVGElement);

  constructor() {
    onChoice(byId("range"), (seconds) => {
      this.range = Number(seconds) * 1000;
      setPressed(byId("range"), seconds);
      this.draw();
    });
    for (const type of /** @type {const} */ (["pointermove", "pointerleave"])) {
      this.svg.addEventListener(type, (event) => {
        this.pointer = type === "pointermove" ? event.clientX - this.svg.getBoundingClientRect().left : undefined;
        this.draw();
      });
    }
    new ResizeObserver(() => this.draw()).observe(this.svg);
  }

  /** The time of the newest sample that the page has. */
  get sampled() {
    return this.samples.at(-1)?.time ?? 0;
  }

  /** @param {State} state */
  update(state) {
    this.now = state.memory;
    this.bound = state.bound;
    const marks = state.entries.flatMap((entry) => ("guard" in entry ? { time: Date.parse(entry.time), guard: entry.guard } : []));
    const recent = (/** @type {{time: number}} */ { time }) => time > this.now.time - longestRange;
    this.samples = [...this.samples, ...state.samples].filter(recent);
    this.marks = [...this.marks, ...marks].filter(recent);
    this.draw();
  }

  draw() {
    const { now, range } = this;
    if (now.limit === 0) return;
    const shown = (/** @type {{time: number}} */ { time }) => time >= now.time - range;
    const marks = this.marks.filter(shown);
    const samples = this.withReadingsAt(marks).filter(shown);
    const peak = Math.max(...samples.map((sample) => sample.used));
    this.writeFigures(peak, marks.length);

    const { width, height } = this.svg.getBoundingClientRect();
    const [left, right, floor] = [margin.left, width - margin.right, height - margin.bottom];
    const ceiling = Math.max(now.limit, peak);
    const x = (/** @type {number} */ time) => right - ((now.time - time) / range) * (right - left);
    const y = (/** @type {number} */ bytes) => floor - Math.min(1, bytes / ceiling) * (floor - margin.top);

    const nodes = [];
    for (const share of [0, 0.25, 0.5, 0.75, 1]) {
      const level = Math.round(y(now.limit * share)) + 0.5;
      nodes.push(svgElement("text", { x: left - 8, y: level + 4, "text-anchor": "end" }, share ? formatSize(now.limit * share) : "0"));
      if (share < 1) nodes.push(svgElement("path", { class: "grid", d: `M${left} ${level}H${right}` }));
    }
    for (const third of [0, 1, 2, 3]) {
      const seconds = (range * third) / 3000;
      const label = third === 0 ? "now" : `${seconds < 60 ? `${seconds} s` : `${seconds / 60} min`} ago`;
      const anchor = ["end", "middle", "middle", "start"][third] ?? "";
      nodes.push(svgElement("text", { x: x(now.time - seconds * 1000), y: height - 7, "text-anchor": anchor }, label));
    }
    for (const run of splitAtGaps(samples)) {
      const line = (/** @type {(sample: Sample) => number} */ bytes) => run.map((s) => `${x(s.time).toFixed(1)} ${y(bytes(s)).toFixed(1)}`).join("L");
      const base = `V${floor}H${x(run[0]?.time ?? 0)}z`;
      const used = line((s) => s.used);
      nodes.push(
        svgElement("path", { class: "cache", d: `M${line((s) => s.used + s.cache)}${base}` }),
        svgElement("path", { class: "used", d: `M${used}${base}` }),
        svgElement("path", { class: "edge", d: `M${used}` }),
      );
    }
    nodes.push(
      svgElement("path", { class: "limit", d: `M${left} ${Math.round(y(now.limit)) + 0.5}H${right}` }),
      svgElement("text", { class: "limit-label", x: right, y: y(now.limit) - 7, "text-anchor": "end" }, `Limit of ${this.bound}`),
    );
    for (const { time, guard } of marks) {
      const tone = guardTone(guard.action);
      nodes.push(svgElement("path", { class: `mark ${tone}`, d: `M${x(time)} ${y(guard.usedBytes)}${markShapes[tone]}` }));
    }

    const { pointer } = this;
    const under = (/** @type {{time: number}} */ { time }) => pointer !== undefined && Math.abs(x(time) - pointer) < 5;
    const [mark, sample] = [marks.findLast(under), samples.findLast(under)];
    const pointed = mark ?? sample;
    if (pointed) nodes.push(svgElement("path", { class: "pointer", d: `M${x(pointed.time)} ${margin.top}V${floor}` }));
    const reading = mark ? describeGuardAction(mark.guard) : sample && `${formatSize(sample.used)} in use, ${formatSize(sample.cache)} of cache`;
    setText(byId("reading"), pointed ? `${formatTime(pointed.time)}: ${reading}` : "");
    this.svg.replaceChildren(...nodes);
  }

  /**
   * The guard reads far more often than the chart does, so the reading that it
   * acted on may be a peak that no sample caught.
   * @param {{time: number, guard: GuardAction}[]} marks
   */
  withReadingsAt(marks) {
    const readings = marks.flatMap(({ time, guard }) => {
      if (guard.limitBytes !== this.now.limit) return []; // The action was another guard's, under its own budget.
      const near = this.samples.find((sample) => sample.time >= time) ?? this.now;
      return { time, used: guard.usedBytes, cache: near.cache, limit: guard.limitBytes };
    });
    return [...this.samples, ...readings, this.now].sort((a, b) => a.time - b.time);
  }

  /** @type {(peak: number, actions: number) => void} */
  writeFigures(peak, actions) {
    const { used, cache, limit } = this.now;
    const headroom = Math.max(0, limit - used);
    setText(byId("used"), formatSize(used));
    setText(byId("cache"), formatSize(cache));
    setText(byId("headroom"), formatSize(headroom));
    setText(byId("peak"), `${formatSize(peak)} · ${Math.round((100 * peak) / limit)}%`);
    byId("headroom").className = headroom < limit / 10 ? "bad" : "";
    this.svg.ariaLabel = `Memory over time: a peak of ${formatSize(peak)} against a limit of ${formatSize(limit)}, and ${countOf(actions, "action")} of the guard`;
  }
}
