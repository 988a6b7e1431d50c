// The submission form. Each action posts the whole form, and the server answers with the form to show next.
import { FolderRefused, packFolder } from "./submission-folder.js";
import { followInput, resetAmounts, startRoles, takeOffer } from "./submission-skus.js";
import { goToLine, numberLines } from "./submission-yaml.js";

const SUMMARY_DELAY_MS = 250;
const MAX_FILE_BYTES = 2 ** 20;

let form = document.getElementById("submission");
let summaryTimer;
let summaryRequest;

class Failure extends Error {}

async function post(action, { files = {}, signal } = {}) {
  const body = new FormData(form);
  body.set("action", action);
  for (const [name, file] of Object.entries(files)) body.set(name, file);
  // Signing in again, in another tab, changes the token.
  const token = document.cookie.match(/(?:^|; )[\w-]*csrf\w*=([^;]+)/)?.[1];
  if (token) body.set("csrfmiddlewaretoken", token);
  const headers = { Accept: "application/json, */*" };
  const response = await fetch(location.pathname, { method: "POST", body, headers, signal });
  if (response.redirected || response.status === 403) {
    throw new Failure("You are signed out. Sign in again in another tab, then try again here.");
  }
  return response;
}

function stopSummarising() {
  clearTimeout(summaryTimer);
  summaryRequest?.abort();
}

function summariseSoon() {
  stopSummarising();
  summaryTimer = setTimeout(async () => {
    summaryRequest = new AbortController();
    const panel = form.querySelector("[data-summary]");
    try {
      const response = await post("summarise", { signal: summaryRequest.signal });
      if (!response.ok) throw new Failure();
      panel.innerHTML = await response.text();
    } catch (error) {
      if (error.name !== "AbortError") panel.textContent = error instanceof Failure && error.message || "The totals could not be updated.";
    }
  }, SUMMARY_DELAY_MS);
}

async function save(response) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await response.blob());
  link.download = response.headers.get("Content-Disposition").match(/"(.*)"/)[1];
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function focusAfter(action, focusedId) {
  const [verb, section] = action.split(":");
  const wrong = form.querySelector("[aria-invalid=true], [data-section-error]");
  const problems = form.querySelector("[data-problems]");
  if (problems) {
    const target = wrong && !problems.querySelector("li") ? wrong : problems;
    target.focus({ preventScroll: true });
    target.scrollIntoView({ block: "center" });
  } else if (verb === "add") {
    [...form.querySelectorAll(`[data-row="${section}"]`)].at(-1).querySelector("[type=text]").focus();
  } else {
    document.getElementById(verb === "remove" ? `add-${section}` : focusedId)?.focus({ preventScroll: true });
  }
}

function show(html, action, focusedId) {
  const fresh = new DOMParser().parseFromString(html, "text/html").getElementById("submission");
  if (!fresh) throw new Failure("The server could not handle that. Nothing here was lost: try again.");
  for (const { id } of form.querySelectorAll("details[open]")) fresh.querySelector(`#${id}`)?.setAttribute("open", "");
  form.replaceWith(fresh);
  form = fresh;
  start();
  focusAfter(action, focusedId);
}

function setBusy(isBusy) {
  // Whatever was typed during an action would be lost when its answer replaces the form.
  for (const input of form.querySelectorAll("[type=text], textarea")) input.readOnly = isBusy;
  form.ariaBusy = isBusy ? "true" : null;
}

async function act(action, readFiles) {
  if (form.ariaBusy) return;
  const focusedId = document.activeElement.id;
  const failure = form.querySelector("[data-failure]");
  failure.hidden = true;
  setBusy(true);
  try {
    const response = await post(action, { files: await readFiles?.() });
    // The form stays busy while the job's page loads, so that another click does nothing.
    if (action === "submit" && response.ok) return location.assign((await response.json()).url);
    if (response.headers.has("Content-Disposition")) await save(response);
    else show(await response.text(), action, focusedId);
  } catch (error) {
    const isForUsers = error instanceof Failure || error instanceof FolderRefused;
    failure.textContent = isForUsers ? error.message : "Roost cannot be reached. Nothing here was lost: try again.";
    failure.hidden = false;
    failure.scrollIntoView({ block: "nearest" });
  }
  setBusy(false);
}

async function showLine(line) {
  if (!form.elements.yaml) {
    const problems = form.querySelector("[data-problems]");
    await act("show-yaml");
    if (!form.elements.yaml) return;
    form.querySelector(".with-sidebar > .stack").prepend(problems);
    numberLines(form);
  }
  goToLine(form, line);
}

function onClick({ target }) {
  const button = target.closest("button");
  if (!button) return;
  if (button.dataset.action) act(button.dataset.action);
  else if (button.dataset.line) showLine(Number(button.dataset.line));
  else if ("import" in button.dataset) form.querySelector("[data-file]").click();
  else if ("chooseFolder" in button.dataset) form.querySelector("[data-folder]").click();
  else if ("takeSku" in button.dataset) takeOffer(form, button.dataset);
  else if ("resetAmounts" in button.dataset) {
    resetAmounts(form, button.closest("[data-role]"));
    summariseSoon();
  }
}

function onInput({ target }) {
  if (target.type === "file") return;
  target.removeAttribute("aria-invalid");
  document.getElementById(`${target.id}_error`)?.remove();
  if (target.name === "yaml") numberLines(form);
  else followInput(form, target);
  summariseSoon();
}

function start() {
  stopSummarising();
  startRoles(form);
  numberLines(form);
  form.addEventListener("click", onClick);
  form.addEventListener("input", onInput);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    act("submit");
  });
  form.querySelector("[data-file]").addEventListener("change", async ({ target }) => {
    // One byte over the limit is enough for the server to refuse the file in its own words.
    if (target.files.length) await act("import", () => ({ file: target.files[0].slice(0, MAX_FILE_BYTES + 1) }));
    target.value = "";
  });
  form.querySelector("[data-folder]")?.addEventListener("change", async ({ target }) => {
    await act("take-folder", () => packFolder(target));
    target.value = "";
  });
}

// The Back button can bring the page back just as it was left: busy.
addEventListener("pageshow", () => setBusy(false));
start();
