// The timeline: an axis that charts the errors, and a lane for each object or track.
//
// A span is [start, stop, partner]: from frame `start` up to `stop`, an object has that track, or a track that object.

const STRIP_HEIGHT = 16;
const LANE_MARGIN = 4;
const MARK_SPACING = 15; // pixels, within which marks would cover each other
const LEAST_SPAN = 2; // pixels
const LABELLED_SPAN = 34;
const TICK_SPACING = 70;
const CHART_HEIGHT = 28;
const FEWEST_FRAMES = 10;
const OPENING_SECONDS = 180; // that are in view at first, since over an hour a lane is a mere dot
const CONTEXT_SECONDS = 60; // that are shown around an error, at least

class Timeline {
  /** `onSeek(frame)`, `onPick(pick)` and `onError(result, error)` hear of the reader's choices. */
  constructor(listeners) {
    Object.assign(this, listeners, { axis: byId("axis"), kindMenu: byId("lane-kind") });
    this.list = new List(
      byId("lanes"),
      (lane, row) => this.#fill(lane, row),
      (lane, click) => this.#choose(lane, click),
    );
    this.kindMenu.addEventListener("change", () => this.draw());

    const scrub = (event) => event.buttons && this.onSeek(this.#frameAt(event.clientX));
    this.axis.addEventListener("pointermove", scrub);
    this.axis.addEventListener("pointerdown", (event) => {
      this.axis.setPointerCapture(event.pointerId);
      scrub(event);
    });
    for (const node of [this.axis, this.list.node]) node.addEventListener("wheel", (event) => this.#turn(event));
  }

  open(sequence) {
    const frames = Math.min(sequence.length, Math.max(OPENING_SECONDS * sequence.fps, FEWEST_FRAMES));
    Object.assign(this, { sequence, start: 0, frames, frame: 0, pick: null });
    this.kindMenu.value = sequence.labelled ? "objects" : "tracks";
    this.list.node.scrollTop = 0;
  }

  /** `results` are the numbers of those on show. */
  show(results, pick) {
    Object.assign(this, { results, pick });
    if (pick && pick !== this.framed) this.#bringIntoView((this.framed = pick));
    this.draw();
  }

  #bringIntoView({ objects, error }) {
    if (!this.#lanesOfKind().some((lane) => this.#isPicked(lane))) {
      this.kindMenu.value = objects.length ? "objects" : "tracks";
    }
    if (!error) return;
    const frames = Math.min(
      this.frames,
      Math.max(CONTEXT_SECONDS * this.sequence.fps, 2 * (error.last - error.first), FEWEST_FRAMES),
    );
    if (frames < this.frames) this.#view(frameOf(error) - frames / 2, frames);
  }

  /** Moves the playhead. The view turns a page when that leaves it. */
  moveTo(frame) {
    const isInView = () => this.start <= frame && frame < this.start + this.frames;
    if (frame !== this.frame && !isInView()) this.#view(frame - this.frames / 4, this.frames);
    this.frame = frame;
    byId("timeline").style.setProperty("--now", this.#share(frame + 0.5));
    byId("timeline").style.setProperty("--now-visibility", isInView() ? "visible" : "hidden");
  }

  zoom(factor, around = this.frame) {
    const frames = Math.max(this.frames / factor, FEWEST_FRAMES);
    this.#view(around - clamp(this.#share(around), 0, 1) * frames, frames);
  }

  #view(start, frames) {
    this.frames = Math.min(frames, this.sequence.length);
    this.start = clamp(start, 0, this.sequence.length - this.frames);
    this.draw();
  }

  /** Sideways the wheel pans. Otherwise it zooms on the axis, and scrolls the lanes unless it is a pinch. */
  #turn(event) {
    const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
    if (Math.abs(sideways) >= Math.abs(event.deltaY)) this.#view(this.start + sideways / this.#pixels(1), this.frames);
    else if (event.ctrlKey || event.currentTarget === this.axis)
      this.zoom(2 ** (-event.deltaY / 200), this.#frameAt(event.clientX));
    else return;
    event.preventDefault();
  }

  #share(frame) {
    return (frame - this.start) / this.frames;
  }

