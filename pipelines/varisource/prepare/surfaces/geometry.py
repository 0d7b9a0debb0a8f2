"""Operations on points (n, 3) and rigid motions (4, 4)."""

from collections.abc import Iterable
from functools import lru_cache
from types import ModuleType

import numpy as np
from scipy import ndimage
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from varisource.errors import VarisourceError
from varisource.scans import Array

UP = np.array([0.0, 0.0, 1.0])
_IDENTITY = np.eye(3)
_CROSS = np.cross(_IDENTITY, _IDENTITY[:, None]).reshape(3, 9)
_KEY = np.array([1 << 42, 1 << 21, 1])
_NEXT_COLUMNS = np.array([[0, 1, 0], [1, -1, 0], [1, 0, 0], [1, 1, 0]]) @ _KEY
_BLOCK = 16_384  # points: work on so few stays in the cache, and needs little memory


def open3d() -> ModuleType:
    """Imported late, since it is slow to load and needs system libraries that profiles don't."""
    try:
        import open3d
    except (ImportError, OSError) as error:
        raise VarisourceError(
            f"Surfaces need Open3D, which won't load ({error}). On Debian or Ubuntu, install "
            "libgl1 libegl1 libx11-6 libudev1 libusb-1.0-0 libidn2-0."
        ) from error
    module: ModuleType = open3d
    return module


def motion(rotation: Array, translation: Array | float = 0.0) -> Array:
    """Rotations (..., 3, 3) and translations (..., 3) as matrices (..., 4, 4)."""
    matrix = np.zeros((*rotation.shape[:-2], 4, 4))
    matrix[..., :3, :3], matrix[..., :3, 3], matrix[..., 3, 3] = rotation, translation, 1
    return matrix


def moved(points: Array, by: Array) -> Array:
    """Several motions (k, 4, 4) give (k, n, 3)."""
    placed = points @ np.ascontiguousarray(by[..., :3, :3].swapaxes(-1, -2))
    for axis in range(3):  # NumPy is slow to broadcast along so short an axis
        placed[..., axis] += by[..., None, axis, 3]
    return np.asarray(placed)


def rotations(vectors: Array) -> Array:
    """Rotation vectors (k, 3) as matrices, by Rodrigues' formula: SciPy's takes as long as a
    round of ICP."""
    angles = np.sqrt((vectors * vectors).sum(axis=1))[:, None, None] + 1e-30
    cross = (vectors @ _CROSS).reshape(-1, 3, 3) / angles
    return np.asarray(_IDENTITY + np.sin(angles) * cross + (1 - np.cos(angles)) * cross @ cross)


def move(points: Array, by: Array) -> Array:
    """As `moved`, but in place."""
    for rows in blocks(len(points)):
        points[rows] = moved(points[rows], by)
    return points


def blocks(count: int) -> list[slice]:
    return [slice(start, start + _BLOCK) for start in range(0, max(count, 1), _BLOCK)]


def joined(some_blocks: Iterable[Array], into: Array) -> Array:
    """The blocks, one after another at the start of `into`. They are never all held twice."""
    end = 0
    for block in some_blocks:
        into[end : end + len(block)] = block
        end += len(block)
    return into[:end] if 2 * end > len(into) else into[:end].copy()


def turns(angles: Array, axis: Array = UP) -> Array:
    return rotations(np.outer(angles, axis))


def upright(direction: Array) -> Array:
    """The rotation that takes `direction` to +z and keeps x as near to x as it can."""
    first = np.eye(3)[int(abs(direction[0]) > 0.9)]
    x = unit_length(first - direction * (first @ direction))
    return np.array([x, np.cross(direction, x), direction])


def principal_axes(points: Array) -> Array:
    """A rotation whose columns run from the longest direction to the shortest."""
    axes = np.linalg.eigh(np.cov(points.T))[1][:, ::-1]
    return np.asarray(axes * [1, 1, np.sign(np.linalg.det(axes))])


def dot(a: Array, b: Array) -> Array:
    return np.asarray(np.einsum("...i,...i->...", a, b))


def unit_length(vectors: Array) -> Array:
    return np.asarray(vectors / np.maximum(np.sqrt(dot(vectors, vectors)), 1e-300)[..., None])


def some(points: Array, count: int) -> Array:
    """At most `count`, spread evenly. The golden ratio keeps the choice out of step with rows."""
    if len(points) <= count:
        return points
    return np.asarray(points.take((_spread(count) * len(points) / count).astype(np.intp), 0))


