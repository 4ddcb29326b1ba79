import { chromium } from "playwright-core";

// Without these, Chromium looks for Google's servers.
const args = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

/** @param {string} executablePath */
export async function openPage(executablePath) {
  const browser = await chromium.launch({ executablePath, args });
  const page = await browser.newPage({ viewport: { width: 1360, height: 820 }, locale: "en-GB" });
  page.setDefaultTimeout(60_000);
  return { browser, page };
}
