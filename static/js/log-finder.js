// Search and "first error". The server does both, because the browser holds only a window of the log.

export class LogFinder {
  #viewer;
  #panel;
  #status;
  #list;
  #request = null;

  constructor(root, viewer) {
    this.#viewer = viewer;
    this.#panel = root.querySelector("[data-log-matches]");
    this.#status = this.#panel.querySelector("[role=status]");
    this.#list = this.#panel.querySelector("ol");
    const form = root.querySelector("[data-log-search]");
    const input = form.querySelector("input");
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      if (input.value) this.#find(`search/?q=${encodeURIComponent(input.value)}`, `with “${input.value}”`);
    });
    input.addEventListener("input", () => input.value || this.close());
    root.querySelector("[data-log-errors]").addEventListener("click", () => this.#find("errors/", "with a sign of an error"));
    const leave = () => {
      this.close();
      input.focus();
    };
    root.querySelector("[data-log-close-matches]").addEventListener("click", leave);
    this.#panel.addEventListener("keydown", ({ key }) => key === "Escape" && leave());
  }

  close() {
    this.#request?.abort();
    this.#panel.hidden = true;
  }

  async #find(path, description) {
    this.#request?.abort();
    const { signal } = (this.#request = new AbortController());
    this.#panel.hidden = false;
    this.#status.textContent = "Searching…";
    this.#list.replaceChildren();
    let found;
    try {
      found = await (await fetch(this.#viewer.url + path, { signal })).json();
    } catch {
      if (!signal.aborted) this.#status.textContent = "The search failed. Try again.";
      return;
    }
    const count = found.matches.length;
    const lines = `${found.hasMore ? "The first " : ""}${count || "No"} ${count === 1 ? "line" : "lines"}`;
    this.#status.textContent = `${lines} ${description}.`;
    this.#list.append(...found.matches.map((match) => this.#item(match)));
    this.#list.querySelector("button")?.click();
  }

  #item({ offset, text }) {
    const item = document.createElement("li");
    const button = Object.assign(document.createElement("button"), { className: "truncate", textContent: text });
    button.addEventListener("click", () => {
      this.#list.querySelector("[aria-current]")?.removeAttribute("aria-current");
      button.setAttribute("aria-current", "true");
      this.#viewer.reveal(offset);
    });
    item.append(button);
    return item;
  }
}
