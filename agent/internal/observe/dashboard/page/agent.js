// What the page asks of the agent. The types mirror those of package dashboard.

/**
 * @typedef {{time: number, used: number, cache: number, limit: number}} Sample
 * @typedef {{file: string, offset: number}} Cursor
 * @typedef {{id: string, time: string, tool: string, summary: string}} Step
 * @typedef {{name: string, holds: boolean, detail: string}} Protection
 * @typedef {{client: string, where: string, text: string}} Snippet
 * @typedef {{text: string, code?: string, partial?: boolean}} Reply
 *
 * @typedef {{action: string, job?: string, process?: string, pid?: number, processBytes?: number,
 *   usedBytes: number, limitBytes: number}} GuardAction
 * @typedef {{time: string, guard: GuardAction}} GuardEntry
 * @typedef {{time: string, client?: string, transport: string, tool: string, arguments: Record<string, unknown> | null,
 *   outcome: string, durationMs: number, checkpoint?: string, exitCode?: number, endedBy?: string,
 *   peakMemoryBytes?: number, jobId?: string}} CallEntry
 * @typedef {{command: string, durationMs: number, exitCode?: number, endedBy: string, peakMemoryBytes?: number,
 *   jobId: string}} JobEnd
 * @typedef {{time: string, job: JobEnd}} JobEntry
 * @typedef {GuardEntry | JobEntry | CallEntry} Entry
 *
 * @typedef {{id: string, command: string, durationMs: number, memory: number, peak: number, processes: number,
 *   paused: number, ports?: number[], output: string, endedBy?: string, exitCode: number, advice?: string}} Job
 * @typedef {{mode: string, memory: Sample, bound: string, samples: Sample[], jobs: Job[], entries: Entry[],
 *   log: Cursor, torn: number, logTrouble?: string}} State
 * @typedef {{version: string, roots: string[], shell: boolean, readOnly: boolean, protections: Protection[],
 *   snippets: Snippet[]}} About
 */

/** The agent answered, and said no. */
export class Refusal extends Error {}

/**
 * @template T
 * @param {string} route
 * @param {object} question
 * @param {number} seconds
 * @returns {Promise<T>}
 */
async function ask(route, question, seconds) {
  const response = await fetch(`dashboard/${route}`, {
    method: "POST",
    body: JSON.stringify(question),
    signal: AbortSignal.timeout(seconds * 1000),
  });
  const answer = await response.json();
  if (!response.ok) throw new Refusal(answer.message);
  return answer;
}

/** @returns {Promise<About>} */
export const about = () => ask("about", { mcp: new URL("mcp", location.href).href }, 30);

/** @type {(query: {log?: Cursor, sampled: number, outputs: string[]}) => Promise<State>} */
export const state = (query) => ask("state", query, 10);

/** @returns {Promise<Step[]>} */
export const steps = () => ask("steps", {}, 60);

/**
 * Calls a tool. It never throws: a failure of any kind has a code.
 * @param {string} tool
 * @param {object} args
 * @returns {Promise<Reply>}
 */
export async function call(tool, args) {
  try {
    return await ask("call", { tool, arguments: args }, 300);
  } catch (error) {
    const text = error instanceof Refusal ? error.message : "The agent did not answer. Once it does, the timeline shows whether this was done.";
    return { code: "UNREACHABLE", text };
  }
}
