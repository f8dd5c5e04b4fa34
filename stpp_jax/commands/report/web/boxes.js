// Which boxes one result shows in one frame, and what there is to say of each.
//
// A pick is what the reader is following: { result, objects, tracks, error }, with lists of identities.

const EVEN_CHANCE = 0.5;
const NEAR_IOU = 0.25; // from which another box is shown along with a picked one

const area = (box) => (box.right - box.left) * (box.bottom - box.top);

function iou(a, b) {
  const across = Math.min(a.right, b.right) - Math.max(a.left, b.left);
  const down = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
  const shared = Math.max(across, 0) * Math.max(down, 0);
  return shared && shared / (area(a) + area(b) - shared);
}

/** The one of `boxes` that overlaps `box` most, if any is near. */
function nearest(boxes, box) {
  return boxes.filter((each) => iou(each, box) >= NEAR_IOU).sort((a, b) => iou(b, box) - iou(a, box))[0];
}

/** The boxes that the pick names: objects before tracks, and of two in turn the later first. */
function pickedRows(sequence, frame, pick) {
  const latestFirst = (table, ids) => ids.toReversed().flatMap((id) => sequence.rows(table, frame, [id]));
  return pick ? [...latestFirst("truth", pick.objects), ...latestFirst(`tracks${pick.result}`, pick.tracks)] : [];
}

/** Rows with their `layer`, `label` and `description`, whether they are `picked`, and the pick that a click `picks`. */
function boxesOf(sequence, frame, result, pick) {
  const named = pickedRows(sequence, frame, pick);
  const truth = sequence.rows("truth", frame);
  const objectOf = (track) => (track.object === NOBODY ? nearest(truth, track)?.id : track.object);
  const objects = pick?.objects.length ? pick.objects : named.map(objectOf);
  const tracks = pick?.result === result ? pick.tracks : [];

  const trueBoxes = truth.map((row) => ({
    ...trueBox(sequence, row, result),
    picked: objects.includes(row.id),
    picks: row[`track${result}`] === UNSCORED ? null : { result, objects: [row.id], tracks: [] },
  }));
  const rows = sequence.rows(`tracks${result}`, frame);
  const unmatched = rows.filter((row) => row.object < 0); // which is all of them, without ground truth
  const closest = named.length && nearest(unmatched, named[0]);
  const trackBoxes = rows.map((row) => ({
    ...trackBox(sequence, row, truth),
    picked: tracks.includes(row.id) || (row.object >= 0 && objects.includes(row.object)) || row === closest,
    picks: { result, objects: [], tracks: [row.id] },
  }));
  const detections = sequence.rows("detections", frame).map(detectionBox);
  const detection = named.length && nearest(detections, named[0]);
  if (detection) detection.picked = true;
  return [...trackBoxes, ...trueBoxes, ...detections];
}

function withClass(names, row) {
  return names[row.class] ? ` (${names[row.class]})` : "";
}

function trueBox(sequence, row, result) {
  const track = row[`track${result}`];
  const [layer, state] = {
    [NOBODY]: ["miss", "is missed"],
    [UNSCORED]: ["unscored", "is not scored"],
  }[track] ?? ["truth", "is tracked"];
  const description = `Object ${row.id}${withClass(sequence.classNames.true, row)} ${state}.`;
  return { ...row, layer, description, label: `obj ${row.id}`, labelBelow: true };
}

function trackBox(sequence, row, truth) {
  const box = { ...row, label: `${row.id}`, isTrack: true };
  const name = `Track ${row.id}${withClass(sequence.classNames.found, row)}`;
  const tracked = { ...box, layer: "track", colour: trackColour(row.id) };
  if (!sequence.labelled) return { ...tracked, description: `${name} has the score ${row.score}.` };
  if (row.object === UNSCORED) return { ...box, layer: "unscored", description: `${name} is not scored here.` };
  if (row.object === NOBODY) {
    const object = nearest(truth, row);
    const near = object ? ` (IoU ${iou(row, object).toFixed(2)} with object ${object.id})` : "";
    return { ...box, layer: "false", description: `${name} matches nothing${near}.` };
  }
  const overlap = iou(
    row,
    truth.find((object) => object.id === row.object),
  );
  return { ...tracked, description: `${name} is on object ${row.object} (IoU ${overlap.toFixed(2)}).` };
}

function detectionBox(row) {
  const rating = row.noisy < 0 ? "" : `, and is rated ${Math.round(100 * row.noisy)}% noisy`;
  return {
    ...row,
    layer: row.noisy > EVEN_CHANCE ? "noisy" : "detection",
    label: `det ${row.score.toFixed(2)}`,
    labelBelow: true,
    description: `The detection has the score ${row.score.toFixed(2)}${rating}.`,
    isDetection: true,
  };
}

/** Where the old track of a change of identity was last, once it is gone. */
function ghostOf(sequence, frame, result, pick) {
  const error = pick?.error;
  if (pick?.result !== result || error?.tracks.length !== 2 || frame <= error.first || frame > error.last) return [];
  const [table, old] = [`tracks${result}`, error.tracks.slice(0, 1)];
  if (sequence.rows(table, frame, old).length) return [];
  return sequence.rows(table, error.first, old).map((row) => ({
    ...row,
    layer: "ghost",
    colour: trackColour(row.id),
    label: `${row.id} in frame ${sequence.frameNumber(error.first)}`,
    description: `Track ${row.id} is gone.`,
    picked: true,
  }));
}
