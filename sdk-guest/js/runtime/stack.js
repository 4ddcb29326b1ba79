// Words what was thrown, with the files and lines that its author knows.

/** @type {[first: number, file: string, line: number][] | undefined} */
let places;

/** @param {number} bundleLine */
function placeOf(bundleLine) {
  places ??= JSON.parse($build.places);
  const [, file = "", line = 0] = places?.findLast(([first]) => first <= bundleLine) ?? [];
  return { file, line };
}

/** @param {{ file: string, line: number }} place */
const placeName = ({ file, line }) => (line ? `${file}:${line}` : file);

const MAX_FRAMES = 8;

// The author's own frame may lie far below a framework's.
Object.assign(Error, { stackTraceLimit: 50 });

/**
 * One line: the message, the plugin's own line that led to it or else the package that threw it, and its causes.
 * @param {unknown} error
 * @returns {string}
 */
export function summarize(error, depth = 0) {
  if (!(error instanceof Error)) return String(error);
  const frames = framesOf(error);
  const frame =
    frames.find(({ line }) => line > 0) ?? frames.find(({ file }, i) => i === 0 && file.includes("node_modules/"));
  const cause = error.cause === undefined || depth === 3 ? "" : `; caused by ${summarize(error.cause, depth + 1)}`;
  return `${error}${frame ? ` (${placeName(frame)})` : ""}${cause}`;
}

/**
 * The summary, and the stack.
 * @param {Error} error
 */
export function describe(error) {
  const frames = framesOf(error).slice(0, MAX_FRAMES);
  return [summarize(error), ...frames.map((frame) => `    at ${frame.name} (${placeName(frame)})`)].join("\n");
}

/** @param {Error} error */
function framesOf(error) {
  return [...String(error.stack).matchAll(/at (.*) \(bundle\.js:(\d+):\d+\)/g)]
    .map(([, name, line]) => ({ name, ...placeOf(Number(line)) }))
    .filter(({ file }) => file !== "" && !file.includes("<stdin>"));
}
