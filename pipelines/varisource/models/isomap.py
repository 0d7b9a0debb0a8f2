"""Isomap through landmarks, so that its cost grows with the parts and not with their square."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.neighbors import kneighbors_graph

from varisource.scans import Array

_LANDMARKS = 200


def isomap(points: Array, count: int, neighbours: int, rng: np.random.Generator) -> Array:
    """(parts, count) coordinates that keep the distances along the surface, largest first."""
    graph = _connected_graph(points, min(neighbours, len(points) - 1))
    landmarks = rng.permutation(len(points))[:_LANDMARKS]
    squared = csgraph.dijkstra(graph, directed=False, indices=landmarks) ** 2
    among = squared[:, landmarks]
    means = among.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh((means + means.T - among - means.mean()) / 2)
    values, vectors = values[::-1][:count], vectors[:, ::-1][:, :count]
    return np.asarray((means - squared).T @ vectors / (2 * np.sqrt(values.clip(1e-12 * values[0]))))


def _connected_graph(points: Array, neighbours: int) -> sparse.csr_matrix:
    """Clusters are bridged to their nearest other clusters until the graph is in one piece."""
    graph = kneighbors_graph(points, neighbours, mode="distance")
    graph.data += 1e-12  # a distance of zero would read as no edge
    while True:
        pieces, labels = csgraph.connected_components(graph, directed=False)
        if pieces == 1:
            return graph
        bridges = sparse.lil_matrix(graph.shape)
        for piece in range(pieces):
            inside, outside = np.flatnonzero(labels == piece), np.flatnonzero(labels != piece)
            nearest, distances = pairwise_distances_argmin_min(points[outside], points[inside])
            for other in np.flatnonzero(distances <= 1.5 * distances.min()):
                bridges[outside[other], inside[nearest[other]]] = distances[other] + 1e-12
        graph = graph.maximum(bridges.tocsr())
