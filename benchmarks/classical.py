"""The classical baseline, in Open3D."""

import numpy as np
import open3d


def clusters(points: np.ndarray, thickness: float, planes: int, gap: float) -> list[np.ndarray]:
    """Remove up to `planes` large planes with RANSAC, and cluster the rest with DBSCAN. Lengths are in metres."""
    open3d.utility.random.seed(0)
    cloud, left = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points)), np.arange(len(points))
    for _ in range(planes):
        plane = cloud.segment_plane(thickness, 3, 200)[1]
        if len(plane) < 0.03 * len(points) or len(left) - len(plane) < 100:
            break
        cloud, left = cloud.select_by_index(plane, invert=True), np.delete(left, plane)
    cluster = np.array(cloud.cluster_dbscan(gap, 5))
    return [mask for k in range(cluster.max() + 1) if len(mask := left[cluster == k]) >= 100]
