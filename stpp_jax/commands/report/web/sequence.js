// One sequence's data, as viewer_files.py writes it. Frames count from 0, until `frameNumber` shows one.

const NOBODY = -1; // in place of a partner: a miss, or a false box
const UNSCORED = -2;
const RESULT_NAMES = ["A", "B"];
const KEPT_PARTS = 8;

const address = (folder, name) => `${folder}/${name}?${document.documentElement.dataset.edition}`;

// A file of data is a script that makes this one call.
window.deliver = (data) => (document.currentScript.data = data);

function loadData(folder, name) {
  const script = element("script", { src: address(folder, name) });
  return new Promise((resolve, reject) => {
    script.onload = () => resolve(script.data);
    script.onerror = () => reject(new Error(`${folder}/${name} is missing: keep the folders beside the page.`));
    document.head.append(script);
  }).finally(() => script.remove());
}

/** The first place in a sorted array whose value is at least `value`. */
function lowerBound(sorted, value) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

class Sequence {
  #parts = new Map(); // by number, the last used last. One that is on its way is null

  /** `onPart()` is called whenever more boxes have arrived, and `onError(error)` if they cannot. */
  static async load(folder, onPart, onError) {
    return Object.assign(new Sequence(), await loadData(folder, "index.js"), { folder, onPart, onError });
  }

  frameNumber(frame) {
    return frame + this.firstFrame;
  }

  /** Whether that frame's boxes are here. If not they are sent for, and either way so are the next ones. */
  has(frame) {
    const number = this.#partNumber(frame);
    if (number + 1 < this.partStarts.length) this.#part(number + 1);
    return Boolean(this.#part(number));
  }

  /** One frame's rows of the table `truth`, `detections`, `tracks0` or `tracks1`, as far as they are here. */
  rows(name, frame, ids = null) {
    const table = this.#part(this.#partNumber(frame))?.[name];
    if (!table) return [];
    const [columns, rows] = [Object.entries(table), []];
    for (let row = lowerBound(table.frame, frame); table.frame[row] === frame; row++) {
      if (ids && !ids.includes(table.id[row])) continue;
      rows.push(Object.fromEntries(columns.map(([column, values]) => [column, values[row]])));
    }
    return rows;
  }

  #partNumber(frame) {
    return lowerBound(this.partStarts, frame + 1) - 1;
  }

  #part(number) {
    const parts = this.#parts;
    if (!parts.has(number)) {
      const arrive = (part) => (parts.set(number, part), this.onPart());
      loadData(this.folder, `boxes-${number}.js`).then(arrive, this.onError);
    }
    const part = parts.get(number) ?? null;
    parts.delete(number);
    parts.set(number, part);
    if (parts.size > KEPT_PARTS) parts.delete(parts.keys().next().value);
    return part;
  }
}
