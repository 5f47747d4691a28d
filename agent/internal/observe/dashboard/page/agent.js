// The page's requests to the agent. The types mirror those of package dashboard.

import { capitalize } from "./format.js";

/**
 * @typedef {{time: number, used: number, cache: number, limit: number}} Sample
 * @typedef {{file: string, offset: number}} Cursor
 * @typedef {{name: string, holds: boolean, detail: string}} Protection
 * @typedef {{client: string, where: string, text: string}} Snippet
 * @typedef {{text: string, code?: string, partial?: boolean}} Reply
 *
 * @typedef {{action: string, job?: string, process?: string, pid?: number, processBytes?: number,
 *   cause?: string, usedBytes: number, limitBytes: number}} GuardAction
 * @typedef {{time: string, guard: GuardAction}} GuardEntry
 * @typedef {{time: string, client?: string, transport: string, tool: string, arguments: Record<string, unknown> | null,
 *   outcome: string, durationMs: number, checkpoint?: string, exitCode?: number, endedBy?: string,
 *   peakMemoryBytes?: number, jobId?: string, result?: string}} CallEntry
 * @typedef {{command: string, durationMs: number, exitCode?: number, endedBy: string, peakMemoryBytes?: number,
 *   jobId: string}} JobEnd
 * @typedef {{time: string, job: JobEnd, result?: string}} JobEntry
 * @typedef {GuardEntry | JobEntry | CallEntry} Entry
 * @typedef {{entries: Entry[], count: number, steps: number[], log: Cursor}} Matches
 * @typedef {{message?: string, output?: string}} Result
 *
 * @typedef {{id: number, last: number, began: string, time: string, tool: string, subject: string, summary: string,
 *   warning?: string, undone?: string, files?: string[], fileCount: number}} Step
 * @typedef {{name: string, after: number, time: string, client?: string, prompt?: string}} Mark
 * @typedef {{steps: Step[], marks: Mark[]}} History
 * @typedef {{step?: number, since?: string}} StepRange
 * @typedef {{name: string, path: string, verb: "created" | "modified" | "deleted", steps: number[], added: number,
 *   removed: number, why?: string}} ChangedFile
 * @typedef {{first: number, last: number, files: ChangedFile[], total: number, git?: string[], doubtful?: number[]}} Changes
 * @typedef {{note: string, unified: string}} FileDiff
 * @typedef {{id?: string, only?: boolean, to?: string, paths?: string[]}} UndoArguments
 * @typedef {{name: string, reason: string}} Conflict
 *
 * @typedef {{id: string, command: string, durationMs: number, memory: number, peak: number, processes: number,
 *   paused: number, ports?: number[], output: string, endedBy?: string, exitCode: number, advice?: string}} Job
 * @typedef {{mode: string, memory: Sample, bound: string, samples: Sample[], jobs: Job[], entries: Entry[],
 *   log: Cursor, torn: number, logTrouble?: string}} State
 * @typedef {{version: string, roots: string[], shell: boolean, readOnly: boolean, protections: Protection[],
 *   snippets: Snippet[]}} About
 */

/** An error reply from the agent, as opposed to a network failure. */
export class Refusal extends Error {}

/** @param {unknown} error */
export const explain = (error) => (error instanceof Refusal ? capitalize(error.message) : "The agent did not answer.");

/**
 * @template T
 * @param {string} route
 * @param {object} request
 * @param {number} seconds
 * @returns {Promise<T>}
 */
async function post(route, request, seconds) {
  const response = await fetch(`dashboard/${route}${location.search}`, {
    method: "POST",
    body: JSON.stringify(request),
    signal: AbortSignal.timeout(seconds * 1000),
  });
  const answer = await response.json();
  if (!response.ok) throw new Refusal(answer.message);
  return answer;
}

/** @returns {Promise<About>} */
export const about = () => post("about", { mcp: new URL("mcp", location.href).href }, 30);

/** @type {(query: {log?: Cursor, sampled: number, outputs: string[]}) => Promise<State>} */
export const state = (query) => post("state", query, 10);

/** @returns {Promise<History>} */
export const steps = () => post("steps", {}, 60);

/** @type {(text: string, log?: Cursor) => Promise<Matches>} */
export const search = (text, log) => post("search", { text, log }, 60);

/** @type {(id: string) => Promise<Result>} */
export const result = (id) => post("result", { id }, 60);

/** @type {(range: StepRange, from: number) => Promise<Changes>} */
export const changes = (range, from) => post("changes", { ...range, from }, 60);

/** @type {(range: StepRange, name: string) => Promise<FileDiff>} */
export const diff = (range, name) => post("diff", { ...range, name }, 60);

/** @type {(undo: UndoArguments) => Promise<Conflict[]>} */
export const conflicts = (undo) => post("conflicts", undo, 60);

/** @type {(undo: UndoArguments, name: string) => Promise<FileDiff>} */
export const versions = (undo, name) => post("versions", { ...undo, name }, 60);

/**
 * Calls a tool. It never throws: a failure of any kind has a code.
 * @param {string} tool
 * @param {object} args
 * @returns {Promise<Reply>}
 */
export async function call(tool, args) {
  try {
    return await post("call", { tool, arguments: args }, 300);
  } catch (error) {
    const text = error instanceof Refusal ? error.message : "The agent did not answer. Once it does, the timeline shows whether this was done.";
    return { code: "UNREACHABLE", text };
  }
}
