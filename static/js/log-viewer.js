// Shows a bounded window of one log; portal/live/logs.py describes the socket.
// While following, old lines make room for new ones. Otherwise reading pauses once the window is full,
// so that nothing is taken away from under the reader.

import { LastingSocket } from "./socket.js";
import { Terminal } from "./terminal.js";

const MAX_LINES = 2500;
const MAX_CHARACTERS = 2_000_000;
const REST_PER_DRAW = 4;
const MAX_REST_MS = 2000;
const NEAR_END_PIXELS = 8;

function formatBytes(count) {
  if (count < 1024) return `${count} bytes`;
  return count < 2 ** 20 ? `${Math.round(count / 1024)} KiB` : `${(count / 2 ** 20).toFixed(1)} MiB`;
}

export class LogViewer {
  url = null;
  #parts = {};
  #socket = null;
  #terminal = null;
  #drawn = new Map(); // line -> its element
  #isFollowing = true;
  #isPaused = false;
  #isDrawPending = false;
  #restMs = 0;
  #target = null; // {offset, isMarked}: where to scroll once it has arrived
  #lastScrollTop = 0;

  constructor(root) {
    for (const name of ["scroll", "follow", "download", "earlier", "later", "offline"]) {
      this.#parts[name] = root.querySelector(`[data-log-${name}]`);
    }
    this.#parts.lines = root.querySelector("[data-log]");
    this.#parts.scroll.addEventListener("scroll", () => this.#onScroll());
    this.#parts.follow.addEventListener("click", () => (this.#isFollowing ? this.#setFollowing(false) : this.#goToEnd()));
    const moves = {
      start: () => this.#readFrom("offset=0", { offset: 0 }),
      earlier: () => this.#readAround({ offset: this.#terminal.lines[0].offset }),
      later: () => this.#readAround({ offset: this.#terminal.offset }),
      end: () => this.#goToEnd(),
    };
    for (const button of root.querySelectorAll("[data-log-go]")) {
      button.addEventListener("click", () => {
        this.#parts.scroll.focus({ preventScroll: true }); // the button is about to go
        moves[button.dataset.logGo]();
      });
    }
  }

  set placeholder(text) {
    this.#parts.lines.dataset.placeholder = text;
  }

  open(url) {
    this.url = this.#parts.download.href = url;
    this.#readFrom("", null);
  }

  reveal(offset) {
    const target = { offset, isMarked: true };
    if (!(this.#terminal?.lines[0]?.offset <= offset && offset < this.#terminal.offset)) return this.#readAround(target);
    this.#target = target;
    this.#setFollowing(false);
    this.#draw();
  }

  #goToEnd() {
    this.#target = null;
    if (this.#isPaused) return this.#readFrom("", null);
    this.#setFollowing(true);
    this.#draw();
  }

  #readAround(target) {
    this.#readFrom(`before=${target.offset}`, target);
  }

  #readFrom(query, target) {
    this.#socket?.close();
    this.#terminal = null;
    this.#target = target;
    this.#isPaused = false;
    this.#setFollowing(!target);
    this.#draw();
    this.#socket = new LastingSocket({
      path: () => `/ws${this.url}?${this.#terminal ? `offset=${this.#terminal.offset}` : query}`,
      onOpen: () => (this.#parts.offline.hidden = true),
      onLost: () => (this.#parts.offline.hidden = false),
      onMessage: (message) => this.#receive(message),
    });
  }

  #receive(message) {
    if (message instanceof Uint8Array) {
      this.#terminal.write(message);
    } else if (message.type === "start") {
      if (this.#terminal?.offset !== message.offset) this.#terminal = new Terminal(message.offset);
      if (this.#target) this.#target.offset = Math.min(this.#target.offset, message.size - 1);
    } else {
      return;
    }
    const terminal = this.#terminal;
    if (this.#isFollowing) terminal.trim(MAX_LINES, MAX_CHARACTERS);
    // Twice the limits, or scrolling up in a long log would pause it at once.
    this.#isPaused = terminal.lines.length > 2 * MAX_LINES || terminal.characters > 2 * MAX_CHARACTERS;
    if (!this.#isPaused) this.#socket.send("more");
    this.#drawSoon();
  }

  // Laying out thousands of lines is slow, so under a flood most of the time must go to reading.
  #drawSoon() {
    if (this.#isDrawPending) return;
    this.#isDrawPending = true;
    const draw = () => {
      const began = performance.now();
      this.#draw();
      this.#restMs = Math.min(REST_PER_DRAW * (performance.now() - began), MAX_REST_MS);
      this.#isDrawPending = false;
    };
    setTimeout(() => requestAnimationFrame(draw), this.#restMs);
  }

  #draw() {
    const { scroll, earlier, later } = this.#parts;
    const lines = this.#terminal?.lines ?? [];
    const kept = new Set(lines);
    for (const [line, element] of this.#drawn) {
      if (kept.has(line)) break;
      element.remove();
      this.#drawn.delete(line);
    }
    for (const line of lines) {
      if (!this.#drawn.has(line)) this.#drawn.set(line, this.#parts.lines.appendChild(document.createElement("div")));
      if (line.drawnText !== line.text) this.#drawn.get(line).textContent = line.drawnText = line.text;
    }
    earlier.hidden = !lines[0]?.offset;
    earlier.firstElementChild.textContent = `${formatBytes(lines[0]?.offset ?? 0)} come before this.`;
    later.hidden = !this.#isPaused;
    if (this.#isFollowing) scroll.scrollTop = scroll.scrollHeight;
    else if (this.#target && this.#terminal?.offset > this.#target.offset) this.#scrollToTarget();
    this.#lastScrollTop = scroll.scrollTop;
  }

  #scrollToTarget() {
    const { offset, isMarked } = this.#target;
    const { scroll, lines } = this.#parts;
    this.#target = null;
    const element = this.#drawn.get(this.#terminal.lines.findLast((line) => line.offset <= offset));
    if (!element) return;
    lines.querySelector(".is-found")?.classList.remove("is-found");
    element.classList.toggle("is-found", Boolean(isMarked));
    scroll.scrollTop = element.offsetTop - scroll.clientHeight / 3;
  }

  // Only the reader's own scrolling counts: #draw records where it has left the view.
  #onScroll() {
    const { scrollTop, scrollHeight, clientHeight } = this.#parts.scroll;
    const isAtEnd = scrollHeight - scrollTop - clientHeight < NEAR_END_PIXELS;
    if (scrollTop < this.#lastScrollTop && !isAtEnd) this.#setFollowing(false);
    if (scrollTop > this.#lastScrollTop && isAtEnd && !this.#isPaused) this.#setFollowing(true);
    this.#lastScrollTop = scrollTop;
  }

  #setFollowing(isFollowing) {
    this.#isFollowing = isFollowing;
    this.#parts.follow.setAttribute("aria-pressed", isFollowing);
  }
}
