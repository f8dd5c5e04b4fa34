// The viewer: what is on show, and the controls and keys that change it.

const REPLAY_SECONDS = 1; // before and after an error
const ADDRESS_DELAY = 300; // milliseconds, since browsers limit how often the address may change
const HINT = "Choose an error from the list, or click a box or a lane.";

class Viewer {
  sequence = null;
  results = [0]; // the numbers of those on show
  pick = null;
  notice = ""; // which stands in for the hint
  camera = new Camera();
  maps = new NoiseMaps();
  player = new Player(byId("film"), () => this.draw());
  stages = RESULT_NAMES.map((_, result) => new Stage(result, (pick) => this.setPick(pick)));
  errors = new ErrorList((error) => this.showError(this.errors.result, error));
  timeline = new Timeline({
    onSeek: (frame) => this.player.seek(frame),
    onPick: (pick) => this.setPick(pick),
    onError: (result, error) => this.showError(result, error),
  });

  /** Resolves once the boxes can be shown. The film may take longer. */
  async open(folder) {
    const menu = byId("sequence");
    menu.value = folder;
    const sequence = await Sequence.load(
      folder,
      () => this.draw(),
      (error) => this.say(error.message),
    );
    if (menu.value !== folder) return; // the reader has moved on
    Object.assign(this, { sequence, pick: null });
    this.player.open(sequence).catch((error) => this.say(error.message));
    this.maps.open(sequence, menu.selectedOptions[0].text);
    this.timeline.open(sequence);

    for (const node of document.querySelectorAll(".labelled")) node.hidden = node.disabled = !sequence.labelled;
    for (const node of document.querySelectorAll(".rated")) node.hidden = !sequence.noiseMaps.rated;
    Object.assign(byId("frame"), { min: sequence.firstFrame, max: sequence.frameNumber(sequence.length - 1) });
    byId("scrubber").max = sequence.length - 1;
    byId("stages").style.setProperty("--aspect", sequence.width / sequence.height);
    this.showResults(this.results);
  }

  /** An object stays picked from one result to the other. A track belongs to its own. */
  showResults(results) {
    const { pick } = this;
    this.results = results;
    document.querySelector(`#shown [value="${results}"]`).checked = true;
    byId("stages").replaceChildren(...results.map((result) => this.stages[result].node));
    if (!pick || results.includes(pick.result)) this.setPick(pick);
    else this.setPick(pick.objects.length ? { result: results[0], objects: pick.objects, tracks: [] } : null);
  }

  setPick(pick) {
    const result = pick?.result ?? (this.results.includes(this.errors.result) ? this.errors.result : this.results[0]);
    Object.assign(this, { pick, notice: "" });
    this.camera.reset(this.sequence);
    if (this.errors.sequence !== this.sequence || this.errors.result !== result)
      this.errors.open(this.sequence, result);
    this.errors.select(pick?.error);
    this.timeline.show(this.results, pick);
    this.draw();
  }

  showError(result, error) {
    this.player.seek(frameOf(error));
    this.setPick({ result, error, objects: error.objects, tracks: error.tracks });
  }

  /** Picks one of the `objects` or `tracks` by its number, and goes to the nearest frame that has it. */
  find(kind, id) {
    const { result } = this.errors;
    const spans = this.sequence.results[result][kind][id];
    if (!spans) {
      this.setPick(null);
      return this.say(`There is no ${kind === "objects" ? "object" : "track"} ${id}.`);
    }
    const now = this.player.wanted;
    const frames = spans.map(([start, stop]) => clamp(now, start, stop - 1));
    this.player.seek(frames.reduce((a, b) => (Math.abs(b - now) < Math.abs(a - now) ? b : a)));
    byId("lane-kind").value = kind;
    this.setPick({ result, objects: [], tracks: [], [kind]: [id] });
  }

  /** The first and last frame of what is picked. */
  get extent() {
    const { error, result, objects, tracks } = this.pick;
    if (error) return [error.first, error.last];
    const lanes = this.sequence.results[result];
    const spans = objects.length ? lanes.objects[objects[0]] : lanes.tracks[tracks[0]];
    return [spans[0][0], spans.at(-1)[1] - 1];
  }

  replay() {
    const [[first, last], margin] = [this.extent, Math.ceil(REPLAY_SECONDS * this.sequence.fps)];
    this.player.play(first - margin, last + margin);
  }

  say(notice) {
    this.notice = notice;
    byId("picked-detail").textContent = notice;
  }

