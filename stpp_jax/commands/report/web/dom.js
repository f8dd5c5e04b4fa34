// Small helpers for building the page.

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const plural = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
const cssColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);

/** Children that are strings stay text. `style` may hold custom properties. */
function element(tag, { style = {}, ...attributes } = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const [name, value] of Object.entries(style)) node.style.setProperty(name, value);
  node.append(...children);
  return node;
}

/** The canvas's context, cleared, in CSS pixels and as sharp as the screen. */
function freshContext(canvas) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/** From green to violet, since the warm colours stand for errors. Neighbouring identities differ most. */
function trackColour(identity) {
  const GOLDEN_RATIO = 0.618034;
  const lightness = [0.68, 0.77, 0.86][identity % 3]; // black type can be read on each
  return `oklch(${lightness} 0.16 ${135 + 165 * ((identity * GOLDEN_RATIO) % 1)})`;
}

/** A list box of any length: only the rows in view exist, and the whole is one stop for the Tab key. */
class List {
  items = [];
  selected = -1;
  rowHeight = 1;

  /** `fill(item, row)` fills in a row. `choose(item, click)` hears of a choice by mouse or by key. */
  constructor(node, fill, choose) {
    Object.assign(this, { node, fill, choose });
    node.addEventListener("scroll", () => this.draw());
    node.addEventListener("click", (click) => {
      const row = click.target.closest("[role=option]");
      if (row) choose(this.items[row.dataset.index], click);
    });
    node.addEventListener("keydown", (event) => {
      const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity };
      if (!(event.key in steps)) return;
      event.preventDefault();
      this.step(steps[event.key]);
    });
  }

  step(rows) {
    if (this.items.length) this.choose(this.items[clamp(this.selected + rows, 0, this.items.length - 1)]);
  }

  /** Scrolls to the row that `isSelected`, if there is one. */
  show(items, rowHeight, isSelected) {
    Object.assign(this, { items, rowHeight, selected: items.findIndex(isSelected) });
    this.draw();
    if (this.selected < 0) return;
    const offset = this.selected * rowHeight - this.node.scrollTop;
    if (offset >= 0 && offset + rowHeight <= this.node.clientHeight) return;
    this.node.scrollTop += offset - rowHeight; // to the second place, since the list's foot may be off the screen
    this.draw();
  }

  draw() {
    const { node, items, rowHeight } = this;
    const first = Math.floor(node.scrollTop / rowHeight);
    const stop = Math.ceil((node.scrollTop + node.clientHeight) / rowHeight);
    const rows = items.slice(first, stop).map((item, offset) => this.#row(item, first + offset));
    node.replaceChildren(element("div", { style: { height: `${items.length * rowHeight}px` } }), ...rows);
    node.setAttribute("aria-activedescendant", this.selected < 0 ? "" : `${node.id}-${this.selected}`);
  }

  #row(item, index) {
    const row = element("div", {
      id: `${this.node.id}-${index}`,
      role: "option",
      "data-index": index,
      "aria-selected": index === this.selected,
      "aria-posinset": index + 1,
      "aria-setsize": this.items.length,
      style: { top: `${index * this.rowHeight}px`, height: `${this.rowHeight}px` },
    });
    this.fill(item, row);
    return row;
  }
}
