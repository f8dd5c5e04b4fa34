"""HOTA, CLEAR and identity metrics by TrackEval."""

from typing import Any

import numpy as np
from trackeval.metrics import CLEAR, HOTA, Identity

from tracking.geometry.neighbours import overlapping_by_frame
from tracking.metrics.matching import counted, on_distractor, overlaps
from tracking.table import BoxTable

MATCH_METRES = 1.0
METRICS = HOTA(), CLEAR({"PRINT_CONFIG": False}), Identity({"PRINT_CONFIG": False})

Tally = list[dict[str, Any]]  # one sequence's raw results, for each of METRICS


def tally(tracks: BoxTable, truth: BoxTable) -> Tally:
    """Boxes match at an IoU of a half."""
    tracks, truth = scored(tracks, truth)
    return _tally(tracks, truth, *overlaps(truth, tracks))


def scored(tracks: BoxTable, truth: BoxTable) -> tuple[BoxTable, BoxTable]:
    """The rows of each that count."""
    return tracks[~on_distractor(tracks, truth)], truth[counted(truth)]


def ground_tally(tracks: BoxTable, truth: BoxTable, found: np.ndarray, true: np.ndarray) -> Tally:
    """Positions match within MATCH_METRES. `found` and `true` are (S, 2) metres, indexed by each table's `sources`."""
    truth, reach = truth[truth.scores != 0], 2 * MATCH_METRES  # a similarity of a half is a match
    here, there = (
        np.nan_to_num(places, nan=far) for places, far in ((true[truth.sources], 1e9), (found[tracks.sources], -1e9))
    )
    squares = (np.hstack([places - reach / 2, places + reach / 2]) for places in (here, there))
    pairs = overlapping_by_frame(next(squares), truth.frames, next(squares), tracks.frames)
    distances = np.linalg.norm(here[pairs[:, 0]] - there[pairs[:, 1]], axis=1)
    return _tally(tracks, truth, pairs, np.maximum(1 - distances / reach, 0))


def _tally(tracks: BoxTable, truth: BoxTable, pairs: np.ndarray, similarity: np.ndarray) -> Tally:
    """From the (P,) similarity of (P, 2) rows of the truth and the tracks, in order of the first."""
    frames = np.union1d(tracks.frames, truth.frames)  # TrackEval passes over empty frames anyway
    data: dict[str, Any] = {"num_timesteps": len(frames)}
    bounds = []
    for name, table in (("gt", truth), ("tracker", tracks)):
        names, ids = np.unique(table.ids, return_inverse=True)
        bounds.append(np.append(np.searchsorted(table.frames, frames), len(table)))
        data |= {
            f"{name}_ids": np.split(ids, bounds[-1][1:-1]),
            f"num_{name}_ids": len(names),
            f"num_{name}_dets": len(table),
        }
    data["similarity_scores"] = _matrices(pairs, similarity, *bounds)
    return [metric.eval_sequence(data) for metric in METRICS]


def _matrices(pairs: np.ndarray, values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> list[np.ndarray]:
    """One matrix a frame. `rows` and `columns` give where each frame starts in the two tables."""
    edges = np.searchsorted(pairs[:, 0], rows)
    matrices = [np.zeros(shape) for shape in zip(np.diff(rows), np.diff(columns), strict=True)]
    for k, matrix in enumerate(matrices):
        here = slice(edges[k], edges[k + 1])
        matrix[pairs[here, 0] - rows[k], pairs[here, 1] - columns[k]] = values[here]
    return matrices


def figures(tallies: list[Tally]) -> dict[str, float]:
    """The combined figures of some sequences. Shares are in per cent; MT and ML count trajectories."""
    hota, clear, identity = (
        metric.combine_sequences(dict(enumerate(results)))
        for metric, results in zip(METRICS, zip(*tallies, strict=True), strict=True)
    )
    shares = {
        "HOTA": hota["HOTA"].mean(),
        "MOTA": clear["MOTA"],
        "IDF1": identity["IDF1"],
        "DetA": hota["DetA"].mean(),
        "AssA": hota["AssA"].mean(),
        "MOTP": clear["MOTP"],
        "MT%": clear["MTR"],
        "ML%": clear["MLR"],
    }
    counts = {"FP": clear["CLR_FP"], "FN": clear["CLR_FN"]} | {name: clear[name] for name in ("IDSW", "MT", "ML")}
    return {name: 100 * float(share) for name, share in shares.items()} | {
        name: int(count) for name, count in counts.items()
    }