  draw() {
    const { sequence, player, pick, camera } = this;
    if (!sequence) return;
    this.#drawTransport();
    this.timeline.moveTo(player.wanted);
    const isReady = sequence.has(player.frame) && player.frame === player.wanted;
    byId("viewer").setAttribute("aria-busy", !isReady || player.loading || player.video.seeking);
    if (player.hasFilm && player.video.seeking) return; // the last picture and its boxes stay until the next has come

    const [subject] = pickedRows(sequence, player.frame, pick);
    if (!byId("close-up").checked) camera.reset(sequence);
    else if (subject && (isReady || camera.aimed)) camera.follow(subject);
    const picture = player.hasFilm && player.video;
    const layers = new Set([...document.querySelectorAll("#layers :checked")].map((input) => input.value));
    const [tint, loading] = [this.maps.tints.rated, player.loading || !sequence.has(player.frame)];
    const scene = { sequence, frame: player.frame, pick, layers, camera, picture, tint, loading };
    this.#describePick(this.results.map((result) => this.stages[result].draw(scene)));
    if (player.playing) return;
    this.maps.draw(picture);
    clearTimeout(this.addressTimer);
    this.addressTimer = setTimeout(() => history.replaceState(null, "", `#${this.#address()}`), ADDRESS_DELAY);
  }

  #drawTransport() {
    const { wanted, playing } = this.player;
    const seconds = Math.round((100 * wanted) / this.sequence.fps) / 100;
    if (wanted !== this.readout?.wanted || this.sequence !== this.readout.sequence) {
      byId("frame").value = this.sequence.frameNumber(wanted); // only on a change, so as not to undo any typing
    }
    this.readout = { wanted, sequence: this.sequence };
    byId("scrubber").value = wanted;
    byId("clock").textContent = `${Math.floor(seconds / 60)}:${(seconds % 60).toFixed(2).padStart(5, "0")}`;
    setText("play", playing ? "Pause" : "Play");
  }

  /** `picked` has the picked boxes of each stage. */
  #describePick(picked) {
    const { sequence, pick } = this;
    const error = pick?.error;
    const name = pick && (pick.objects.length ? `Object ${pick.objects[0]}` : `Track ${pick.tracks[0]}`);
    setText("picked-title", pick ? `${error ? titleOf(sequence, pick.result, error) : name}.` : "");
    setText("picked-detail", error ? detailOf(sequence, pick.result, error) : this.notice || (pick ? "" : HINT));
    setText("picked-now", pick ? this.#inThisFrame(picked) : "");
    byId("picked-actions").hidden = !pick;
    const isChange = error && changeOf(error);
    setText("first", isChange ? "Before" : "Start");
    setText("last", isChange ? "After" : "End");
  }

  #inThisFrame(picked) {
    if (!picked.flat().length) return "It is not in this frame.";
    const sentences = picked.map((boxes, k) => {
      const told = boxes.filter((box) => !box.isDetection && box.layer !== "truth");
      const text = told.map((box) => box.description).join(" ") || "There is no track.";
      return picked.length > 1 ? `${RESULT_NAMES[this.results[k]]}: ${text}` : text;
    });
    const detection = picked[0].find((box) => box.isDetection);
    return ["In this frame:", ...sentences, detection?.description ?? "There is no detection."].join(" ");
  }

  #address() {
    const { sequence, pick } = this;
    const facts = {
      sequence: sequence.folder,
      show: this.results.join("-"),
      frame: sequence.frameNumber(this.player.wanted),
    };
    if (pick) facts.result = pick.result;
    if (pick?.error) facts.error = sequence.results[pick.result].errors.indexOf(pick.error);
    else if (pick)
      Object.assign(facts, pick.objects.length ? { objects: pick.objects[0] } : { tracks: pick.tracks[0] });
    return new URLSearchParams(facts);
  }

  /** Shows what the page's address names. What it leaves out, or names wrongly, keeps its default. */
  async followAddress() {
    clearTimeout(this.addressTimer);
    const facts = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
    const named = [...byId("sequence").options].some((option) => option.value === facts.sequence);
    if (!named && this.sequence) return;
    if (this.sequence) byId("viewer").focus();
    await this.open(named ? facts.sequence : byId("sequence").value);

    const { results, firstFrame } = this.sequence;
    const shown = { 0: [0], 1: [1], "0-1": [0, 1] }[facts.show];
    if (Array.isArray(shown) && results.length > 1) this.showResults(shown);
    const result = this.results.includes(Number(facts.result)) ? Number(facts.result) : this.results[0];
    const error = results[result].errors[Number(facts.error)];
    const kind = ["objects", "tracks"].find((each) => results[result][each][Number(facts[each])]);
    if (error) this.showError(result, error);
    else if (kind) this.setPick({ result, objects: [], tracks: [], [kind]: [Number(facts[kind])] });
    if (Number.isFinite(Number(facts.frame))) this.player.seek(facts.frame - firstFrame);
  }
}

/** Text that stays the same is left alone, so that it can be selected and is read out once. */
function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}
