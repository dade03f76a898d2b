"""A desktop window that shows rooms and their objects, with Open3D."""

import os
import sys
from collections.abc import Sequence

import numpy as np

from evobj.draw.colors import object_colors, room_colors
from evobj.draw.page import Storey, shading
from evobj.errors import UserError


def show(title: str, storeys: Sequence[Storey]) -> None:
    """Show the storeys side by side until the user closes the window."""
    try:
        import open3d
    except ImportError as error:
        raise UserError(
            f"--window needs Open3D, which did not import ({error}). Install evobj's open3d extra, as with "
            'pip install ".[open3d]" in its source folder, or leave --window out to get a page.'
        ) from error

    # With no display, Open3D would draw off screen, and wait for ever for that to be closed.
    headless = sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
    viewer = None if headless else open3d.visualization.Visualizer()
    if viewer is None or not viewer.create_window(title):
        raise UserError("no window can be opened here. Leave --window out to get a page.")
    edge = 0.0
    for storey in storeys:
        if len(storey.points):
            points = storey.points + np.array([edge - storey.points[:, 0].min(), 0, 0])
            edge = points[:, 0].max() + 2
            colors = room_colors(points[:, 2])
            for mask in storey.in_painting_order():
                colors[mask.after] = object_colors(mask.number)
            cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
            cloud.colors = open3d.utility.Vector3dVector(colors * shading(points)[:, None] / 255)
            viewer.add_geometry(cloud)
    viewer.get_view_control().set_front([0.25, -0.6, 0.75])
    viewer.get_view_control().set_up([0, 0, 1])
    viewer.run()
    viewer.destroy_window()
