"""The path of each identity that has been reported lately, and the traffic that they all make.

Places are x + iy in pixels, and speeds are in box sizes a second. A box's size is the root of its area.
"""

import numpy as np

from tracking.compiled import Record, compiled, inlined

SAMPLES = 5  # places on a path. The latest is always that of its last box
SPACING = 0.3  # seconds between the others
SIZE_SECONDS, COURSE_SECONDS, FLOW_SECONDS = 1.5, 3.0, 0.25  # the memories of running means
TRAFFIC_SECONDS = 20.0
TRAFFIC_STEPS = 500
SETTLED_SECONDS = 1.5  # a younger path has not shown its course
STILL = 0.05  # a speed that noise alone can make
CLIPPED = 0.02  # in `clearance`. The centre of a box that is nearer the border does not move as its object does
IDENTITY, CLASS = 4, 6  # columns of a tracker's rows

PATH = np.dtype(
    [
        ("identity", "i8"),
        ("label", "f8"),  # the class of its last box
        ("times", "f8", SAMPLES),  # 0 where the path is too young
        ("places", "c16", SAMPLES),
        ("box", "f8", 4),  # the last
        ("clearance", "f8"),  # of that box
        ("first_clearance", "f8"),
        ("first_time", "f8"),
        ("origin", "c16"),
        ("boxes", "f8"),  # how many it has had
        ("log_sides", "f8", 2),  # its usual width and height
        ("course", "c16"),  # its mean velocity
        ("speed", "f8"),  # and its mean speed, which is more if it turns
        ("shift", "c16"),  # the traffic's, at its last box
    ]
)
TRAFFIC = np.dtype(
    [
        ("size", "f8", 2),  # of the image
        ("clock", "f8"),
        ("last_time", "f8"),  # at which there were boxes
        ("shift", "c16"),  # how far all have moved together since the start, mostly because the camera has
        ("flow", "c16"),  # how fast they are doing so, in pixels a second
        ("pan", "f8"),  # how fast they usually do
        ("steps", "f8"),  # of settled paths, over which the next three are means
        ("speed", "f8"),
        ("progress", "f8"),  # the size of a path's `course`
        ("reversal", "f8"),  # how fast it moves against that
        ("population", "f8"),  # of the last frame
        ("peak", "f8"),  # the largest population of late
        ("identities", "i8"),  # the highest so far
        ("arrivals", "f8"),  # new identities, each of which fades
    ]
)


def turning_back(traffic: Record) -> float:
    """The share of the objects' speed that is against their own courses. Players turn back, and passers-by do not."""
    return traffic["reversal"] / (traffic["speed"] + STILL)


@compiled
def clearance(box: np.ndarray, size: np.ndarray) -> float:
    """How far a (4,) box is inside the nearest border of an image of a (2,) size, in its own widths or heights."""
    across = min(box[0], size[0] - box[2]) / (box[2] - box[0])
    return min(across, min(box[1], size[1] - box[3]) / (box[3] - box[1]))


@compiled
def follow(paths: np.ndarray, traffics: np.ndarray, rows: np.ndarray, dt: float) -> bool:
    """Takes the (M, 8) rows that a tracker reports `dt` seconds after its last, into paths in order of identity.

    Returns False, and changes nothing, if a row has no path.
    """
    traffic, owners = traffics[0], np.empty(len(rows), np.int64)
    for i in range(len(rows)):
        owners[i] = _find(paths, rows[i, IDENTITY])
        if owners[i] < 0:
            return False
    traffic.clock += dt
    if len(rows):
        _note_traffic(traffic, paths, owners, rows)
    for i in range(len(rows)):
        _extend(paths[owners[i]], rows[i], traffic)
    return True


@inlined
def _find(paths: np.ndarray, identity: float) -> int:
    low, high = 0, len(paths)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if paths[middle].identity < identity else (low, middle)
    return low if low < len(paths) and paths[low].identity == identity else -1


@inlined
def _centre(row: np.ndarray) -> complex:
    return complex(row[0] + row[2], row[1] + row[3]) / 2


@inlined
def _size(path: Record) -> float:
    return np.exp((path.log_sides[0] + path.log_sides[1]) / 2)


@inlined
def _weight(seconds: float, memory: float, age: float) -> float:
    """Of the latest `seconds` in a running mean, which is a plain one while it is young."""
    return seconds / max(min(memory, age), seconds)


@inlined
def _note_traffic(traffic: Record, paths: np.ndarray, owners: np.ndarray, rows: np.ndarray) -> None:
    seconds, steps, sizes, count = traffic.clock - traffic.last_time, 0j, 0.0, 0
    for i in range(len(rows)):
        path = paths[owners[i]]
        traffic.arrivals += (path.boxes == 0) * (traffic.last_time > 0)
        traffic.identities = max(traffic.identities, path.identity)
        if path.times[-1] == traffic.last_time and path.clearance > CLIPPED:
            steps, sizes, count = steps + _centre(rows[i]) - path.places[-1], sizes + _size(path), count + 1
    weight = _weight(seconds, TRAFFIC_SECONDS, traffic.clock)
    if count > 1:
        traffic.shift += steps / count
        traffic.flow += _weight(seconds, FLOW_SECONDS, traffic.clock) * (steps / (count * seconds) - traffic.flow)
        traffic.pan += weight * (abs(traffic.flow) * count / sizes - traffic.pan)
    fade = np.exp(-seconds / TRAFFIC_SECONDS)
    traffic.arrivals *= fade
    traffic.population = len(rows)
    traffic.peak = len(rows) + fade * max(traffic.peak - len(rows), 0.0)
    traffic.last_time = traffic.clock


@inlined
def _extend(path: Record, row: np.ndarray, traffic: Record) -> None:
    path.boxes += 1
    weight = max(1 / path.boxes, _weight(traffic.clock - path.times[-1], SIZE_SECONDS, np.inf) * (path.clearance > 0))
    if path.times[-2] == 0 or path.times[-1] - path.times[-2] >= SPACING:
        if path.times[-2] > 0 and path.clearance > CLIPPED:
            _note_step(path, traffic)
        for k in range(SAMPLES - 1):
            path.times[k], path.places[k] = path.times[k + 1], path.places[k + 1]
    path.times[-1], path.places[-1], path.shift = traffic.clock, _centre(row), traffic.shift
    path.clearance, path.label = clearance(row, traffic.size), row[CLASS]
    for k in range(2):
        path.box[k], path.box[k + 2] = row[k], row[k + 2]
        path.log_sides[k] += weight * (np.log(row[k + 2] - row[k]) - path.log_sides[k])
    if path.boxes == 1:
        path.first_time, path.origin, path.first_clearance = traffic.clock, path.places[-1], path.clearance


@inlined
def _note_step(path: Record, traffic: Record) -> None:
    """The step between the last two samples."""
    seconds, age = path.times[-1] - path.times[-2], path.times[-1] - path.first_time
    velocity = (path.places[-1] - path.places[-2]) / (seconds * _size(path))
    weight = _weight(seconds, COURSE_SECONDS, age)
    path.course += weight * (velocity - path.course)
    path.speed += weight * (abs(velocity) - path.speed)
    if age > SETTLED_SECONDS:
        traffic.steps = min(traffic.steps + 1, TRAFFIC_STEPS)
        reversal = np.sqrt(max(-(velocity * path.course.conjugate()).real - STILL**2, 0.0))
        traffic.speed += (path.speed - traffic.speed) / traffic.steps
        traffic.progress += (abs(path.course) - traffic.progress) / traffic.steps
        traffic.reversal += (reversal - traffic.reversal) / traffic.steps
