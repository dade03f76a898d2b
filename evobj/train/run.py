"""A discovery run's folder: starting, resuming, and turning it into a model."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from evobj import ranks
from evobj.checkpoints import check_empty, check_unchanged, claim, load_checkpoint, save_checkpoint
from evobj.command import complain
from evobj.data.datasets import Dataset
from evobj.envs.sites import Scans, Sites
from evobj.errors import UserError
from evobj.files import quoted
from evobj.inference.model import STAGES, Model, library_of
from evobj.pretrain.finish import set_calibration
from evobj.pretrain.monitor import Monitor, say
from evobj.settings import Settings, plain
from evobj.simulate.rooms import REVISION
from evobj.train.loop import Discovery, Watch
from evobj.train.report import NothingAccepted, why_nothing, write_report

_SIMULATED_ROOMS = 100


def run_discovery(
    start: Model,
    dataset: Dataset | None,
    out: Path,
    settings: Settings,
    options: dict[str, Any],
    device_name: str,
    watch: Watch | None = None,
) -> Model:
    """Run or resume discovery in `out`, and return the model that it ends as.

    Args:
        start: The model to improve.
        dataset: The scans, whose labels are never read. None is simulated rooms.
        out: A new folder, or that of the same run.
        settings: The recipe. The networks' sizes are those of `start`.
        options: "seed", "up" and "units", and "shapes" if the model's meshes have moved.
        device_name: As `--device` takes it.
        watch: See `Discovery.watch`.
    """
    device, plan = ranks.pick_device(device_name), settings.discovery
    shapes = start.shapes["options"] | ({"shapes": options["shapes"]} if options.get("shapes") else {})
    library = library_of(start.category, shapes)
    model = replace(start, folder=out, networks={}, shapes={**start.shapes, "options": shapes})
    scans = Scans.simulated(library, _SIMULATED_ROOMS) if dataset is None else Scans.given(dataset)
    with ranks.joined(device), claim(out):
        defined = {
            "model": start.digest(*STAGES),
            "scans": dict.fromkeys(scans.names, "") if dataset is None else dataset.fingerprint(),
            "shapes": library.source,
            "discovery": {
                k: v for k, v in plain(plan).items() if k not in ("epochs", "checkpoint_every", "cached_scans")
            },
            "reward": plain(settings.reward),
            "ranks": ranks.count(),
            **{name: options[name] for name in ("seed", "up", "units")},
        }
        path, state, renewed = model.checkpoint("discovery"), None, False
        if path.exists():
            state = load_checkpoint(path)
            began = state["defined"]["model"]
            if renewed := began != defined["model"] and start.answers_to(began):
                say(f"This release has a newer {start.folder.name}. The run keeps the networks that it trains.")
                defined["model"] = began
            check_unchanged(out, state["defined"], defined)
        else:
            check_empty(out, besides="logs")
        unusable: set[str] = set()

        def skip(problem: UserError) -> None:
            if str(problem) not in unusable:
                unusable.add(str(problem))
                complain(f"skipping {problem}")

        sites = Sites(scans, start.load("segmenter", device), plan.cached_scans, options["up"], options["units"], skip)
        run = Discovery(start, sites, library, settings, options["seed"], device)
        run.watch = watch or run.watch
        if state:
            run.restore(state["run"])
            if dataset is None and state.get("simulator", 1) != REVISION:
                say("This release simulates other rooms, so the run keeps its networks and collects its masks anew.")
                run.memory.restore({})
            state.clear()
            if renewed:  # the start that the guard compares with is gone
                run.first_checks = run.check_segmenter()
            say(f"Resuming after epoch {run.epoch}." if run.epoch < plan.epochs else "More --epochs extends this run.")
        ranks.gather(None)  # every rank has looked at the folder before anything is written to it

        with Monitor("epoch", run.epoch, plan.epochs, out / "logs") as monitor:
            while run.epoch < plan.epochs and not _hopeless(run):
                logged = run.run_epoch()
                monitor.log(run.epoch, logged)
                monitor.advance(run.epoch, f"{len(run.memory)} objects, {logged['discovery/success_rate']:.0%} success")
                due = run.epoch % plan.checkpoint_every == 0 or run.epoch == plan.epochs
                if due and run.outcomes["accepted"] and not ranks.rank():
                    save_checkpoint(path, {"defined": defined, "run": run.state(), "simulator": REVISION})
        if not run.outcomes["accepted"]:
            raise NothingAccepted(why_nothing(run))
        final = run.guard_segmenter()
        if not ranks.rank():
            _store(run, start, model, defined)
            set_calibration(model, run.rooms, device)
            model.save()
            say(write_report(run, final, out))
        say(f"Next: python -m evobj.segment YOUR_SCAN --out results --model {quoted(out)}")
    if unusable:
        raise UserError(f"the run is complete, but {len(unusable)} of its scans could not be used; see above")
    return model


def _hopeless(run: Discovery) -> bool:
    """Whether nothing is accepted after the set patience, which is tripled while some scans are still unseen."""
    seen = run.epoch * (run.settings.scans_per_epoch or len(run.sites)) * ranks.count()
    waited = run.epoch >= run.settings.patience * (1 if seen >= len(run.sites) else 3)
    return waited and not run.outcomes["accepted"]


def _store(run: Discovery, start: Model, model: Model, defined: dict[str, Any]) -> None:
    """Store all four networks, so that the run needs no other model."""
    for name in STAGES:
        holder, net = start.holder(name), run.segmenter if name == "segmenter" else getattr(run.judge, name)
        assert holder is not None
        source = {"model": holder.identity(name)["name"], **holder.networks[name]}
        model.store(name, net, {"by": "train", "epochs": run.epoch, "scans": len(defined["scans"]), "from": source})
        if model.networks[name]["digest"] == source["digest"]:
            model.networks[name]["origin"] = source["origin"]
        if (limits := source.get("limits", plain(holder.limits))) != plain(model.limits):
            model.networks[name]["limits"] = limits
