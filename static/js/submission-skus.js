// Keeps each role's SKU list in step with the VC, and its amounts in step with SKU × count.
// Only a change by the user sets a value: opening a file never does.

const AMOUNTS = ["gpus", "cpus", "memory_mib"];
const lastDerived = new WeakMap();

const control = (role, name) => role.querySelector(`[name$="-${name}"]`);
const rolesOf = (form) => form.querySelectorAll("[data-role]");
const offerOf = (form) => JSON.parse(form.dataset.offer);

// The fraction of one GPU that the role asks for, or 0 for whole ones.
function sharedPart(role, sku) {
  const [, amount, unit] = /^([\d.]+)(Gi|Mi)$/.exec(control(role, "gpu_memory").value.trim()) ?? [];
  const part = Number(control(role, "gpu_fraction").value) || (amount * (unit === "Gi" ? 1024 : 1)) / sku.gpuMemoryMib;
  return part > 0 && part < 1 ? part : 0;
}

function derive(form, role) {
  const typed = control(role, "sku_count").value.trim();
  if (!/^\d{1,6}$/.test(typed)) return null;
  const count = Number(typed);
  const sku = offerOf(form).skus.find(({ name }) => name === control(role, "sku").value);
  if (!sku) return { gpus: `${count}` };
  // A task with no GPU still needs CPU and memory.
  const shares = sharedPart(role, sku) || Math.max(1, count);
  return {
    gpus: `${sku.gpus * count}`,
    cpus: `${Math.max(shares < 1 ? 1 : 0, Math.floor((sku.cpuMilli * shares) / 1000))}`,
    memory_mib: `${Math.floor(sku.memoryMib * shares)}`,
  };
}

// An amount follows the SKU unless it differs from what was last derived for it, or is in `forced`.
function resize(form, role, forced = []) {
  const before = lastDerived.get(role) ?? {};
  const derived = derive(form, role);
  for (const [name, value] of Object.entries(derived ?? {})) {
    const input = control(role, name);
    if (forced.includes(name) || [before[name], ""].includes(input.value.trim())) input.value = value;
  }
  lastDerived.set(role, { ...before, ...derived });
}

function describe(form, role) {
  const derived = derive(form, role) ?? {};
  const hasSku = "cpus" in derived;
  const isOverridden = hasSku && AMOUNTS.some((name) => control(role, name).value.trim() !== derived[name]);
  role.querySelector("[data-reset-amounts]").hidden = !isOverridden;
  role.querySelector("[data-sizing]").textContent =
    hasSku && !isOverridden ? "From SKU × count. Type over a value to set your own." : "This role's own amounts.";
  role.querySelector("[data-role-title]").textContent = control(role, "name").value;
}

function listSkus(form, role) {
  const { skus, vcs } = offerOf(form);
  const { vc, priority_class: priorityClass, borrow } = form.elements;
  const mayBorrow = borrow.checked || priorityClass.value === "oppo";
  const names = mayBorrow ? skus.map(({ name }) => name) : (new Map(vcs).get(vc.value || "default") ?? []);
  const select = control(role, "sku");
  const chosen = select.value;
  const isGone = chosen !== "" && !names.includes(chosen);
  const isKept = !isGone || chosen === role.dataset.ownSku;
  const options = names.map((name) => new Option(skus.find((sku) => sku.name === name).label, name));
  select.replaceChildren(...options, new Option("Any SKU", ""));
  if (isGone && isKept) select.append(new Option(`${chosen} (not available here)`, chosen));
  if (isKept) select.value = chosen;
  else resize(form, role);
}

export function startRoles(form) {
  for (const role of rolesOf(form)) {
    lastDerived.set(role, derive(form, role));
    describe(form, role);
  }
}

export function followInput(form, input) {
  const role = input.closest("[data-role]");
  if (["vc", "priority_class", "borrow"].includes(input.name)) {
    for (const each of rolesOf(form)) listSkus(form, each);
  } else if (role && ["sku", "gpu_fraction", "gpu_memory"].some((name) => input === control(role, name))) resize(form, role);
  else if (role && input === control(role, "sku_count")) resize(form, role, ["gpus"]);
  for (const each of role ? [role] : rolesOf(form)) describe(form, each);
}

export function resetAmounts(form, role) {
  resize(form, role, AMOUNTS);
  describe(form, role);
}

// One of the side panel's ways to start sooner, for a job with one role.
export function takeOffer(form, { takeSku, borrows }) {
  const [role] = rolesOf(form);
  const { borrow } = form.elements;
  if (borrows !== undefined) {
    borrow.checked = true;
    borrow.closest("details").open = true;
    listSkus(form, role);
  }
  const select = control(role, "sku");
  if (takeSku) {
    const cappable = ["cpus", "memory_mib"];
    const tried = cappable.map((name) => Number(control(role, name).value));
    select.value = takeSku;
    const share = derive(form, role) ?? {};
    // As the offer was tried: with no more than comes with the SKU, and no more than before.
    cappable.forEach((name, index) => {
      if (Number(share.gpus) && tried[index] > Number(share[name])) control(role, name).value = share[name];
    });
    lastDerived.set(role, share);
  }
  select.focus();
  borrow.dispatchEvent(new Event("input", { bubbles: true }));
}
