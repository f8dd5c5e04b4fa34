"""Objects that leave the image and come back, as players do, get their identities again.

The core forgets whatever has left. This stage reads the rows that the tracker reports, and has work to do only when a
new identity appears at the border near where an old one was last seen.
"""

from collections.abc import Callable, Collection

import numpy as np

from tracking.association.assignment import assign
from tracking.association.paths import CLASS, IDENTITY, PATH, TRAFFIC, clearance, follow, turning_back
from tracking.association.state import tracks_of
from tracking.features.returns import Returns
from tracking.table import BoxTable, State, Video

AT_BORDER = 0.5  # in `clearance`
REACH = 4.0  # box sizes from where an object left, within which it may come back
FEWEST_BOXES = 3  # of an object that is remembered
LEAST_TURNING = 0.03  # in `turning_back`. Where nothing turns back in view, whatever enters is taken to be new
MOST_PAIRS = 256  # in one frame. More than these are a crowd, or a cut, and no return could be told

Judge = Callable[[Returns], np.ndarray]  # gives each pair's log odds


def new_returns(video: Video) -> State:
    traffic = np.zeros(1, TRAFFIC)
    traffic["size"] = video.width, video.height
    return {"paths": np.zeros(0, PATH), "traffic": traffic}


def recognise(state: State, association: State, rows: np.ndarray, dt: float, longest: float, judge: Judge) -> None:
    """Live: changes the identities in a frame's (M, 8) rows, and in the core's tracks. They still count without holes.

    Args:
        dt: Seconds since the last frame.
        longest: The most seconds for which an object may have been away.
    """
    if follow(state["paths"], state["traffic"], rows, dt):
        return
    for new, old in sorted(_returns(state, rows, dt, longest, judge).items(), reverse=True):
        for identities in (rows[:, IDENTITY], tracks_of(association)["identity"]):
            identities[identities == old] = 0  # the core may still be looking for it
            identities[identities == new] = old
            identities[identities > new] -= 1
        association["scene"]["identities"] -= 1
    state["traffic"]["identities"] = association["scene"]["identities"]
    _admit(state, rows, dt, longest)


def rejoin(tracks: BoxTable, video: Video, longest: float, judge: Judge) -> BoxTable:
    """Offline: the same for finished tracks. The judge knows them by identities from 1, in order of appearance."""
    tracks = tracks.renumbered()
    state, identities = new_returns(video), np.arange(tracks.ids.max(initial=0) + 1)
    last_frames = np.zeros(len(identities), np.int64)
    last_frames[tracks.ids] = tracks.frames
    given = np.column_stack([tracks.boxes, tracks.ids, tracks.scores, tracks.classes, tracks.sources])
    frames, starts = np.unique(tracks.frames, return_index=True)
    stops, seconds = np.append(starts, len(tracks))[1:], np.diff(frames, prepend=-1) / video.fps
    for frame, start, stop, dt in zip(*(each.tolist() for each in (frames, starts, stops, seconds)), strict=True):
        rows, own = given[start:stop], tracks.ids[start:stop]
        rows[:, IDENTITY] = identities[own]
        if follow(state["paths"], state["traffic"], rows, dt):
            continue
        known = state["paths"]["identity"]
        for new, old in _returns(state, rows, dt, longest, judge, known[last_frames[known] >= frame]).items():
            identities[new], last_frames[old] = old, last_frames[new]
        rows[:, IDENTITY] = identities[own]
        _admit(state, rows, dt, longest)
    return tracks.replace(ids=identities[tracks.ids]).renumbered()


def _returns(
    state: State, rows: np.ndarray, dt: float, longest: float, judge: Judge, taken: Collection[int] = ()
) -> dict[int, int]:
    """For each new identity among the rows that is an old one: that one, which is none of those `taken`."""
    paths, traffic = state["paths"], state["traffic"][0]
    unheard_of = np.flatnonzero(rows[:, IDENTITY] > traffic["identities"])
    new = [row for row in unheard_of if clearance(rows[row], traffic["size"]) < AT_BORDER]
    if not new or turning_back(traffic) < LEAST_TURNING:
        return {}
    present = {*rows[:, IDENTITY].tolist(), *taken}
    newcomers, seconds = rows[new], traffic["clock"] + dt - paths["times"][:, -1]
    left = np.array([identity not in present for identity in paths["identity"].tolist()], bool)
    left &= (paths["clearance"] < AT_BORDER) & (paths["boxes"] >= FEWEST_BOXES) & (seconds <= longest)
    distances = abs((newcomers[:, :4] @ [0.5, 0.5j, 0.5, 0.5j])[:, None] - paths["places"][:, -1])
    near = distances < REACH * np.exp(paths["log_sides"].mean(axis=1))
    pairs = np.argwhere(left & near & (newcomers[:, CLASS, None] == paths["label"]))
    if not 0 < len(pairs) <= MOST_PAIRS:
        return {}
    newcomers, earlier = newcomers[pairs[:, 0]], paths[pairs[:, 1]]
    clearances = np.array([clearance(row, traffic["size"]) for row in newcomers])
    odds = judge(Returns(earlier, newcomers, clearances, seconds[pairs[:, 1]], traffic))
    chosen = assign(np.ascontiguousarray(pairs), odds.astype(float), len(new), len(paths))
    return {int(newcomers[pair, IDENTITY]): int(earlier["identity"][pair]) for pair in chosen[chosen >= 0]}


def _admit(state: State, rows: np.ndarray, dt: float, longest: float) -> None:
    """Takes the rows, with a path for each new identity. Those that have been away too long make room."""
    paths, present = state["paths"], rows[:, IDENTITY].astype(np.int64)
    kept = paths[state["traffic"]["clock"] - paths["times"][:, -1] <= longest]
    identities = np.array(sorted({*kept["identity"].tolist(), *present.tolist()}))
    state["paths"] = np.zeros(len(identities), PATH)
    state["paths"][identities.searchsorted(kept["identity"])] = kept
    state["paths"]["identity"] = identities
    follow(state["paths"], state["traffic"], rows, dt)
