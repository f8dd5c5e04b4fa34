// Moving through the frames: with the film where there is one, and otherwise by the clock.

const FILM_TYPES = { mp4: 'video/mp4; codecs="avc1.64001f"', webm: 'video/webm; codecs="vp8"' };
const PLAYBACK_RATES = [1 / 16, 16]; // the least and the most that browsers take

/** A browser can seek only if the server sends ranges. From one that does not, the whole film is taken. */
async function seekableAddress(url, signal) {
  if (location.protocol === "file:") return url;
  const response = await fetch(url, { headers: { Range: "bytes=0-0" }, signal });
  return response.status === 206 ? url : URL.createObjectURL(await response.blob());
}

class Player {
  frame = 0; // the one on show, whose boxes are to be drawn
  wanted = 0; // the one that is being sought, or else the same
  playing = false;
  hasFilm = false;
  loading = false; // a film
  #speed = 1;
  #until = 0;
  #opening = new AbortController();

  /** `onChange()` is called whenever there is something new to draw. */
  constructor(video, onChange) {
    Object.assign(this, { video, onChange });
    video.addEventListener("seeked", () => this.#arrive());
    video.addEventListener("ended", () => this.playing && this.seek(this.#until));
    const present = (_, { mediaTime }) => {
      if (this.playing && this.hasFilm && !video.seeking) this.#advance(this.#presented(mediaTime));
      else onChange(); // some browsers have the new picture only after "seeked"
      video.requestVideoFrameCallback(present);
    };
    video.requestVideoFrameCallback(present);
  }

  /** Goes by the clock until a film is ready. Fails if the sequence has films, and none of them plays. */
  async open(sequence) {
    this.#opening.abort();
    const { signal } = (this.#opening = new AbortController());
    this.video.pause();
    URL.revokeObjectURL(this.video.src);
    Object.assign(this, { sequence, frame: 0, wanted: 0, playing: false, hasFilm: false, loading: true });

    for (const name of sequence.films.filter((name) => this.video.canPlayType(FILM_TYPES[name.split(".").at(-1)]))) {
      const loaded = await this.#load(address(sequence.folder, name), signal).then(
        () => true,
        () => false,
      );
      if (signal.aborted) return;
      this.hasFilm = loaded;
      if (loaded) break;
    }
    this.loading = false;
    if (!sequence.films.length) return;
    this.seek(this.wanted);
    if (!this.hasFilm) throw new Error(`The video in ${sequence.folder} is missing, or cannot be played here.`);
  }

  async #load(url, signal) {
    this.video.src = await seekableAddress(url, signal);
    await new Promise((resolve, reject) => {
      this.video.onloadedmetadata = resolve;
      this.video.onerror = reject;
    });
  }

  /** Pauses at that frame. */
  seek(frame) {
    this.playing = false;
    this.video.pause();
    this.wanted = clamp(Math.round(frame), 0, this.sequence.length - 1);
    if (!this.hasFilm) this.frame = this.wanted;
    else if (!this.video.seeking) this.#seekFilm();
    this.onChange();
  }

  #seekFilm() {
    this.sought = this.wanted;
    this.video.currentTime = (this.wanted + 0.5) / this.sequence.filmFps; // the middle of a frame survives rounding
  }

  /** One seek runs at a time, so that a drag shows pictures on its way. */
  #arrive() {
    if (!this.hasFilm) return;
    this.frame = this.sought;
    this.onChange();
    if (this.frame !== this.wanted) this.#seekFilm();
  }

  set speed(speed) {
    this.#speed = speed;
    if (this.playing) this.play(this.frame, this.#until);
  }

  play(from, until = Infinity) {
    this.seek(from);
    this.playing = true;
    this.#until = Math.min(until, this.sequence.length - 1);
    const rate = this.#speed * this.sequence.fps;
    if (!this.hasFilm) return this.#runClock(rate);
    this.video.playbackRate = clamp(rate / this.sequence.filmFps, ...PLAYBACK_RATES);
    this.video.play().catch(() => {}); // a pause that comes before the start rejects it
  }

  toggle() {
    if (this.playing) this.seek(this.frame);
    else this.play(this.wanted < this.sequence.length - 1 ? this.wanted : 0);
  }

  #runClock(framesPerSecond) {
    const [from, started] = [this.frame, performance.now()];
    const tick = () => {
      if (!this.playing || this.hasFilm) return;
      this.#advance(from + Math.floor(((performance.now() - started) / 1000) * framesPerSecond));
      this.clock = requestAnimationFrame(tick);
    };
    cancelAnimationFrame(this.clock);
    tick();
  }

  /** A frame's time is rounded in the file, and a busy Firefox names a frame that is still to come. */
  #presented(mediaTime) {
    const { filmFps } = this.sequence;
    return Math.min(Math.floor(mediaTime * filmFps + 0.25), Math.ceil(this.video.currentTime * filmFps));
  }

  #advance(frame) {
    if (frame >= this.#until) return this.seek(this.#until);
    this.frame = this.wanted = frame;
    this.onChange();
  }
}
