// Formats errors, with the bundle's lines mapped back to the author's files and lines.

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
const MAX_CAUSES = 3;

// The author's own frame may lie far below a framework's.
Object.assign(Error, { stackTraceLimit: 50 });

/**
 * Describes an error in one line: its message, its place and its causes. The place is the plugin's own line that
 * led to the error, or else the package that threw it.
 * @param {unknown} error
 * @returns {string}
 */
export function summarize(error, depth = 0) {
  if (!(error instanceof Error)) return String(error);
  const frames = framesOf(error);
  const frame =
    frames.find(({ line }) => line > 0) ?? frames.find(({ file }, i) => i === 0 && file.includes("node_modules/"));
  const cause =
    error.cause === undefined || depth === MAX_CAUSES ? "" : `; caused by ${summarize(error.cause, depth + 1)}`;
  const place = frame ? ` (${placeName(frame)})` : "";
  return `${error}${place}${cause}`;
}

/**
 * Returns an error's summary, followed by its stack.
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
