"""A SPAIR3D run: scenes with no labels go in, and a model folder comes out."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from evobj import ranks
from evobj.command import complain
from evobj.data.datasets import Dataset, open_dataset
from evobj.errors import UserError
from evobj.files import quoted
from evobj.geometry.boxes import upright_box
from evobj.geometry.survey import survey_scan
from evobj.inference.model import SPAIR3D, Model
from evobj.inference.results_command import check_options, scan_options
from evobj.inference.rooms import Rooms
from evobj.inference.support import support_frame
from evobj.models.spair3d.foreground import Foreground, components
from evobj.pretrain import spair3d
from evobj.pretrain.clusters import Clustered
from evobj.pretrain.monitor import say
from evobj.pretrain.run import open_run, start_run
from evobj.pretrain.stages import STAGES, Course, run_stage
from evobj.pretrain.stream import Stream
from evobj.settings import Limits, load_recipe
from evobj.simulate.tabletop import make_scene

CATEGORY = "object"
_MIN_SCORE = 0.1
_REUSE = 2  # examples for each scene that is made or read
_MEASURED_SCENES = 24


def run_spair3d(out: Path, options: dict[str, Any], steps: int | None, device_name: str) -> Model:
    """Train or resume SPAIR3D in `out`.

    Args:
        out: A new folder, or that of the same run.
        options: "config", "seed", and either "scenes" ("uor" or "uot") or "data" with "up" and "units". Those that are
            None take the run's.
        steps: Replaces the recipe's.
        device_name: As `--device` takes it.
    """
    check_options(options.get("up"), options.get("units"))
    if options.get("data"):
        options = options | {"scenes": "folder"}
    with open_run(out, options, device_name) as (existing, options, device):
        if existing and SPAIR3D not in existing.sizes:
            raise UserError(f"{out} holds a model of {existing.category}, not a SPAIR3D one. Give another --out")
        options, settings = {"scenes": "uor"} | options, load_recipe(options.get("config"))
        seed, size, schedule = options.get("seed", 0), settings.spair3d.object_size, settings.spair3d_training
        schedule = replace(schedule, steps=schedule.steps if steps is None else steps)
        source = {key: options.get(key) for key in ("scenes", "up", "units")}
        if options["scenes"] == "folder":
            dataset = open_dataset("folder", Path(options["data"]), purpose="train")
            read = _reader(dataset, options, seed)
            size = size or ranks.gather(measure_objects(read, len(dataset)))[0]
            source["scans"] = dataset.fingerprint()
            say(f"Learning from {len(dataset)} scenes of {dataset.root}, with objects about {size:g} m across.")
        elif options.get("up") or options.get("units"):
            raise UserError("--up and --units describe the scans in --data. Simulated scenes need neither")
        else:
            size = size or 1.0

            def read(index: int) -> np.ndarray:
                return make_scene(options["scenes"], (seed, len(STAGES), ranks.rank(), index)).points

        sizes = replace(settings.spair3d, object_size=size)
        low, high = sizes.min_apothem * size, sizes.max_apothem * size
        limits, shapes = Limits(low, high, 2 * low, 2 * high), {"source": source, "options": options}
        model = start_run(Model(out, CATEGORY, limits, {SPAIR3D: sizes}, shapes, min_score=_MIN_SCORE), existing)

        def clustered(index: int) -> Clustered:
            points = read(index) / np.float32(size)
            return Clustered.of(Foreground.of(points, np.ones(len(points), bool)))

        stream = Stream(clustered)

        def losses(net: Any, done: int, rng: np.random.Generator) -> Any:
            examples = spair3d.draw_examples(stream, schedule.batch, done < schedule.warm_steps, rng)
            return spair3d.loss(net, examples, schedule, done)

        course = Course(SPAIR3D, len(STAGES), stream, _REUSE, losses)
        if run_stage(SPAIR3D, course, model, schedule, seed, device) and not ranks.rank():
            model.networks[SPAIR3D]["origin"]["warm_steps"] = min(schedule.warm_steps, schedule.steps)
            model.save()
        ranks.gather(None)
        frame = "".join(f" --{key}={quoted(options[key])}" for key in ("up", "units") if key in options)
        say(f"Stored in {out}. Next: python -m evobj.segment YOUR_SCENE --out results --model {quoted(out)}{frame}")
    return model


def measure_objects(read: Callable[[int], np.ndarray], count: int) -> float:
    """The typical side in metres of what stands on the supports of `count` scenes, to two digits."""
    sides, weights = [], []
    for index in range(min(count, _MEASURED_SCENES)):
        survey = survey_scan(read(index))
        points = survey.even.T + survey.centre
        points = points[points[:, 2] > survey.spacing / 2]
        number = components(points, 2 * survey.spacing) if len(points) else np.zeros(0, np.int64)
        for k in np.flatnonzero(np.bincount(number) >= 8):
            cluster = points[number == k]
            sides.append(np.median([*upright_box(cluster)[3:5], cluster[:, 2].max()]))
            weights.append(len(cluster) ** 0.5)  # specks count for little, and so does one wall
    if not sides:
        raise UserError("nothing stands on a floor or table in these scenes. Check --up, or set [spair3d] object_size")
    return float(f"{np.quantile(sides, 0.5, weights=weights, method='inverted_cdf'):.2g}")


def _reader(dataset: Dataset, options: dict[str, Any], seed: int) -> Callable[[int], np.ndarray]:
    """From a number to the (N, 3) points of a scan, in metres above its support. Unusable scans are passed over."""
    order, unusable = np.random.default_rng(seed).permutation(len(dataset)), set[int]()

    def read(index: int) -> np.ndarray:
        for number in map(int, np.roll(order, -(index + ranks.rank() * len(order) // ranks.count()))):
            if number in unusable:
                continue
            try:
                scan = dataset.scan(number)
                given = scan_options(scan, options.get("up"), options.get("units"))
                rooms = Rooms.of(scan.points, **given, infer=support_frame)
                return rooms.local[rooms.storey >= 0]
            except UserError as error:
                unusable.add(number)
                complain(f"skipping {error}")
        raise UserError(f"none of the scans in {dataset.root} can be read; see above")

    return read
