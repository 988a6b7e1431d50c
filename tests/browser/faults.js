// What is wrong with the page in this tab, as lines of text. Needs axe-core.

const SERIOUS = ["serious", "critical"];
const CONTROLS = "a[href], button, input, select, textarea, summary, [tabindex='0']";
// Costly, and never serious.
const rules = Object.fromEntries(["region", "heading-order", "landmark-unique"].map((id) => [id, { enabled: false }]));

// Contrast is most of axe's work, so it judges each way of drawing text once for all the pages of a tab.
function markNewLooks(root) {
  const seen = new Set(JSON.parse(sessionStorage.looks ?? "[]"));
  const backdrop = (element) => {
    if (!element) return "";
    const { backgroundColor, backgroundImage, opacity } = getComputedStyle(element);
    const isClear = backgroundColor === "rgba(0, 0, 0, 0)" && backgroundImage === "none" && opacity === "1";
    return (isClear ? "" : backgroundColor + backgroundImage + opacity) + backdrop(element.parentElement);
  };
  for (const element of root.querySelectorAll("*")) {
    const hasText = element.value || [...element.childNodes].some((node) => node instanceof Text && /\w\w/.test(node.data));
    let isNew = false;
    if (hasText && element.checkVisibility()) {
      const { color, fontSize, fontWeight } = getComputedStyle(element);
      const look = [element.tagName, element.disabled, color, fontSize, fontWeight, backdrop(element)].join();
      isNew = !seen.has(look);
      seen.add(look);
    }
    element.toggleAttribute("data-new-look", isNew);
  }
  sessionStorage.looks = JSON.stringify([...seen]);
  return Boolean(root.querySelector("[data-new-look]"));
}

const scrollsWithoutFocus = (element) =>
  (element.scrollWidth > element.clientWidth || element.scrollHeight > element.clientHeight) &&
  /auto|scroll/.test(getComputedStyle(element).overflow) &&
  !element.matches(CONTROLS);

// With `runOnly`, axe is not started unless there is a new look or a part that scrolls.
async function axeFaults(root, options) {
  const hasNewLooks = markNewLooks(root);
  if (options.runOnly && !hasNewLooks && ![...root.querySelectorAll("*")].some(scrollsWithoutFocus)) return [];
  axe.configure({ rules: [{ id: "color-contrast", selector: "[data-new-look]" }] });
  const { violations } = await axe.run(root, { resultTypes: ["violations"], selectors: false, preload: false, ...options });
  return violations
    .filter(({ impact }) => SERIOUS.includes(impact))
    .flatMap(({ id, nodes }) => nodes.slice(0, 8).map(({ html }) => `${id}: ${html.slice(0, 160)}`));
}

async function axeFaultsWithDialogs(selector, options) {
  for (const details of document.querySelectorAll("details")) details.open = true;
  // axe does not judge text over a gradient.
  for (const table of document.querySelectorAll(".table-scroll")) table.style.backgroundImage = "none";
  const faults = await axeFaults(document.querySelector(selector), options);
  for (const dialog of document.querySelectorAll("dialog")) {
    dialog.showModal();
    faults.push(...(await axeFaults(dialog, options)));
    dialog.close();
  }
  return faults;
}

function overflowFaults() {
  const { scrollWidth, clientWidth } = document.documentElement;
  if (scrollWidth <= clientWidth) return [];
  const spills = (element) => element instanceof HTMLElement && element.scrollWidth > element.clientWidth + 1 && getComputedStyle(element).overflowX === "visible";
  const innermost = [...document.body.querySelectorAll("*")].filter(spills).filter((one) => ![...one.children].some(spills));
  return [`scrolls sideways: ${innermost.slice(0, 4).map((one) => one.outerHTML.slice(0, 120)).join(" | ")}`];
}

function focusFaults(selector) {
  return [...document.querySelector(selector).querySelectorAll(CONTROLS)].flatMap((control) => {
    control.focus({ focusVisible: true, preventScroll: true });
    const isUnseen = document.activeElement === control && getComputedStyle(control).outlineStyle === "none";
    return isUnseen ? [`no sign of focus: ${control.outerHTML.slice(0, 160)}`] : [];
  });
}

// Scripts hear of a new width or colour scheme only at the start of the next frame.
const nextFrame = () => new Promise(requestAnimationFrame);

window.allFaults = async (selector) => {
  await nextFrame();
  return [...(await axeFaultsWithDialogs(selector, { rules })), ...overflowFaults(), ...focusFaults(selector)];
};

window.faultsOfLooks = async (selector) => {
  await nextFrame();
  const runOnly = ["color-contrast", "link-in-text-block", "scrollable-region-focusable"];
  return [...(await axeFaultsWithDialogs(selector, { runOnly })), ...overflowFaults()];
};
