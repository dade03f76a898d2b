"""Surface normals from each point's nearest neighbours."""

import numpy as np

NEIGHBOURS = 12


def local_normals(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit a plane around each of (N, 3) points, of which there must be `NEIGHBOURS` or more.

    Returns:
        (N, 3) unit normals of either sign, and the (N, NEIGHBOURS) nearest points, each point's own index first.
    """
    from scipy.spatial import KDTree

    near = KDTree(points).query(points, NEIGHBOURS)[1]
    spread = points[near]
    spread -= spread.mean(1, keepdims=True)
    return np.linalg.eigh(spread.mT @ spread)[1][:, :, 0], near
