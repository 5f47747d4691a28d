// The timeline: calls, the guard's actions and the steps that can be undone, under the prompts that caused them.

import { byId, byIdAs, element, onChoice, setChildren, setPressed, setTextOrHide } from "./dom.js";
import { itemsOf, turnsOf, verdictOf } from "./items.js";
import { ItemRow, TurnHeading } from "./rows.js";
import { Search } from "./search.js";

/**
 * @import { Entry, History } from "./agent.js"
 * @import { Item, Turn } from "./items.js"
 * @import { Undo } from "./undo.js"
 */

const keptEntries = 2000;
const pageSize = 40;

/** @type {Record<string, {keeps: (item: Item) => boolean, empty: string}>} */
const filters = {
  all: { keeps: () => true, empty: "No calls yet. Connect a client, and each call appears here with what it changed." },
  steps: { keeps: (item) => item.step !== undefined, empty: "No recorded step has changed a file." },
  problems: {
    keeps: (item) => ["bad", "warn"].includes(verdictOf(item).tone),
    empty: "No call or job has failed, and the guard has not had to act.",
  },
};

export class Timeline {
  /** @type {Entry[]} */
  entries = [];
  /** @type {History} */
  history = { steps: [], marks: [] };
  /** @type {Map<Item["key"], ItemRow>} */
  rows = new Map();
  /** @type {Map<Turn["key"], TurnHeading>} */
  headings = new Map();
  beforeTurns = element("li", "turn quiet", "Before these prompts");
  input = byIdAs("search", HTMLInputElement);
  /** @type {Search | undefined} */
  search;
  filter = "all";
  length = pageSize;

  /** @param {Undo} undo */
  constructor(undo) {
    this.undo = undo;
    onChoice(byId("filter"), (filter) => this.setFilter(filter));
    this.input.addEventListener("input", () => this.startSearch());
    byId("older").addEventListener("click", () => {
      this.length += pageSize;
      this.draw();
    });
  }

  /** @param {string} filter */
  setFilter(filter) {
    this.filter = filter;
    setPressed(byId("filter"), filter);
    this.draw();
  }

  startSearch() {
    const text = this.input.value.trim();
    this.search?.cancel();
    this.search = text ? new Search(text, () => this.draw()) : undefined;
    this.length = pageSize;
    this.draw();
  }

  /** @param {number} id */
  showStep(id) {
    this.input.value = `step ${id}`;
    this.input.focus();
    this.startSearch();
    this.setFilter("all");
  }

  /** @param {Entry[]} entries */
  add(entries) {
    if (entries.length === 0) return;
    this.entries = [...this.entries, ...entries].slice(-keptEntries);
    this.search?.extend();
    this.draw();
  }

  /** @param {History} history */
  setHistory(history) {
    if (history.steps[0]?.id !== this.history.steps[0]?.id) this.search?.extend();
    this.history = history;
    this.draw();
  }

  draw() {
    const { search } = this;
    const filter = filters[this.filter];
    const entries = search?.entries ?? this.entries;
    const found = (/** @type {Item} */ item) => !search || typeof item.key !== "number" || search.steps.includes(item.key);
    const items = itemsOf(entries, this.history.steps).filter((item) => found(item) && filter?.keeps(item));
    // An open row stays listed, however many newer calls push it down.
    const listed = items.filter((item, i) => i < this.length || this.rows.get(item.key)?.row.open);
    this.rows = new Map(
      listed.map((item) => {
        const row = this.rows.get(item.key) ?? new ItemRow(item, this.undo);
        row.update(item);
        return [item.key, row];
      }),
    );
    const nodes = this.underHeadings(turnsOf(entries, this.history), items[this.length]?.time ?? 0);
    setChildren(byId("timeline"), nodes);
    byId("older").hidden = listed.length === items.length;
    const empty = search ? search.status || "Nothing in the log matches." : (filter?.empty ?? "");
    setTextOrHide(byId("no-calls"), nodes.length ? "" : empty);
    const omitted = search && search.count > entries.length;
    setTextOrHide(byId("omitted"), omitted ? `These are the newest of ${search.count} matches. Add a word to reach older ones.` : "");
  }

  /**
   * Puts each turn's heading above its rows. A turn with no row has one only if it is in the
   * entries, nothing is filtered out, and it is newer than the rows that are not yet listed.
   * @type {(turns: Turn[], listedAfter: number) => Element[]}
   */
  underHeadings(turns, listedAfter) {
    const groups = Map.groupBy(this.rows.values(), ({ item }) => turns.find((turn) => turn.time <= item.time));
    const nodesOf = (/** @type {Turn | undefined} */ turn) => groups.get(turn)?.map((row) => row.node) ?? [];
    const shown = turns.filter((turn) => groups.has(turn) || (typeof turn.key !== "string" && this.filter === "all" && turn.time > listedAfter));
    const before = this.headings;
    this.headings = new Map();
    const nodes = shown.flatMap((turn) => {
      const heading = before.get(turn.key) ?? new TurnHeading(turn, this.undo);
      heading.update(turn);
      this.headings.set(turn.key, heading);
      return [heading.node, ...nodesOf(turn)];
    });
    const earlier = nodesOf(undefined);
    return [...nodes, ...(nodes.length && earlier.length ? [this.beforeTurns] : []), ...earlier];
  }
}
