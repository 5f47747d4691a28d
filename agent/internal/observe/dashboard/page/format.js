// Formats numbers, times and untrusted text for display.

/**
 * Spells out the characters that would hide or reorder the text around them.
 * @param {string} text
 */
export function escapeInvisible(text) {
  return text.replace(/[^\P{Cc}\n\t]|[\p{Bidi_Control}\u200b\u2028\u2029\u2060\ufeff]/gu, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length <= 2 ? `\\x${code.padStart(2, "0")}` : `\\u${code.padStart(4, "0")}`;
  });
}

/** @param {number} bytes */
export function formatSize(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  const value = bytes / 1024 ** power;
  return `${Number(value.toFixed(value < 100 ? 1 : 0))} ${units[power]}`;
}

/** @param {number} ms */
export function formatDuration(ms) {
  if (ms < 0.05) return "< 0.1 ms";
  if (ms < 999.5) return `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(ms < 10_000 ? 1 : 0)} s`;
  const minutes = Math.floor(ms / 60_000);
  return minutes < 60 ? `${minutes} min ${Math.floor(ms / 1000) % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const day = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

/** @param {number} time */
export function formatTime(time) {
  return day.format(time) === day.format() ? timeOfDay.format(time) : `${day.format(time)} ${timeOfDay.format(time)}`;
}

/** @type {(n: number, one: string, many?: string) => string} */
export const countOf = (n, one, many = `${one}s`) => `${n} ${n === 1 ? one : many}`;

/** @param {string} text */
export const capitalize = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/**
 * Makes one line of at most about that length.
 * @type {(text: string, length: number) => string}
 */
export function clip(text, length) {
  const characters = [...text.replace(/\s+/g, " ")];
  return characters.slice(0, length).join("") + (characters.length > length ? "…" : "");
}

/** @param {string} output */
export const showOutput = (output) => output.replace(/\r\n?/g, "\n").trimEnd();

/** @param {import("./agent.js").Step} step */
export const nameStep = ({ id, last }) => (id === last ? `step ${id}` : `steps ${id} to ${last}`);

/** @param {number[]} ids */
export function listSteps(ids) {
  if (ids.length > 4) return `${ids.length} steps from ${ids[0]} to ${ids.at(-1)}`;
  return `${ids.length === 1 ? "step" : "steps"} ${ids.join(", ")}`;
}

/** @typedef {{label: string, tone: "" | "good" | "info" | "warn" | "bad"}} Verdict */

/**
 * @param {string} endedBy
 * @param {number} exitCode
 * @returns {Verdict}
 */
export function endVerdict(endedBy, exitCode) {
  switch (endedBy) {
    case "exit":
      return exitCode < 0 ? { label: "ended", tone: "" } : { label: `exit ${exitCode}`, tone: exitCode === 0 ? "good" : "bad" };
    case "cancelled":
      return { label: "stopped", tone: "" };
    case "memory_guard":
      return { label: "ended by the guard", tone: "bad" };
    case "oom_killer":
      return { label: "killed by the kernel", tone: "bad" };
    default:
      return { label: endedBy.replaceAll("_", " "), tone: "bad" };
  }
}

/** @type {(action: string) => "good" | "warn" | "bad"} */
export function guardTone(action) {
  if (action === "resumed") return "good";
  return action === "paused" || action === "delayed" ? "warn" : "bad";
}

/** @type {Record<string, string>} */
export const guardReasons = {
  delayed: "Too little memory was free to start a command, so it had to wait.",
  refused: "Memory stayed short, so the command was not started.",
  paused: "Memory was running short, so the guard paused some processes to let the others finish.",
  ended: "Memory was about to run out, so the guard ended the command. The command's own row has the figures and what to try.",
  kernel_killed: "Memory ran out before the guard could act, and the kernel killed a process.",
};

/** @param {import("./agent.js").GuardAction} guard */
export const describeCause = ({ cause }) => (cause ? `, to make room for ${cause}` : "");

/** @param {import("./agent.js").GuardAction} guard */
export function describeGuardAction(guard) {
  const process = guard.process ? `${guard.process} (pid ${guard.pid}, ${formatSize(guard.processBytes ?? 0)})` : "a new command";
  const job = guard.job ? ` in ${guard.job}` : "";
  const memory = `${formatSize(guard.usedBytes)} of ${formatSize(guard.limitBytes)}`;
  return `${guard.action.replace("_", " ")} ${process}${job}, at ${memory}${describeCause(guard)}`;
}
