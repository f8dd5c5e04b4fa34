"""What each track looks like, and how far a box's looks speak for it, by what the video has shown so far."""

import numpy as np

from tracking.association import metric
from tracking.association.metric import unit
from tracking.association.motion import ON_TIME
from tracking.association.state import aligned
from tracking.table import BoxTable, State

MEMORY_SECONDS = 1.0  # of a track's mean embedding
LONGEST_FADE = 0.3  # seconds, so that what was seen before a gap still counts after it
FULL_WEIGHT = 5.0  # the crops behind a usual mean
COVER_BLUR = 0.5  # the share of the contrast that is lost on a track which other boxes cover
TRUST, LIMIT = 0.8, 6.0  # the share of a log likelihood ratio that counts, and the most that this comes to
LESSON_SECONDS = 0.1  # frames that are closer than this teach the metric nothing new
FIRST_FIT, LONGEST_WAIT = 30, 1500  # boxes between two fits of the metric, which grow from the one to the other
KEPT = 0.5  # the share of the tally that outlasts a fit, which changes the cosines
MEMORY_BOXES = 10_000  # of the metric

# Times are on the track's own clock, its age.
RECORD = np.dtype([("weight", "f8"), ("seen", "f8"), ("past_seen", "f8")])


def means_of(state: State, tracks: np.ndarray, size: int) -> np.ndarray:
    """(T, size), which is zero for a track that has shown no embedding."""
    if "gallery" not in state:
        return np.zeros((len(tracks), size))
    return aligned(state["gallery"]["means"], state["gallery"]["serials"], tracks)


