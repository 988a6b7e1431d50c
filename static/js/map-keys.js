// Each model's part of the map is one stop of Tab, however many GPUs it has. Arrow keys move within it.

const SAME_LINE_PIXELS = 4;

// The closest in the next line that has any, upwards for -1 and downwards for 1.
function inNextLine(places, from, direction) {
  const origin = from.getBoundingClientRect();
  const [closest] = places
    .filter((place) => place.matches(".cell") === from.matches(".cell"))
    .map((place) => {
      const { left, top } = place.getBoundingClientRect();
      return { place, ahead: Math.round((top - origin.top) * direction), aside: Math.abs(left - origin.left) };
    })
    .filter(({ ahead }) => ahead > SAME_LINE_PIXELS)
    .sort((one, other) => one.ahead - other.ahead || one.aside - other.aside);
  return closest?.place;
}

const MOVES = {
  ArrowLeft: (places, from) => places[places.indexOf(from) - 1],
  ArrowRight: (places, from) => places[places.indexOf(from) + 1],
  ArrowUp: (places, from) => inNextLine(places, from, -1),
  ArrowDown: (places, from) => inNextLine(places, from, 1),
  Home: (places) => places[0],
  End: (places) => places.at(-1),
};

export function roveOver(map) {
  // This also follows a refresh, after which htmx gives the focus back by id.
  map.addEventListener("focusin", ({ target }) => {
    const group = target.closest(".tiles");
    if (!group) return;
    group.querySelector("[tabindex='0']").tabIndex = -1;
    target.tabIndex = 0;
  });
  map.addEventListener("keydown", (event) => {
    const group = event.target.closest(".tiles");
    if (!group || !(event.key in MOVES) || event.altKey || event.metaKey) return;
    event.preventDefault();
    MOVES[event.key]([...group.querySelectorAll("[data-tip]")], event.target)?.focus();
  });
}
