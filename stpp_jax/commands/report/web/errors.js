// The list of errors, and the words for each. An error is a `Mistake` of tracking/metrics/mistakes.py.

const ERROR_HEIGHT = 43;
const ERROR_GROUPS = {
  switch: "Switches",
  transfer: "Transfers",
  miss: "Misses",
  false: "False boxes",
  break: "Possible switches",
  gap: "Gaps",
  brief: "Brief tracks",
};

const mainCause = (error) => Object.keys(error.causes)[0];

/** Such as "16 → 31", if the error is a change of identity. */
function changeOf({ objects, tracks }) {
  if (tracks.length === 2) return tracks.join(" → ");
  return objects.length === 2 ? objects.map((id) => `obj ${id}`).join(" → ") : null;
}

/** Where it is best seen. */
const frameOf = (error) => (changeOf(error) ? error.last : error.first);

function isFalseTrack(sequence, result, error) {
  const spans = sequence.results[result].tracks[error.tracks[0]];
  return error.kind === "false" && spans.every(([, , object]) => object < 0);
}

function titleOf(sequence, result, error) {
  const [[object], [track]] = [error.objects, error.tracks];
  return {
    switch: () => `Switch ${changeOf(error)} on object ${object}`,
    transfer: () => `Transfer of track ${track}: ${changeOf(error)}`,
    miss: () => `Miss of object ${object}`,
    false: () => (isFalseTrack(sequence, result, error) ? `False track ${track}` : `False boxes of track ${track}`),
    break: () => `Possible switch ${changeOf(error)}`,
    gap: () => `Gap in track ${track}`,
    brief: () => `Brief track ${track}`,
  }[error.kind]();
}

function framesOf(sequence, error) {
  const [first, last] = [frameOf(error), error.last].map((frame) => sequence.frameNumber(frame));
  return first === last ? `Frame ${first}` : `Frames ${first}–${last}`;
}

function detailOf(sequence, result, error) {
  const causes = Object.entries(error.causes);
  const parts = causes.map(([cause, count]) => (causes.length > 1 ? `${cause} (${count})` : cause));
  const lost = changeOf(error) ? error.last - error.first - 1 : 0;
  const gap = lost ? `, with ${plural(lost, "frame")} between` : "";
  const rival = error.avoided ? ` ${RESULT_NAMES[1 - result]} avoids it.` : "";
  return `${framesOf(sequence, error)}: ${parts.join("; ")}${gap}.${rival}`;
}

class ErrorList {
  #filters = [];

  /** `onChoose(error)` hears of the reader's choice. */
  constructor(onChoose) {
    this.list = new List(byId("error-list"), (error, row) => this.#fill(error, row), onChoose);
    for (const id of ["error-filter", "avoided"]) {
      byId(id).addEventListener("change", () => {
        this.list.node.scrollTop = 0;
        this.select(this.selected);
      });
    }
  }

  open(sequence, result) {
    Object.assign(this, { sequence, result, errors: sequence.results[result].errors });
    const whose = sequence.results.length > 1 ? ` of ${RESULT_NAMES[result]}` : "";
    byId("errors-title").textContent = `${sequence.labelled ? "Errors" : "Suspect places"}${whose}, worst first`;
    byId("avoided-choice").hidden = !(whose && sequence.labelled);
    byId("avoided-choice").lastElementChild.textContent = `Only those that ${RESULT_NAMES[1 - result]} avoids`;
    this.#offerFilters();
    this.list.node.scrollTop = 0;
    this.select(null);
  }

  /** All errors, each kind, and under that each of its causes. The reader's choice stays, if it is still offered. */
  #offerFilters() {
    const menu = byId("error-filter");
    const chosen = this.#filters[menu.selectedIndex]?.name;
    const filters = [{ name: "All", errors: this.errors }];
    for (const [kind, name] of Object.entries(ERROR_GROUPS)) {
      const errors = this.errors.filter((error) => error.kind === kind);
      const causes = [...new Set(errors.map(mainCause))];
      filters.push({ name, errors });
      for (const cause of causes.length > 1 ? causes : []) {
        filters.push({ name: `${name}: ${cause}`, errors: errors.filter((error) => mainCause(error) === cause) });
      }
      if (kind !== "false") continue;
      filters.push({
        name: "False tracks",
        errors: errors.filter((error) => isFalseTrack(this.sequence, this.result, error)),
      });
    }
    this.#filters = filters.filter(({ errors }, k) => errors.length || k === 0);
    menu.replaceChildren(...this.#filters.map(({ name, errors }) => new Option(`${name} (${errors.length})`, name)));
    menu.selectedIndex = Math.max(
      this.#filters.findIndex(({ name }) => name === chosen),
      0,
    );
  }

  select(error) {
    const { errors } = this.#filters[byId("error-filter").selectedIndex];
    const onlyAvoided = byId("avoided").checked && !byId("avoided-choice").hidden;
    this.selected = error;
    this.list.show(
      errors.filter((each) => each.avoided || !onlyAvoided),
      ERROR_HEIGHT,
      (each) => each === error,
    );
  }

  #fill(error, row) {
    row.dataset.kind = error.kind;
    row.append(
      element("span", { class: "cost quiet" }, plural(error.cost, "box", "boxes")),
      element("b", {}, titleOf(this.sequence, this.result, error)),
      element("span", { class: "quiet" }, `${framesOf(this.sequence, error)}: ${mainCause(error)}`),
    );
  }
}