def evidence(state: State, tracks: np.ndarray, embeddings: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """(P,) log odds, for (P, 2) pairs of a track and a row of the (N, D) embeddings."""
    odds, gallery = np.zeros(len(pairs)), state.get("gallery", {})
    if "metric" not in gallery:
        return odds
    _align(gallery, tracks)
    weights, embeddings = gallery["records"]["weight"], unit(embeddings)
    known = (weights[pairs[:, 0]] > 0) & np.any(embeddings, axis=1).take(pairs[:, 1])
    owners, rows = pairs[known].T
    cosines = np.vecdot(_whitened(gallery, gallery["means"], owners), _whitened(gallery, embeddings, rows))
    clarity = _clarity(gallery) * (1 - COVER_BLUR * tracks["cover"])
    odds[known] = metric.log_ratios(gallery["metric"]["tally"], cosines, tracks["unseen"][owners], clarity[owners])
    return (TRUST * odds).clip(-LIMIT, LIMIT)


def evidence_between(state: State, tracks: np.ndarray, lost: np.ndarray, young: np.ndarray) -> np.ndarray:
    """(P,) log odds that the (P,) `young` tracks show the objects of the (P,) `lost` ones. It follows `record`."""
    gallery = state["gallery"]
    if "metric" not in gallery:
        return np.zeros(len(lost))
    cosines = np.vecdot(*(_whitened(gallery, gallery["means"], rows) for rows in (lost, young)))
    clarity, seconds = _clarity(gallery), tracks["undetected"][lost]
    return TRUST * clarity[young] * metric.log_ratios(gallery["metric"]["tally"], cosines, seconds, clarity[lost])


def record(state: State, tracks: np.ndarray, frame: BoxTable, learning: bool) -> None:
    """Takes the tracks as the core's step has left them. With `learning`, they teach the metric too."""
    embeddings, scene = unit(frame.embeddings), state["scene"][0]
    gallery = state.setdefault("gallery", {"serials": np.empty(0, np.int64), "means": embeddings[:0]})
    _align(gallery, tracks)
    seen = np.flatnonzero(np.append(embeddings.any(axis=1), False)[tracks["row"]])
    rows, ages = tracks["row"][seen], tracks["age"][seen]
    records, means = gallery["records"], gallery["means"]
    # A match across a gap may be a mistake, so it starts a new tracklet.
    unbroken = (records["weight"][seen] > 0) & (tracks["last_gap"][seen] < ON_TIME * scene["interval"])
    if learning and len(seen):
        _learn(gallery, seen, embeddings[rows], ages, unbroken, scene["clock"])

    weights = frame.scores[rows] * (1 - COVER_BLUR * tracks["cover"][seen]) + 1e-3
    fading = np.exp(-np.minimum(ages - records["seen"][seen], LONGEST_FADE) / MEMORY_SECONDS)
    records["weight"][seen], records["seen"][seen] = fading * records["weight"][seen] + weights, ages
    means[seen] += (weights / records["weight"][seen])[:, None] * (embeddings[rows] - means[seen])
    renewed = seen[~unbroken | (ages - records["past_seen"][seen] > metric.LAGS[-1])]
    gallery["past"][renewed], records["past_seen"][renewed] = means[renewed], records["seen"][renewed]


def _align(gallery: State, tracks: np.ndarray) -> None:
    """Gives each track a row of `means`, of `past` means, and of `records`."""
    if "records" not in gallery:  # it is new, or was saved with sums whose lengths are their weights
        records = np.zeros(len(gallery["means"]), RECORD)
        records["weight"] = FULL_WEIGHT * np.linalg.norm(gallery["means"], axis=1)
        gallery.update(records=records, means=unit(gallery["means"]), past=unit(gallery["means"]))
    if not np.array_equal(gallery["serials"], tracks["serial"]):
        for name in ("records", "means", "past"):
            gallery[name] = aligned(gallery[name], gallery["serials"], tracks)
        gallery["serials"] = tracks["serial"].copy()


def _clarity(gallery: State) -> np.ndarray:
    """(T,) of the tracks' means."""
    return metric.clarity_of(np.minimum(gallery["records"]["weight"] / FULL_WEIGHT, 1))


def _whitened(gallery: State, vectors: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The unit vectors that some rows of (N, D) embeddings have in the metric. A row may be named many times."""
    distinct, places = np.unique(rows, return_inverse=True)
    return unit((vectors[distinct] - gallery["metric"]["centre"]) @ gallery["metric"]["whitening"])[places]


def _new_metric(size: int) -> State:
    basis = metric.basis_for(size)
    return {
        "basis": basis,
        "centre": np.zeros(size, np.float32),
        "whitening": basis.copy(),
        "total": np.zeros(size, np.float32),  # of the embeddings
        "within": np.zeros(2 * basis.shape[1:], np.float32),  # the scatter about their tracks' means
        "count": 0.0,
        "due": FIRST_FIT,  # boxes until the next fit
        "tally": np.zeros((metric.DIFFERENT + 1, 3)),
        "last_lesson": -np.inf,
    }


def _learn(
    gallery: State, seen: np.ndarray, embeddings: np.ndarray, ages: np.ndarray, unbroken: np.ndarray, clock: float
) -> None:
    """From the (M, D) embeddings of the (M,) tracks `seen`. They are tallied before the metric has met them."""
    if "metric" not in gallery:
        gallery["metric"] = _new_metric(embeddings.shape[1])
    learned, old = gallery["metric"], seen[unbroken]
    if clock - learned["last_lesson"] < LESSON_SECONDS - 1e-6 and learned["count"] > FIRST_FIT:
        return
    boxes, own = _whitened(gallery, embeddings, np.arange(len(seen))), np.eye(len(seen), dtype=bool)[unbroken]
    now, past = (_whitened(gallery, gallery[name], old) @ boxes.T for name in ("means", "past"))
    lags = [ages[unbroken] - gallery["records"][name][old] for name in ("seen", "past_seen")]
    learned["tally"] += metric.tally(np.append(now[own], past[own]), np.concatenate(lags), now[~own])

    errors = (embeddings[unbroken] - gallery["means"][old]) @ learned["basis"]
    learned["within"] += errors.T @ errors
    learned["total"] += embeddings.sum(axis=0)
    learned.update(count=learned["count"] + len(seen), due=learned["due"] - len(seen), last_lesson=clock)
    if learned["due"] <= 0:
        _fit(learned)
    elif learned["count"] < FIRST_FIT:
        learned["centre"] = learned["total"] / float(learned["count"])


def _fit(learned: State) -> None:
    count, basis = float(learned["count"]), learned["basis"]
    centre = learned["total"] / count
    whitening = metric.whitening_of(learned["within"] / count, (1 - centre @ centre) / basis.shape[1])
    learned.update(centre=centre, whitening=basis @ whitening, due=min(2 * count, LONGEST_WAIT))
    learned["tally"] *= KEPT
    if count > MEMORY_BOXES:
        for name in ("total", "within", "count"):
            learned[name] *= MEMORY_BOXES / count
