// Starts the viewer, and ties the buttons and the keys to it.

const viewer = new Viewer();
const { player, timeline } = viewer;
const complain = (error) => viewer.say(error.message);
const step = (frames) => player.seek(player.wanted + frames);
const stride = (event) => (event.shiftKey ? Math.ceil(viewer.sequence.fps) : 1);

const CLICKS = {
  back: () => step(-1),
  forward: () => step(1),
  play: () => player.toggle(),
  first: () => player.seek(viewer.extent[0]),
  last: () => player.seek(viewer.extent[1]),
  replay: () => viewer.replay(),
  clear: () => viewer.setPick(null),
  "zoom-in": () => timeline.zoom(2),
  "zoom-out": () => timeline.zoom(1 / 2),
  "zoom-all": () => timeline.zoom(0),
};

const CHANGES = {
  sequence: ({ value }) => viewer.open(value).catch(complain),
  shown: ({ value }) => viewer.showResults(value.split(",").map(Number)),
  frame: ({ value }) => player.seek(value - viewer.sequence.firstFrame),
  speed: ({ value }) => (player.speed = Number(value)),
  layers: () => viewer.draw(),
  "close-up": () => viewer.draw(),
};

const KEYS = {
  ArrowLeft: (event) => step(-stride(event)),
  ArrowRight: (event) => step(stride(event)),
  " ": CLICKS.play,
  n: () => viewer.errors.list.step(1),
  p: () => viewer.errors.list.step(-1),
  "/": () => byId("number").select(),
  Escape: CLICKS.clear,
  "+": CLICKS["zoom-in"],
  "=": CLICKS["zoom-in"],
  "-": CLICKS["zoom-out"],
};

/** Whether the key already means something where the focus is. */
function isTaken({ key, target, ctrlKey, metaKey, altKey }) {
  if (ctrlKey || metaKey || altKey || target.matches("select, [type=number]")) return true;
  if (key === " ") return target.matches("button, input") || !target.closest("#viewer");
  return key.startsWith("Arrow") && target.matches("[type=range], [type=radio], .table");
}

for (const [id, act] of Object.entries(CLICKS)) byId(id).addEventListener("click", act);
for (const [id, act] of Object.entries(CHANGES)) byId(id).addEventListener("change", ({ target }) => act(target));
byId("scrubber").addEventListener("input", ({ target }) => player.seek(Number(target.value)));

byId("find").addEventListener("submit", (event) => {
  event.preventDefault();
  viewer.find(event.submitter.value, byId("number").valueAsNumber);
  byId("lanes").focus({ preventScroll: true });
});

addEventListener("keydown", (event) => {
  const act = KEYS[event.key] ?? KEYS[event.key?.toLowerCase()];
  if (!act || !viewer.sequence || isTaken(event)) return;
  event.preventDefault();
  act(event);
});

addEventListener("resize", () => {
  if (!viewer.sequence) return;
  viewer.errors.list.draw();
  timeline.draw();
  viewer.draw();
});

addEventListener("hashchange", () => viewer.followAddress().catch(complain));
viewer.followAddress().catch(complain);
