"""OBJ and GLB meshes, through trimesh's parsers alone: its `Trimesh` class would merge and reorder vertices."""

import io
import json
import re
import struct
from array import array
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import TextIO

import numpy as np
from trimesh.exchange.gltf import load_glb
from trimesh.exchange.obj import load_obj

from evobj.data.formats.common import AGAIN, CHUNK, BadFile, Columns, check_count, check_limit, gather, to_colors
from evobj.data.scan import Scan
from evobj.data.surface import sample_large_faces
from evobj.data.text import open_text


def read_obj(path: Path, fields: bool) -> Scan:
    """Read one point for each `v` line, in order. Materials and textures are never opened."""
    corners = array("q")
    with open_text(path) as file:
        scan = gather(path, _obj_chunks(file, corners), fields)
    return replace(scan, surface=sample_large_faces(scan.points, np.asarray(corners).reshape(-1, 3)))


def _obj_chunks(file: TextIO, corners: array) -> Iterator[Columns]:
    """Yield the vertices, and add the triangles to `corners`.

    trimesh is not shown the faces: it would split vertices by material, texture coordinate and normal, drop unused
    ones, and count negative indices from the end of the file.
    """
    batch: list[str] = []
    count = 0
    for number, line in enumerate(file, 1):
        while line.endswith("\\\n"):
            line = f"{line[:-2]} {file.readline()}"
        kind, *words = line.partition("#")[0].split() or [""]
        if kind in ("v", "f") and len(words) < 3:
            raise BadFile(f"is cut short or damaged at line {number:,}: {AGAIN}")
        if kind == "v":
            batch.append(" ".join(["v", *(words[:6] if len(words) >= 6 else [*words[:3], "0 0 0"])]))
            count += 1
            if len(batch) == CHUNK:
                yield _obj_vertices(batch)
                batch = []
        elif kind == "f":
            face = [i + count if (i := int(word.partition("/")[0])) < 0 else i - 1 for word in words]
            for second, third in pairwise(face[1:]):
                corners.extend((face[0], second, third))
    if batch:
        yield _obj_vertices(batch)


def _obj_vertices(lines: list[str]) -> Columns:
    cloud = load_obj(io.StringIO("\n".join(lines)), skip_materials=True)
    check_count(len(lines), len(cloud["vertices"]))
    return dict(zip("xyzrgb", (*cloud["vertices"].T, *cloud["vertex_colors"].T), strict=True))


def read_glb(path: Path, fields: bool) -> Scan:
    """Read the default scene's meshes and clouds in file order, each once for every node that places it."""
    _check_glb(path)
    with path.open("rb") as file:
        loaded = load_glb(file, skip_materials=True)
    world = {loaded["base_frame"]: np.eye(4)}
    placements: dict[str, list[np.ndarray]] = {name: [] for name in loaded["geometry"]}
    for edge in loaded["graph"]:  # parents come first
        world[edge["frame_to"]] = world[edge["frame_from"]] @ edge["matrix"]
        if "geometry" in edge:
            placements[edge["geometry"]].append(world[edge["frame_to"]])
    parts = [(mesh, matrix) for name, mesh in loaded["geometry"].items() for matrix in placements[name]]
    parts = [(mesh, matrix) for mesh, matrix in parts if "entities" not in mesh]  # lines are annotations
    if not parts:
        raise BadFile(f"holds no points: {AGAIN}")
    starts = np.cumsum([0, *(len(mesh["vertices"]) for mesh, _ in parts)])
    check_limit(int(starts[-1]))
    points, colors, faces = np.empty((starts[-1], 3)), np.zeros((starts[-1], 3), np.uint8), [np.empty((0, 3), int)]
    for (mesh, matrix), start, end in zip(parts, starts, starts[1:], strict=False):
        points[start:end] = mesh["vertices"] @ matrix[:3, :3].T + matrix[:3, 3]
        if "vertex_colors" in mesh and (rgb := to_colors(mesh["vertex_colors"][:, :3])) is not None:
            colors[start:end] = rgb
        if "faces" in mesh:
            faces.append(mesh["faces"].astype(int) + start)
    surface = sample_large_faces(points, np.concatenate(faces), metre=1.0)
    return Scan(path, points, to_colors(colors), surface=surface, up="+y", units="m")


def _check_glb(path: Path) -> None:
    """Refuse what trimesh would fetch from elsewhere, or silently read as zeros."""
    with path.open("rb") as file:
        magic, _, size, json_size, _ = struct.unpack("<4sIII4s", file.read(20))
        if magic != b"glTF":
            raise BadFile('does not start with "glTF", so it is not a GLB file: check its suffix')
        check_count(size, min(size, path.stat().st_size), "bytes")
        header = json.loads(file.read(min(json_size, size)))
    if any(not buffer.get("uri", "data:").startswith("data:") for buffer in header.get("buffers", ())):
        raise BadFile("keeps its data in other files, which are not opened: export it as one self-contained GLB")
    primitives = [primitive for mesh in header.get("meshes", ()) for primitive in mesh["primitives"]]
    positions = [header["accessors"][primitive["attributes"]["POSITION"]] for primitive in primitives]
    check_limit(sum(accessor["count"] for accessor in positions))
    packed = any("bufferView" not in each or "sparse" in each or each.get("normalized") for each in positions)
    if packed or any(re.search("meshopt|instancing", name) for name in header.get("extensionsUsed", ())):
        raise BadFile("has packed geometry, such as Draco or meshopt: export it without compression")
