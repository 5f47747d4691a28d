// Finds the words in which two lines differ.

/** @typedef {{text: string, changed: boolean}} Piece */

/** Two lines are compared word by word only up to this product of their lengths, in words. */
const maxComparisons = 40_000;

/** @param {string} line */
const wordsOf = (line) => line.match(/[\p{L}\p{M}\p{N}_]+|\s+|./gsu) ?? [];

/**
 * Says of each word whether it is in the longest sequence that both lists have.
 * @type {(a: string[], b: string[]) => [boolean[], boolean[]]}
 */
function commonWords(a, b) {
  const inA = a.map(() => false);
  const inB = b.map(() => false);
  let [start, endA, endB] = [0, a.length, b.length];
  for (; start < endA && start < endB && a[start] === b[start]; start++) inA[start] = inB[start] = true;
  while (endA > start && endB > start && a[endA - 1] === b[endB - 1]) inA[--endA] = inB[--endB] = true;
  if ((endA - start) * (endB - start) > maxComparisons) return [inA, inB];

  const lengths = new Uint16Array((endA - start + 1) * (endB - start + 1));
  const cell = (/** @type {number} */ i, /** @type {number} */ j) => (i - start) * (endB - start + 1) + j - start;
  const longest = (/** @type {number} */ i, /** @type {number} */ j) => lengths[cell(i, j)] ?? 0;
  for (let i = endA - 1; i >= start; i--) {
    for (let j = endB - 1; j >= start; j--) {
      lengths[cell(i, j)] = a[i] === b[j] ? longest(i + 1, j + 1) + 1 : Math.max(longest(i + 1, j), longest(i, j + 1));
    }
  }
  for (let i = start, j = start; i < endA && j < endB; ) {
    if (a[i] === b[j]) inA[i++] = inB[j++] = true;
    else if (longest(i + 1, j) >= longest(i, j + 1)) i++;
    else j++;
  }
  return [inA, inB];
}

/**
 * Joins words into pieces. A space between two changed words is part of the change.
 * @type {(words: string[], common: boolean[]) => Piece[]}
 */
function piecesOf(words, common) {
  /** @type {Piece[]} */
  const pieces = [];
  words.forEach((text, i) => {
    const changed = !common[i] || (text === " " && common[i - 1] === false && common[i + 1] === false);
    const last = pieces.at(-1);
    if (last?.changed === changed) last.text += text;
    else pieces.push({ text, changed });
  });
  return pieces;
}

/**
 * Splits two lines into what they share and what differs. Lines with no word in common stay whole.
 * @type {(before: string, after: string) => [Piece[], Piece[]]}
 */
export function compareWords(before, after) {
  const [a, b] = [wordsOf(before), wordsOf(after)];
  const [inA, inB] = commonWords(a, b);
  if (!a.some((word, i) => inA[i] && word.trim())) return [[{ text: before, changed: false }], [{ text: after, changed: false }]];
  return [piecesOf(a, inA), piecesOf(b, inB)];
}