@lru_cache(16)
def _spread(count: int) -> Array:
    places = np.arange(count, dtype=np.float64)
    return np.asarray(places + places * 0.6180339887 % 1)


def middle_of(points: Array) -> Array:
    """Their mean, which NumPy is slow to take down narrow columns."""
    return np.asarray(np.ones(len(points)) @ points / max(len(points), 1))


def size_of(points: Array) -> float:
    """About the diagonal of their box, but the same at any rotation."""
    offsets = points - middle_of(points)
    return float(np.sqrt(12 * np.vdot(offsets, offsets) / len(points)))


def spreads_of(points: Array) -> Array:
    """(3,): the standard deviations along the principal axes, least first."""
    return np.asarray(np.sqrt(np.abs(np.linalg.eigvalsh(np.cov(points.T)))))


def spacing_of(points: Array) -> float:
    """The side of the square of surface that each point has to itself."""
    count = min(24, len(points) - 1)
    tree = KDTree(points, balanced_tree=False)
    return float(np.median(tree.query(some(points, 500), [count + 1])[0]) * np.sqrt(np.pi / count))


def voxel_keys(points: Array, origin: Array, cell: float) -> Array:
    """One integer for each point, which points of the same voxel share."""
    keys = np.empty(len(points), np.int64)
    for rows in blocks(len(points)):
        cells = np.floor(np.subtract(points[rows].T, origin[:, None], order="C") / cell)
        x, y, z = cells.clip(2 - (1 << 20), (1 << 20) - 2).astype(np.int64)
        keys[rows] = x * _KEY[0] + y * _KEY[1] + z
    return keys


def voxel_means(points: Array, cell: float) -> tuple[Array, Array]:
    """The middle of each occupied voxel's points, and their count."""
    keys = voxel_keys(points, points[0], cell)
    _, voxel, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return np.column_stack([np.bincount(voxel, axis) / counts for axis in points.T]), counts


def pieces(points: Array, cell: float) -> tuple[list[Array], Array]:
    """The groups of points that touch through voxels, largest first, and the specks left over.
    The largest is written over `points`."""
    if not len(points):
        return [], points
    labels = _labels(points, cell)
    counts = np.bincount(labels)
    largest = np.argsort(-counts, kind="stable")[:64]
    largest = largest[counts[largest] >= min(20, counts.max())]
    counts[largest] = 0
    specks = points[(counts > 0)[labels]] if counts.any() else points[:0]
    others = [points[labels == label] for label in largest[1:]]
    if others or len(specks):
        own = (points[rows].compress(labels[rows] == largest[0], 0) for rows in blocks(len(points)))
        points = joined(own, points)
    return [points, *others], specks


def _labels(points: Array, cell: float) -> Array:
    keys = voxel_keys(points, points[len(points) // 2], cell)
    voxels = np.sort(keys)
    voxels = voxels[np.append(True, voxels[1:] != voxels[:-1])]
    own, ended = np.arange(len(voxels), dtype=np.int32), np.append(voxels, [2**63 - 1] * 2)
    # Of the three that touch it in a column, the first two that are there lead to the third.
    links = [own + (ended[1:-1] == voxels + 1)]
    for column in _NEXT_COLUMNS:
        first = np.searchsorted(voxels, voxels + (column - 1)).astype(np.int32)
        links += [
            np.where(ended[at] <= voxels + (column + 1), at, own) for at in (first, first + 1)
        ]
    starts = len(links) * np.arange(len(own) + 1, dtype=np.int32)
    graph = np.broadcast_to(1.0, starts[-1]), np.column_stack(links).ravel(), starts
    labels = connected_components(csr_array(graph, (len(own),) * 2), directed=False)[1]
    for rows in blocks(len(points)):
        keys[rows] = labels[np.searchsorted(voxels, keys[rows])]
    return keys


def normals_of(points: Array, neighbours: int) -> Array:
    """Unit normals, of either sign."""
    o3d = open3d()
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points - points.mean(axis=0)))
    cloud.estimate_normals(o3d.geometry.KDTreeSearchParamKNN(neighbours))
    return np.array(cloud.normals)


def nearest_known(indices: Array) -> Array:
    """A grid of indices, with each -1 replaced by the nearest that is not."""
    nearest = ndimage.distance_transform_edt(indices < 0, None, False, return_indices=True)
    return np.asarray(indices[tuple(nearest)])
