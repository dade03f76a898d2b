"""OBJ and GLB meshes, through trimesh's parsers alone: its `Trimesh` class would merge and reorder vertices."""

import io
import json
import re
import struct
from pathlib import Path

import numpy as np
from trimesh.exchange.gltf import load_glb
from trimesh.exchange.obj import load_obj

from evobj.data.formats.common import AGAIN, BadFile, check_count, check_limit, to_colors
from evobj.data.scan import Scan
from evobj.data.surface import sample_large_faces
from evobj.data.text import open_text


def read_obj(path: Path, fields: bool) -> Scan:
    """Read one point for each `v` line, in order. Materials and textures are never opened."""
    # trimesh splits vertices by material, texture coordinate and normal, so it is shown none of those.
    vertices: list[str] = []
    faces: list[str] = []
    with open_text(path) as file:
        text = re.sub(r"/\S*|#.*|\\\n", "", file.read())
    for number, line in enumerate(io.StringIO(text), 1):
        kind, *words = line.split() or [""]
        if kind in ("v", "f") and (len(words) < 3 or (kind == "f" and "0" in words)):
            raise BadFile(f"is cut short or damaged at line {number:,}: {AGAIN}")
        if kind == "v":
            vertices.append(" ".join(["v", *words]))
        elif kind == "f":
            if "-" in line:  # a negative index counts back from this line, and trimesh counts from the file's end
                words = [str(len(vertices) + 1 + int(word)) if word[0] == "-" else word for word in words]
            faces += [f"f {words[0]} {words[i]} {words[i + 1]}" for i in range(1, len(words) - 1)]
    if not vertices:
        raise BadFile(f"holds no points: {AGAIN}")
    check_limit(len(vertices))
    loaded = load_obj(io.StringIO("\n".join(vertices + faces)), skip_materials=True, maintain_order=True)
    (mesh,) = loaded["geometry"].values() if faces else (loaded,)
    points, colors = mesh["vertices"], mesh.get("vertex_colors")
    check_count(len(vertices), len(points))
    surface = sample_large_faces(points, mesh["faces"]) if faces else None
    return Scan(path, points, None if colors is None else to_colors(colors[:, :3]), surface=surface)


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
