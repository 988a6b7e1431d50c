// Keeps every [data-live] element current. The socket either says that something has changed, and the page
// refetches itself, or sends the changed elements. Now and then the page asks, for what moves with the clock.

import { morph } from "./morph.js";
import { LastingSocket } from "./socket.js";
import { RESTING_MS, keepRowsInUse } from "./steady-rows.js";

const POLL_MS = 15_000;
const CALM_POLL_MS = 60_000;
const SOON_MS = 2_000;
const FETCH_TIMEOUT_MS = 30_000;
const MAX_REST_MS = 2_000;
const LABELS = {
  connecting: "Connecting",
  live: "Live",
  lost: "Connection lost. This page may be out of date; reconnecting…",
  denied: "You are signed out or may no longer see this. Reload the page.",
};

export class LivePage {
  #indicator = document.querySelector("[data-connection]");
  #socket = null;
  #socketState = "connecting";
  #fetchState = "live";
  #request = null;
  #isStale = false;
  #charts = document.getElementById("readings");
  #areChartsInSight = false;
  #askedAt = performance.now();
  #pollTimer = 0;
  #settleTimer = 0;
  #options = {
    headers: () => ({}),
    getsParts: false, // the socket sends the elements
    isCalm: () => false, // few of them move with the clock
    keepsRowsInUse: false,
    onUpdate: () => {},
  };

  constructor(options) {
    Object.assign(this.#options, options);
    this.#connect();
    this.#pollLater();
    if (this.#charts) this.#watchCharts();
    // For changes of which the server gets no news.
    setInterval(() => document.hidden || (document.querySelector("[data-changes-soon]") && this.refresh()), SOON_MS);
    document.addEventListener("visibilitychange", () => this.#poll());
  }

  // One request at a time. Hints that arrive meanwhile cost one more.
  refresh() {
    if (this.#request) this.#isStale = true;
    else this.#fetch({ "X-Shown-Readings": this.#shownReadings(), ...this.#options.headers() });
  }

  // Shows what the address bar says now, dropping any answer for what it said before.
  async load() {
    this.#request?.abort();
    if (this.#options.getsParts) this.#socket.close();
    await this.#fetch({ "X-Live-Refresh": "asked" }); // so it does not wait behind other pages' refreshes
    if (this.#options.getsParts) this.#connect();
  }

  #connect() {
    const { getsParts } = this.#options;
    const socketIs = (state) => {
      this.#socketState = state;
      this.#showState();
      // Only a request tells a lost right from a lost connection.
      if (!getsParts || state === "lost" || this.#fetchState !== "live") this.refresh();
    };
    this.#socket?.close();
    this.#socket = new LastingSocket({
      path: () => this.#indicator.dataset.socket + (getsParts ? location.search : ""),
      onOpen: () => socketIs("live"),
      onLost: () => socketIs("lost"),
      onMessage: (message) => this.#receive(message),
    });
  }

  #receive({ type, html }) {
    if (type === "changed" && !document.hidden) this.refresh();
    if (type !== "parts") return;
    const formerTitle = document.title;
    this.#show(html);
    if (this.#request?.isUnanswered) this.#isStale = true; // its answer may be older than this
    // The title names the state, with which the charts begin and end.
    if (document.title !== formerTitle && this.#areChartsInSight && !document.hidden) this.refresh();
  }

  // A card that is hidden for want of readings is never in sight, but its place can be.
  #watchCharts() {
    const observer = new IntersectionObserver((entries) => {
      this.#areChartsInSight = entries.at(-1).isIntersecting;
      if (this.#areChartsInSight && this.#socketState !== "connecting") this.refresh();
    });
    observer.observe(this.#charts.closest("[data-charts-place]") ?? this.#charts);
  }

  // The server leaves out charts that it would draw the same, and any at all for "*".
  #shownReadings() {
    if (!this.#charts) return "";
    const isWanted = !document.hidden && (this.#areChartsInSight || this.#charts.hidden);
    return isWanted ? this.#charts.dataset.stamp : "*";
  }

  get #needsNoRequests() {
    return this.#options.getsParts && !this.#areChartsInSight && this.#indicator.dataset.connection === "live";
  }

  #pollLater() {
    const pause = this.#options.isCalm() && this.#needsNoRequests ? CALM_POLL_MS : POLL_MS;
    clearTimeout(this.#pollTimer);
    this.#pollTimer = setTimeout(() => this.#poll(), this.#askedAt + pause - performance.now());
  }

  #poll() {
    if (document.hidden) return;
    if (!this.#needsNoRequests) return this.refresh();
    this.#socket.send("clock");
    this.#askedAt = performance.now();
    this.#pollLater();
  }

  async #fetch(headers) {
    const request = (this.#request = Object.assign(new AbortController(), { isUnanswered: true }));
    const timeout = setTimeout(() => request.abort(), FETCH_TIMEOUT_MS);
    const began = performance.now();
    this.#isStale = false;
    let state = "lost";
    let html = null;
    try {
      const response = await fetch(location.href, {
        headers: { "X-Live-Refresh": "1", ...headers },
        cache: "no-store",
        redirect: "manual",
        signal: request.signal,
      });
      if (response.ok) [html, state] = [await response.text(), "live"];
      else if (response.type === "opaqueredirect" || response.status === 404) state = "denied";
    } catch {
      // The indicator says so, and the next poll or hint tries again.
    }
    clearTimeout(timeout);
    if (this.#request !== request) return;
    request.isUnanswered = false;
    this.#askedAt = performance.now();
    // Resting for as long as the request took keeps a busy job's page from taking over a busy server.
    setTimeout(() => this.#finish(request), Math.min(this.#askedAt - began, MAX_REST_MS));
    this.#fetchState = state;
    this.#showState();
    if (html) this.#show(html);
    else this.#pollLater();
  }

  #finish(request) {
    if (this.#request !== request) return;
    this.#request = null;
    if (this.#isStale) this.refresh();
  }

  #show(html) {
    const fresh = new DOMParser().parseFromString(html, "text/html");
    clearTimeout(this.#settleTimer);
    if (this.#options.keepsRowsInUse && keepRowsInUse(fresh)) {
      this.#settleTimer = setTimeout(() => this.#show(html), RESTING_MS);
    }
    if (fresh.title) document.title = fresh.title;
    for (const region of document.querySelectorAll("[data-live]")) {
      if (region.parentElement.closest("[data-live]")) continue;
      const replacement = fresh.getElementById(region.id);
      if (replacement) morph(region, replacement);
    }
    this.#options.onUpdate();
    this.#pollLater();
  }

  #showState() {
    const state = this.#fetchState === "live" ? this.#socketState : this.#fetchState;
    if (this.#indicator.dataset.connection === state) return;
    this.#indicator.dataset.connection = state;
    this.#indicator.textContent = LABELS[state];
  }
}
