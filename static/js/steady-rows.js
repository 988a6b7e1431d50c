// Keeps the rows of a list in their places while the user points at one, tabs through it or selects in it.

export const RESTING_MS = 3_000; // a pointer that has lain still for so long is reaching for nothing

const ROW = "[data-live] :is(li, tr)[id]";
let pointer = { target: null, at: 0 };
document.addEventListener("pointermove", ({ target }) => (pointer = { target, at: performance.now() }));

function listsInUse() {
  const selection = getSelection();
  const used = [
    performance.now() - pointer.at < RESTING_MS && pointer.target,
    document.querySelector(":focus-visible"),
    !selection.isCollapsed && selection.anchorNode.parentElement,
  ];
  return new Set(used.map((element) => element?.closest?.(ROW)?.parentElement).filter(Boolean));
}

function asGone(row) {
  const copy = row.cloneNode(true);
  copy.classList.add("is-gone");
  return copy;
}

// Rearranges the fresh document: rows on show first, even those that have gone. Says whether it did.
export function keepRowsInUse(fresh) {
  const lists = listsInUse();
  for (const list of lists) {
    const rows = [...list.children].filter((row) => row.id).map((row) => fresh.getElementById(row.id) ?? asGone(row));
    fresh.getElementById(list.closest("[id]").id)?.querySelector(list.tagName)?.prepend(...rows);
  }
  return lists.size > 0;
}
