"""Whether a newcomer at the image's border is an object that left there.

Each pair is seen from the border that the object left by: `out` is across it, and `along` is the newcomer's way beside
it. Distances are in the object's usual size.
"""

import numpy as np

from tracking.association.paths import IDENTITY, STILL, TRAFFIC_SECONDS, turning_back
from tracking.compiled import Record
from tracking.features import Catalogue, magnitude

RETURNS = Catalogue()
OUTWARDS = np.array([-1, -1j, 1, 1j])  # of the left, upper, right and lower border
CLOSE = 0.05  # box sizes, or a log ratio of sides
EXPERIENCE_SECONDS = 6.0  # longer videos all count as this long


class Returns:
    """P pairs of a PATH that has ended and a newcomer's row, with that row's `clearance`, `seconds` later."""

    def __init__(
        self, paths: np.ndarray, rows: np.ndarray, clearances: np.ndarray, seconds: np.ndarray, traffic: Record
    ) -> None:
        self.paths, self.rows, self.clearances, self.seconds, self.traffic = paths, rows, clearances, seconds, traffic
        border = np.argmin(paths["box"] * [1, 1, -1, -1] + [0, 0, *traffic["size"]], axis=1)
        self.upright = border % 2 == 0
        self.turn = OUTWARDS[border].conj() / np.exp(paths["log_sides"].mean(axis=1))
        step = rows[:, :4] @ [0.5, 0.5j, 0.5, 0.5j] - paths["places"][:, -1]
        self.mirror = np.where((step * self.turn).imag < 0, -1, 1)
        self.step = self.seen(step)
        self.shift = self.seen(traffic["shift"] - paths["shift"])

    def seen(self, pixels: np.ndarray) -> np.ndarray:
        """(..., P) vectors x + iy in the image, as out + i along."""
        turned = pixels * self.turn
        return turned.real + 1j * self.mirror * turned.imag

    def growth(self, boxes: np.ndarray, along: bool) -> np.ndarray:
        """The log ratio of one side of (P, 4) boxes to the usual one."""
        ratios = np.log(boxes[:, 2:4] - boxes[:, :2]) - self.paths["log_sides"]
        return np.where(self.upright == along, ratios[:, 1], ratios[:, 0])

    def velocities(self) -> np.ndarray:
        """(P, 1, SAMPLES, 3) for the LSTM: out, along and the time taken, of each step and then of the absence."""
        times = self.paths["times"].T
        seconds = np.vstack([np.diff(times, axis=0) * (times[:-1] > 0), self.seconds])
        steps = np.vstack([self.seen(np.diff(self.paths["places"].T, axis=0)), self.step])
        velocities = steps / np.where(seconds > 0, seconds, np.inf)
        return np.stack([np.arcsinh(velocities.real), np.arcsinh(velocities.imag), np.log1p(seconds)]).T[:, None]

    def each(self, value: float | np.ndarray) -> np.ndarray:
        return np.full(len(self.rows), value)


@RETURNS.feature()
def log_absence(pairs: Returns) -> np.ndarray:
    """In seconds."""
    return np.log(pairs.seconds)


@RETURNS.feature()
def step_out(pairs: Returns) -> np.ndarray:
    """From the last box to the newcomer's."""
    return np.arcsinh(pairs.step.real / CLOSE)


@RETURNS.feature()
def step_along(pairs: Returns) -> np.ndarray:
    return magnitude(pairs.step.imag, CLOSE)


@RETURNS.feature()
def own_step_along(pairs: Returns) -> np.ndarray:
    """Less what all have moved meanwhile."""
    return magnitude((pairs.step - pairs.shift).imag, CLOSE)


@RETURNS.feature()
def shift_out(pairs: Returns) -> np.ndarray:
    """How far all have moved meanwhile. It is near 0 again once a camera has panned away and back."""
    return np.arcsinh(pairs.shift.real)


@RETURNS.feature()
def flow_out(pairs: Returns) -> np.ndarray:
    """How fast all are moving now."""
    return np.arcsinh(pairs.seen(pairs.traffic["flow"]).real)


@RETURNS.feature()
def odd_length(pairs: Returns) -> np.ndarray:
    """Of the newcomer's side along the border, which the border does not cut, against the usual one."""
    return magnitude(pairs.growth(pairs.rows, along=True), CLOSE)


