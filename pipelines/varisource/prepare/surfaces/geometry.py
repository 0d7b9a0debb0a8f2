"""Operations on points (n, 3) and rigid motions (4, 4)."""

from itertools import product
from types import ModuleType

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from varisource.errors import VarisourceError
from varisource.scans import Array

UP = np.array([0.0, 0.0, 1.0])
_IDENTITY = np.eye(3)
_CROSS = np.cross(_IDENTITY, _IDENTITY[:, None]).reshape(3, 9)
_KEY = np.array([1 << 42, 1 << 21, 1])
_NEXT_VOXELS = np.array([key for step in product((-1, 0, 1), repeat=3) if (key := step @ _KEY) > 0])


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
    return np.asarray(points @ by[..., :3, :3].swapaxes(-1, -2) + by[..., None, :3, 3])


def rotations(vectors: Array) -> Array:
    """Rotation vectors (k, 3) as matrices, by Rodrigues' formula: SciPy's takes as long as a
    round of ICP."""
    angles = np.sqrt((vectors * vectors).sum(axis=1))[:, None, None] + 1e-30
    cross = (vectors @ _CROSS).reshape(-1, 3, 3) / angles
    return np.asarray(_IDENTITY + np.sin(angles) * cross + (1 - np.cos(angles)) * cross @ cross)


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
    places = np.arange(count, dtype=np.float64)
    places = (places + places * 0.6180339887 % 1) * len(points) / count
    return np.asarray(points.take(places.astype(np.intp), 0))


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


def voxel_keys(points: Array, cell: float) -> Array:
    """One integer for each point, which points of the same voxel share."""
    cells = np.clip(np.floor(points / cell), 2 - (1 << 20), (1 << 20) - 2).astype(np.int64)
    return np.asarray(cells[:, 0] * _KEY[0] + cells[:, 1] * _KEY[1] + cells[:, 2])


def voxel_means(points: Array, cell: float) -> tuple[Array, Array]:
    """The middle of each occupied voxel's points, and their count."""
    keys = voxel_keys(points - points[0], cell)
    _, voxel, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return np.column_stack([np.bincount(voxel, axis) / counts for axis in points.T]), counts


def pieces(points: Array, cell: float) -> tuple[list[Array], Array]:
    """The groups of points that touch through voxels, largest first, and the specks left over."""
    if not len(points):
        return [], points
    keys = voxel_keys(points - points[len(points) // 2], cell)
    keys, voxel = np.unique(keys, return_inverse=True)
    wanted = _NEXT_VOXELS[:, None] + keys
    found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    touching = keys[found] == wanted
    links = (np.ones(touching.sum()), (np.nonzero(touching)[1], found[touching]))
    labels = connected_components(coo_array(links, (len(keys),) * 2), directed=False)[1][voxel]
    counts = np.bincount(labels)
    largest = np.argsort(-counts, kind="stable")[:64]
    largest = largest[counts[largest] >= min(20, counts.max())]
    specks = points.compress(~np.isin(labels, largest, kind="table"), 0)
    return [points.compress(labels == label, 0) for label in largest], specks


def normals_of(points: Array, neighbours: int) -> Array:
    """Unit normals, of either sign."""
    o3d = open3d()
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points - points.mean(axis=0)))
    cloud.estimate_normals(o3d.geometry.KDTreeSearchParamKNN(neighbours))
    return np.array(cloud.normals)