  #pixels(frames) {
    return (frames / this.frames) * this.width;
  }

  #frameAt(clientX) {
    const { left, width } = this.axis.getBoundingClientRect();
    return Math.floor(this.start + clamp((clientX - left) / width, 0, 0.9999) * this.frames);
  }

  #overlapsView(start, stop) {
    return stop > this.start && start < this.start + this.frames;
  }

  draw() {
    const list = this.list.node;
    this.axis.style.marginRight = `${list.offsetWidth - list.clientWidth - list.clientLeft}px`; // the scroll bar's room
    this.width = this.axis.clientWidth;
    this.#drawAxis();
    const isInView = (lane) => this.#overlapsView(lane.start, lane.stop) || this.#isPicked(lane);
    const strips = this.kindMenu.value === "objects" ? this.results.length : 1;
    this.list.show(this.#lanesOfKind().filter(isInView), strips * STRIP_HEIGHT + LANE_MARGIN, (lane) =>
      this.#isPicked(lane),
    );
    this.moveTo(this.frame);
  }

  #drawAxis() {
    const [canvas, ticks] = this.axis.children;
    const context = freshContext(canvas);
    const { objects, tracks } = this.sequence.results[this.#mainResult()];
    const [misses, falses] = [objects, tracks].map((lanes) => this.#errorsByPixel(lanes));
    const scale = CHART_HEIGHT / Math.max(...misses.map((count, x) => count + falses[x]), 1);
    context.fillStyle = cssColour("--miss");
    misses.forEach((count, x) => context.fillRect(x, CHART_HEIGHT, 1, -scale * count));
    context.fillStyle = cssColour("--false");
    falses.forEach((count, x) => context.fillRect(x, CHART_HEIGHT - scale * misses[x], 1, -scale * count));

    const least = Math.max(TICK_SPACING / this.#pixels(1), 1);
    const step = [1, 2, 5, 10]
      .map((digit) => digit * 10 ** Math.floor(Math.log10(least)))
      .find((each) => each >= least);
    const first = this.sequence.firstFrame;
    ticks.replaceChildren();
    for (let number = Math.ceil((this.start + first) / step) * step; ; number += step) {
      const share = this.#share(number - first + 0.5);
      if (!((1 - share) * this.width > TICK_SPACING / 2)) break;
      ticks.append(element("span", { style: { "--from": share } }, `${number}`));
    }
  }

  /** How many of the lanes have no partner, on average over the frames under each pixel of the axis. */
  #errorsByPixel(lanes) {
    const counts = new Array(this.width).fill(0);
    for (const spans of Object.values(lanes)) {
      for (const [start, stop] of spans.filter(([, , partner]) => partner === NOBODY)) {
        const [from, to] = [start, stop].map((frame) => clamp(this.#share(frame), 0, 1) * this.width);
        for (let x = Math.floor(from); x < to; x++) counts[x] += Math.min(to, x + 1) - Math.max(from, x);
      }
    }
    return counts;
  }

  #mainResult() {
    return this.results.includes(this.pick?.result) ? this.pick.result : this.results[0];
  }

  /** In order of appearance. An object's lane has a strip for each result on show. */
  #lanesOfKind() {
    const kind = this.kindMenu.value;
    const results = kind === "objects" ? this.results : [this.#mainResult()];
    return Object.entries(this.sequence.results[results[0]][kind])
      .map(([id, spans]) => ({ kind, results, id: Number(id), start: spans[0][0], stop: spans.at(-1)[1] }))
      .sort((a, b) => a.start - b.start);
  }

  #isPicked({ kind, id }) {
    return this.pick?.[kind].at(-1) === id;
  }

  #fill(lane, row) {
    const name = `${lane.kind === "objects" ? "Object" : "Track"} ${lane.id}`;
    const strips = lane.results.map((result) => {
      const strip = element("div", { class: "strip" }, ...this.#spans(lane, result), ...this.#marks(lane, result));
      if (this.results.length > 1) strip.dataset.result = RESULT_NAMES[result];
      return Object.assign(strip, { result });
    });
    row.append(element("span", { class: "name" }, name), element("div", { class: "strips" }, ...strips));
  }

  /** Of spans that share a pixel, one is enough. */
  #spans({ kind, id }, result) {
    const nodes = [];
    let drawnTo = -Infinity;
    for (const [start, stop, partner] of this.sequence.results[result][kind][id]) {
      const isLost = this.#pixels(stop - drawnTo) < LEAST_SPAN && this.#pixels(1) < LEAST_SPAN;
      if (isLost || !this.#overlapsView(start, stop)) continue;
      drawnTo = stop;
      const [from, to] = [start, stop].map((frame) => clamp(this.#share(frame), 0, 1));
      const { look, colour, label, title } = spanLook(kind, id, partner, this.sequence.labelled);
      const frames = `frames ${this.sequence.frameNumber(start)}–${this.sequence.frameNumber(stop - 1)}`;
      const style = { "--from": from, "--to": to, ...colourStyle({ colour }) };
      const text = (to - from) * this.width >= LABELLED_SPAN ? label : "";
      const node = element("div", { class: `span ${look}`, title: `${title}, ${frames}`, style }, text);
      nodes.push(Object.assign(node, { bounds: [start, stop - 1] }));
    }
    return nodes;
  }

  /** The lane's changes of identity. Those that would cover each other share a mark. */
  #marks({ kind, id }, result) {
    const groups = [];
    const own = this.sequence.results[result].errors.filter((error) => error[kind].at(-1) === id && changeOf(error));
    for (const error of own.filter(({ last }) => this.#overlapsView(last, last + 1)).sort((a, b) => a.last - b.last)) {
      const group = groups.at(-1);
      if (group && this.#pixels(error.last - group[0].last) < MARK_SPACING) group.push(error);
      else groups.push([error]);
    }
    return groups.map((errors) => {
      const title = errors.map((error) => titleOf(this.sequence, result, error)).join("\n");
      const classes = errors.includes(this.pick?.error) ? "mark picked" : "mark";
      const style = { "--from": this.#share(errors[0].last + 0.5) };
      const count = errors.length > 1 ? `${errors.length}` : "";
      return Object.assign(element("div", { class: classes, title, style }, count), { errors });
    });
  }

  #choose(lane, click) {
    const result = click?.target.closest(".strip")?.result ?? this.#mainResult();
    const errors = click?.target.errors;
    if (errors) {
      this.onError(result, errors[0]);
      if (errors.length > 1) this.#spread(errors);
      return;
    }
    const frame = click?.target.closest(".strips") ? this.#frameAt(click.clientX) : this.frame;
    const [first, last] = click?.target.bounds ?? [lane.start, lane.stop - 1];
    this.onSeek(clamp(frame, first, last));
    this.onPick({ result, objects: [], tracks: [], [lane.kind]: [lane.id] });
  }

  /** Zooms in until the errors have a mark each, or fill the view. */
  #spread(errors) {
    const [first, last] = [errors[0].last, errors.at(-1).last];
    const closest = Math.min(...errors.slice(1).map((error, k) => error.last - errors[k].last));
    const frames = Math.max((closest * this.width) / (2 * MARK_SPACING), 1.5 * (last - first), FEWEST_FRAMES);
    this.#view((first + last - frames) / 2, frames);
  }
}

function spanLook(kind, id, partner, labelled) {
  if (kind === "objects") {
    if (partner === NOBODY) return { look: "miss", label: "", title: "Missed" };
    return { look: "track", colour: trackColour(partner), label: `${partner}`, title: `Track ${partner}` };
  }
  const tracked = { look: "track", colour: trackColour(id) };
  if (!labelled) return { ...tracked, label: "", title: `Track ${id}` };
  if (partner === NOBODY) return { look: "false", label: "", title: "On no object" };
  if (partner === UNSCORED) return { look: "unscored", label: "", title: "Not scored" };
  return { ...tracked, label: `obj ${partner}`, title: `On object ${partner}` };
}
