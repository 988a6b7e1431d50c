// Shows the values of a chart's column: the one under the pointer or finger, or the one that arrow keys lead to.

const MARGIN = 8;
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const tip = document.body.appendChild(make("div", { className: "chart-tip", role: "status", hidden: true }));
let current = null; // the column that the keys are on

function show(column, x, y) {
  tip.hidden = !column;
  if (!column) return;
  const [when, ...values] = column.dataset.hover.split("\n");
  const rows = [...column.closest(".chart").querySelectorAll(".chart-key")].flatMap((key, index) => [
    make("span", { className: key.className, textContent: key.textContent }),
    make("b", { textContent: values[index] }),
  ]);
  tip.replaceChildren(make("span", { textContent: when }), ...rows);
  tip.style.left = "0";
  const { offsetWidth: width, offsetHeight: height } = tip;
  const left = x + width + 3 * MARGIN < innerWidth ? x + 2 * MARGIN : x - width - 2 * MARGIN;
  tip.style.left = `${Math.max(MARGIN, left)}px`;
  tip.style.top = `${Math.max(MARGIN, Math.min(y - height / 2, innerHeight - height - MARGIN))}px`;
}

function showPointedAt({ clientX, clientY }) {
  // Not the event's target: a finger's stays where it first came down.
  show(document.elementFromPoint(clientX, clientY)?.closest(".chart [data-hover]"), clientX, clientY);
}

function moveTo(column) {
  current?.classList.remove("is-current");
  current = column?.isConnected ? column : null;
  current?.classList.add("is-current");
  const box = current?.getBoundingClientRect() ?? new DOMRect();
  show(current, box.x + box.width / 2, box.y + box.height / 2);
}

const columnsOf = (plot) => [...plot.querySelectorAll("[data-hover]")];

document.addEventListener("pointermove", showPointedAt);
document.addEventListener("pointerdown", showPointedAt);
document.addEventListener("scroll", () => moveTo(current), { passive: true });
document.addEventListener("focusin", ({ target }) => target.matches(".chart-plot:focus-visible") && moveTo(columnsOf(target).at(-1)));
document.addEventListener("focusout", () => current && moveTo(null));
document.addEventListener("keydown", (event) => {
  if (!event.target.matches(".chart-plot") || event.altKey || event.metaKey) return;
  if (event.key === "Escape") return moveTo(null);
  const columns = columnsOf(event.target);
  const last = columns.length - 1;
  const at = columns.includes(current) ? columns.indexOf(current) : last;
  const next = { ArrowLeft: Math.max(at - 1, 0), ArrowRight: Math.min(at + 1, last), Home: 0, End: last }[event.key];
  if (next === undefined) return;
  event.preventDefault();
  moveTo(columns[next]);
});
