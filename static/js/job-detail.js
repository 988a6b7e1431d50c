// A job's page. The URL says which attempt, task, run and stream are on show; the server draws them.

import { LivePage } from "./live-page.js";
import { LogFinder } from "./log-finder.js";
import { LogViewer } from "./log-viewer.js";

const logElement = document.getElementById("log-viewer");
const pickers = logElement.querySelectorAll("[data-pick]");
const log = new LogViewer(logElement);
const finder = new LogFinder(logElement, log);
const page = new LivePage({
  getsParts: true,
  isCalm: () => !document.querySelector("[data-wait-reasons]"), // estimates move without a hint
  onUpdate: showChosenLog,
});

function showChosenLog() {
  const chosen = document.getElementById("runs").dataset;
  log.placeholder = chosen.logPlaceholder;
  if (chosen.logUrl === log.url) return;
  for (const picker of pickers) picker.value = chosen[picker.dataset.pick];
  finder.close();
  log.open(chosen.logUrl);
}

function go(url) {
  history.pushState(null, "", url);
  return page.load();
}

// These links change the page in place. A value in data-swap names the element to bring into view.
document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[data-swap], .pagination a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  await go(link.href);
  document.getElementById(link.dataset.swap)?.scrollIntoView({ block: "nearest" });
});
addEventListener("popstate", () => page.load());

for (const picker of pickers) {
  picker.addEventListener("change", () => {
    const url = new URL(location);
    url.searchParams.set(picker.dataset.pick, picker.value);
    if (picker.dataset.pick === "task") url.searchParams.delete("run");
    go(url);
  });
}

document.getElementById("stop-form")?.addEventListener("submit", ({ target }) => {
  target.action = new URL(target.action).pathname + location.search;
});
showChosenLog();
