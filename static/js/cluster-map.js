// The map's tooltip, and what htmx does not do about polling: keep still, and say when it fails.

import { roveOver } from "./map-keys.js";

const map = document.getElementById("map");
const tip = document.getElementById("map-tip");
const staleNotice = document.getElementById("map-stale");
const MARGIN = 8;
let describedId = null;
let shownText = null;

function describe(element) {
  describedId = element?.id;
  tip.hidden = !element;
  if (!element) return;
  tip.textContent = element.getAttribute("aria-label");
  const { left, top, bottom } = element.getBoundingClientRect();
  const fitsBelow = bottom + tip.offsetHeight + 2 * MARGIN < innerHeight;
  const rightmost = document.documentElement.clientWidth - tip.offsetWidth - MARGIN;
  tip.style.left = `${Math.max(MARGIN, Math.min(left, rightmost))}px`;
  tip.style.top = `${fitsBelow ? bottom + MARGIN : Math.max(MARGIN, top - tip.offsetHeight - MARGIN)}px`;
}

const describeAgain = () => describe(describedId && document.getElementById(describedId));

for (const type of ["mouseover", "focusin"]) {
  document.addEventListener(type, ({ target }) => describe(target.closest?.("[data-tip]")));
}
document.addEventListener("keydown", ({ key }) => key === "Escape" && describe(null));
document.addEventListener("scroll", describeAgain);

map.addEventListener("htmx:beforeRequest", (event) => document.hidden && event.preventDefault());
map.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.isError) return;
  const wasSignedOut = !detail.xhr.responseURL.endsWith(map.getAttribute("hx-get"));
  if (wasSignedOut) location.reload();
  detail.shouldSwap = !wasSignedOut && detail.serverResponse !== shownText;
  shownText = detail.serverResponse;
});
map.addEventListener("htmx:afterSwap", describeAgain);
roveOver(map);
map.addEventListener("htmx:afterRequest", ({ detail }) => (staleNotice.hidden = Boolean(detail.successful)));
