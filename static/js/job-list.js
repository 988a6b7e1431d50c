// The job list: filters that apply as you type, rows that keep their places, and a selection to act on.

import { LivePage } from "./live-page.js";

const TYPING_PAUSE_MS = 250;
const YEAR_SECONDS = 365 * 86400;
const filters = document.getElementById("filters");

const all = (selector) => [...document.querySelectorAll(selector)];
const selectable = () => all("input[data-can]:enabled");
const selectedFor = (action) => all(`input[data-can~=${action}]:checked`);

const page = new LivePage({
  headers: () => ({ "X-Shown-Jobs": all("[data-job-id]").map((row) => row.dataset.jobId).join() }),
  onUpdate: showSelection,
});

function showSelection() {
  const selected = selectable().filter((box) => box.checked);
  for (const count of all("#selection-count")) count.textContent = `${selected.length || "None"} selected`;
  for (const button of all("[data-needs]")) button.disabled = !selectedFor(button.dataset.needs).length;
  for (const list of all(".selected-names")) {
    const boxes = selectedFor(list.closest("form").dataset.acts);
    list.replaceChildren(...boxes.map((box) => Object.assign(document.createElement("li"), { textContent: box.dataset.name })));
  }
  const selectAll = document.getElementById("select-all");
  if (!selectAll) return;
  selectAll.checked = selected.length > 0 && selected.length === selectable().length;
  selectAll.indeterminate = selected.length > 0 && !selectAll.checked;
}

function applyFilters() {
  const url = new URL(location);
  url.searchParams.delete("page");
  for (const [name, value] of new FormData(filters)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  const isArchive = url.searchParams.has("archived");
  document.querySelector("[data-acts=archive]").hidden = isArchive;
  document.querySelector("[data-acts=restore]").hidden = !isArchive;
  history.replaceState(null, "", url);
  page.load();
}

let typing = 0;
filters?.addEventListener("input", ({ target }) => {
  clearTimeout(typing);
  typing = setTimeout(applyFilters, target.type === "search" ? TYPING_PAUSE_MS : 0);
});
filters?.addEventListener("submit", (event) => {
  event.preventDefault();
  applyFilters();
});

document.getElementById("columns")?.addEventListener("change", ({ currentTarget }) => {
  const keys = new FormData(currentTarget).getAll("column").join(".");
  document.cookie = `job_columns=${keys}; path=/jobs; max-age=${YEAR_SECONDS}; samesite=lax`;
  page.refresh();
});

document.getElementById("jobs").addEventListener("change", ({ target }) => {
  if (target.id === "select-all") for (const box of selectable()) box.checked = target.checked;
  showSelection();
});
document.getElementById("outdated").addEventListener("click", () => page.load());
for (const form of all("form[data-acts]")) {
  // The server sends the browser back to the list that the query describes.
  form.addEventListener("submit", ({ submitter }) => {
    const address = submitter.getAttribute("formaction") ?? form.getAttribute("action");
    submitter.formAction = address.split("?")[0] + location.search;
  });
  form.addEventListener("formdata", ({ formData }) => {
    for (const box of selectedFor(form.dataset.acts)) formData.append(box.name, box.value);
  });
}
showSelection();