@RETURNS.feature()
def changed_length(pairs: Returns) -> np.ndarray:
    """The same against the last box's."""
    return magnitude(pairs.growth(pairs.rows, along=True) - pairs.growth(pairs.paths["box"], along=True), CLOSE)


@RETURNS.feature()
def log_breadth(pairs: Returns) -> np.ndarray:
    """Of the newcomer's other side, against the usual one."""
    return pairs.growth(pairs.rows, along=False)


@RETURNS.feature()
def log_last_breadth(pairs: Returns) -> np.ndarray:
    return pairs.growth(pairs.paths["box"], along=False)


@RETURNS.feature()
def clearance(pairs: Returns) -> np.ndarray:
    """Of the newcomer from the border, in its own widths or heights."""
    return pairs.clearances


@RETURNS.feature()
def last_clearance(pairs: Returns) -> np.ndarray:
    return pairs.paths["clearance"]


@RETURNS.feature()
def first_clearance(pairs: Returns) -> np.ndarray:
    """Up to 1. An object that came in by a border is more likely to be passing through."""
    return np.minimum(pairs.paths["first_clearance"], 1)


@RETURNS.feature()
def upright(pairs: Returns) -> np.ndarray:
    """Whether the border is the left or the right one."""
    return pairs.upright


@RETURNS.feature()
def log_age(pairs: Returns) -> np.ndarray:
    """The seconds from the object's first box to its last."""
    return np.log1p(np.minimum(pairs.paths["times"][:, -1] - pairs.paths["first_time"], EXPERIENCE_SECONDS))


@RETURNS.feature()
def journey_out(pairs: Returns) -> np.ndarray:
    """From its first box to its last."""
    return np.arcsinh(pairs.seen(pairs.paths["places"][:, -1] - pairs.paths["origin"]).real)


@RETURNS.feature()
def usual_speed(pairs: Returns) -> np.ndarray:
    """Among all the objects."""
    return pairs.each(magnitude(pairs.traffic["speed"], STILL))


@RETURNS.feature()
def usual_straightness(pairs: Returns) -> np.ndarray:
    """Near 1 if each keeps to one direction."""
    return pairs.each((pairs.traffic["progress"] + STILL) / (pairs.traffic["speed"] + STILL))


@RETURNS.feature()
def usual_reversal(pairs: Returns) -> np.ndarray:
    return pairs.each(turning_back(pairs.traffic))


@RETURNS.feature()
def usual_pan(pairs: Returns) -> np.ndarray:
    return pairs.each(magnitude(pairs.traffic["pan"], STILL))


@RETURNS.feature()
def attendance(pairs: Returns) -> np.ndarray:
    """How many are in view, as a share of the most that were of late."""
    return pairs.each(pairs.traffic["population"] / pairs.traffic["peak"])


@RETURNS.feature()
def log_peak(pairs: Returns) -> np.ndarray:
    return pairs.each(np.log(pairs.traffic["peak"]))


@RETURNS.feature()
def log_turnover(pairs: Returns) -> np.ndarray:
    """New identities a second, for each that is in view."""
    watched = -TRAFFIC_SECONDS * np.expm1(-pairs.traffic["clock"] / TRAFFIC_SECONDS)
    return pairs.each(np.log((pairs.traffic["arrivals"] + 1) / (watched * pairs.traffic["peak"])))


@RETURNS.feature()
def log_experience(pairs: Returns) -> np.ndarray:
    """The seconds of video so far."""
    return pairs.each(np.log(min(pairs.traffic["clock"], EXPERIENCE_SECONDS)))


@RETURNS.feature()
def log_rivals(pairs: Returns) -> np.ndarray:
    """The number of objects that the newcomer could be."""
    return np.log(_same_newcomer(pairs).sum(axis=1))


@RETURNS.feature()
def share_of_rivals(pairs: Returns) -> np.ndarray:
    """This one's among them, if each counts for more the nearer and the later it left."""
    weights = 1 / ((abs(pairs.step) + 2 * CLOSE) * np.sqrt(pairs.seconds))
    return weights / (_same_newcomer(pairs) @ weights)


def _same_newcomer(pairs: Returns) -> np.ndarray:
    """(P, P) bool."""
    return pairs.rows[:, IDENTITY, None] == pairs.rows[:, IDENTITY]
