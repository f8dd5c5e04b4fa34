// The picture of one result, with its boxes over it.

const LABEL = { height: 15, characterWidth: 7.3, padding: 4 }; // pixels, as in stage.css
const MOST_LABELS = 150; // past which they would hide a crowd
const TRAIL_SECONDS = 2;
const CLOSE_UP = { share: 0.4, mostFilmed: 3, mostPlain: 8, slack: 0.15 };

/** The part of the picture that is on show, in the video's pixels. */
class Camera {
  reset(sequence) {
    Object.assign(this, { sequence, left: 0, top: 0, width: sequence.width, height: sequence.height, aimed: false });
  }

  /** Zooms in on the first box that it is shown, and then moves only when that strays from the middle. */
  follow(box) {
    const { width, height, films } = this.sequence;
    const slack = this.aimed ? CLOSE_UP.slack : 0;
    if (!this.aimed) {
      const share = Math.max((box.right - box.left) / width, (box.bottom - box.top) / height);
      const zoom = clamp(CLOSE_UP.share / share, 1, films.length ? CLOSE_UP.mostFilmed : CLOSE_UP.mostPlain);
      Object.assign(this, { width: width / zoom, height: height / zoom, aimed: true });
    }
    const near = (start, middle, size, whole) =>
      clamp(clamp(start, middle - (0.5 + slack) * size, middle - (0.5 - slack) * size), 0, whole - size);
    this.left = near(this.left, (box.left + box.right) / 2, this.width, width);
    this.top = near(this.top, (box.top + box.bottom) / 2, this.height, height);
  }
}

class Stage {
  /** `onPick(pick)` hears of a click, with null for one beside all boxes. */
  constructor(result, onPick) {
    this.result = result;
    this.canvas = element("canvas");
    this.overlay = element("div", { class: "overlay" });
    this.caption = element("span", { class: "tag caption" });
    this.node = element("div", { class: "stage", "data-result": RESULT_NAMES[result] });
    this.node.append(this.canvas, this.overlay, this.caption);

    // In play a box is replaced between press and release, so the stage takes the click in its stead.
    this.node.addEventListener("pointerdown", ({ target, pointerId }) => {
      this.pressed = target.picks ?? null;
      this.node.setPointerCapture(pointerId);
    });
    this.node.addEventListener("click", () => onPick(this.pressed));
  }

  /** Returns the boxes that are picked. */
  draw({ sequence, frame, pick, layers, camera, picture, tint, loading }) {
    this.size = { width: this.node.clientWidth, height: this.node.clientHeight };
    this.camera = camera;
    this.#drawPicture(sequence, frame, pick, [picture, layers.has("map") && tint]);

    const all = [...boxesOf(sequence, frame, this.result, pick), ...ghostOf(sequence, frame, this.result, pick)];
    const picked = all.filter((box) => box.picked);
    const boxes = switchedOn(all, layers)
      .map((box) => this.#onScreen(box))
      .filter((box) => this.#isInView(box))
      .sort((a, b) => area(b) - area(a)); // the smallest on top, so that each can be clicked
    for (const box of boxes) box.classes = `${box.layer} ${box.picked ? "picked" : picked.length ? "faint" : ""}`;

    const labelled = [...this.#callout(sequence, frame, pick), ...boxes.filter((box) => box.picked)];
    const others = boxes.filter((box) => !box.picked && (box.isTrack || !picked.length));
    if (others.length <= MOST_LABELS) labelled.push(...others);
    this.overlay.replaceChildren(...boxes.map(boxNode), ...this.#labels(labelled).reverse());

    const name = sequence.results.length > 1 && RESULT_NAMES[this.result];
    const state = loading ? "Loading…" : !picture && "No frames";
    this.caption.textContent = [state, name].filter(Boolean).join(" · ");
    return picked;
  }

  #drawPicture(sequence, frame, pick, images) {
    const [context, scale] = [freshContext(this.canvas), this.size.width / this.camera.width];
    context.scale(scale, scale);
    context.translate(-this.camera.left, -this.camera.top);
    for (const image of images.filter(Boolean)) context.drawImage(image, 0, 0, sequence.width, sequence.height);

    context.lineWidth = 2 / scale;
    for (const identity of pick?.result === this.result ? pick.tracks : []) {
      context.strokeStyle = trackColour(identity);
      context.beginPath();
      for (let past = Math.max(frame - Math.ceil(TRAIL_SECONDS * sequence.fps), 0); past <= frame; past++) {
        const [box] = sequence.rows(`tracks${this.result}`, past, [identity]);
        if (box) context.lineTo((box.left + box.right) / 2, box.bottom);
      }
      context.stroke();
    }
  }

  #onScreen(box) {
    const { left, top, width } = this.camera;
    const scale = this.size.width / width;
    const [x, y] = [(value) => (value - left) * scale, (value) => (value - top) * scale];
    return { ...box, left: x(box.left), top: y(box.top), right: x(box.right), bottom: y(box.bottom) };
  }

  #isInView(box) {
    return box.right > 0 && box.bottom > 0 && box.left < this.size.width && box.top < this.size.height;
  }

  /** Names both sides of a change of identity, on the box where it happens. */
  #callout(sequence, frame, pick) {
    const label = pick?.result === this.result && pick.error && changeOf(pick.error);
    const [box] = label ? pickedRows(sequence, frame, pick) : [];
    return box ? [{ ...this.#onScreen(box), label, classes: "callout" }] : [];
  }

  /** Each label takes the first place by its box that is free, and is kept inside the picture. */
  #labels(boxes) {
    const [taken, { height }] = [[], LABEL];
    return boxes.map((box) => {
      const width = box.label.length * LABEL.characterWidth + LABEL.padding;
      const left = clamp(box.left, 0, this.size.width - width);
      const [upper, lower] = [Math.max(box.top, height), Math.min(box.bottom, this.size.height - height)];
      const above = [upper - height, upper, upper + height, upper - 2 * height];
      const below = [lower, lower - height, lower - 2 * height, lower + height];
      const places = (box.labelBelow ? below : above)
        .map((top) => clamp(top, 0, this.size.height - height))
        .map((top) => ({ left, top, right: left + width, bottom: top + height - 1 }));
      const place = places.find((each) => !taken.some((other) => iou(each, other))) ?? places[0];
      taken.push(place);
      const style = { left: `${place.left}px`, top: `${place.top}px`, ...colourStyle(box) };
      return element("span", { class: `tag ${box.classes}`, style }, box.label);
    });
  }
}

/** The boxes of the chosen layers, and the picked ones. A picked detection shows only where it may explain an error. */
function switchedOn(boxes, layers) {
  const isWrong = boxes.some((box) => box.picked && ["miss", "false"].includes(box.layer));
  const isWanted = (box) => (box.isDetection ? layers.has("detection") || (box.picked && isWrong) : box.picked);
  return boxes.filter((box) => layers.has(box.layer) || isWanted(box));
}

const colourStyle = (box) => (box.colour ? { "--colour": box.colour } : {});

function boxNode(box) {
  const [left, top, width, height] = [box.left, box.top, box.right - box.left, box.bottom - box.top].map(
    (x) => `${x}px`,
  );
  const style = { left, top, width, height, ...colourStyle(box) };
  const node = element("div", { class: `box ${box.classes}`, title: box.description, style });
  return Object.assign(node, { picks: box.picks });
}
