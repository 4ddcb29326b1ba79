// Arguments: Chromium, the operator's token, the rounds, and the URLs of the small and the large host.
import { openPage } from "../../host/internal/api/console/testdata/browser.mjs";

const [chromium, token, rounds, ...urls] = process.argv.slice(2);

/** Each view's address, and a selector that matches once the view has loaded. */
const views = {
  Agents: ["agents", "tbody tr"],
  Graph: ["graph", "svg circle"],
  Messages: ["messages", "tbody tr"],
  "  of one agent": ["messages?agent=agent-7", "tbody tr"],
  "  with a text that none has": ["messages?text=absent", "main .empty"],
  "  and the oldest delivery": ["messages?id=d000000000", ".steps li"],
  "Dead letters": ["dead-letters", "tbody tr"],
};

/**
 * Returns the milliseconds from opening a view until it is painted. It runs in the page.
 * @param {string[]} view
 * @returns {Promise<number>}
 */
async function timeToPaint([address, selector]) {
  const frame = () => new Promise(requestAnimationFrame);
  location.hash = "#/runs";
  while (!document.querySelector('main[data-key="runs"]')) await frame();
  const start = performance.now();
  location.hash = `#/${address}`;
  while (document.querySelector('main[data-key="runs"]') || !document.querySelector(selector)) await frame();
  await frame();
  return performance.now() - start;
}

const { browser, page } = await openPage(chromium);
/** @type {Record<string, number[]>} */
const medians = {};
for (const url of urls) {
  await page.goto(url);
  await page.getByLabel("token").fill(token);
  await page.keyboard.press("Enter");
  await page.locator("main").waitFor();
  for (const [name, view] of Object.entries(views)) {
    const times = [];
    while (times.length < Number(rounds)) times.push(await page.evaluate(timeToPaint, view));
    times.sort((a, b) => a - b);
    medians[name] ??= [];
    medians[name].push(times[Math.floor(times.length / 2)]);
  }
}
await browser.close();

/**
 * @param {string} name
 * @param {string[]} cells
 */
function printRow(name, cells) {
  console.log(name.padEnd(30) + cells.map((cell) => cell.padStart(12)).join(""));
}
printRow("From the key to the paint", ["Small, ms", "Large, ms", "Ratio"]);
for (const [name, [small, large]] of Object.entries(medians)) {
  printRow(name, [small.toFixed(0), large.toFixed(0), (large / small).toFixed(1)]);
}
