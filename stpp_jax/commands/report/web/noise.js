// The maps of where the noisy detections gather.

const MAP_TITLES = { rated: "As the point process rates them", true: "By the ground truth" };
const MAP_WIDTH = 560;
const MOST_TINT = 0.9;

class NoiseMaps {
  #canvases = [];

  /** The maps share one scale, so that they can be compared. */
  open(sequence, name) {
    const peakOf = (cells) => Math.max(...cells.flat());
    const maps = Object.entries(sequence.noiseMaps);
    const peak = Math.max(...maps.map(([, cells]) => peakOf(cells))) || 1;
    this.tints = Object.fromEntries(maps.map(([kind, cells]) => [kind, tintOf(cells, peak)]));

    const size = { width: MAP_WIDTH, height: Math.ceil((MAP_WIDTH * sequence.height) / sequence.width), role: "img" };
    this.#canvases = maps.map(([kind]) => element("canvas", { ...size, "aria-label": MAP_TITLES[kind] }));
    const figures = maps.map(([kind, cells], k) => {
      const caption = element("figcaption", {}, element("b", {}, `${name}: ${MAP_TITLES[kind].toLowerCase()}`));
      const scale = `Over the whole video. The brightest place has ${peakOf(cells).toPrecision(2)} noisy boxes a frame.`;
      return element("figure", {}, caption, this.#canvases[k], element("p", { class: "quiet" }, scale));
    });
    byId("noise-maps").replaceChildren(...figures);
  }

  /** Over the picture, if there is one. */
  draw(picture) {
    Object.values(this.tints).forEach((tint, k) => {
      const { width, height } = this.#canvases[k];
      const context = this.#canvases[k].getContext("2d");
      if (picture) context.drawImage(picture, 0, 0, width, height);
      context.fillStyle = picture ? "#0007" : cssColour("--ground");
      context.fillRect(0, 0, width, height);
      context.globalCompositeOperation = "saturation"; // grey, so that all that is orange is the map's
      context.fillStyle = "#000";
      context.fillRect(0, 0, width, height);
      context.globalCompositeOperation = "source-over";
      context.drawImage(tint, 0, 0, width, height);
    });
  }
}

/** An orange image with a pixel for each cell, the more opaque the higher its value. */
function tintOf(cells, peak) {
  const tint = element("canvas", { width: cells[0].length, height: cells.length });
  const context = tint.getContext("2d");
  context.fillStyle = cssColour("--noise");
  cells.forEach((row, y) =>
    row.forEach((value, x) => {
      context.globalAlpha = MOST_TINT * (value / peak);
      context.fillRect(x, y, 1, 1);
    }),
  );
  return tint;
}
