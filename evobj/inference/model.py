"""Model folders: one safetensors file a network, and a versioned description in model.json."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import nn

from evobj.checkpoints import check_format
from evobj.errors import UserError
from evobj.files import atomic, quoted, write_json
from evobj.settings import Limits, Settings, plain, updated

if TYPE_CHECKING:
    from evobj.simulate.library import Library

FORMAT, VERSION, DESCRIPTION = "evobj-model", 1, "model.json"
SHIPPED = Path(__file__).parents[1] / "shipped"
STAGES = {"segmenter": "segment", "discerner": "discern", "completer": "complete", "reconstructor": "reconstruct"}
SPAIR3D = "spair3d"  # the one network of a SPAIR3D model, and its stage
_ONLY_SEGMENTS = (
    "a SPAIR3D model only segments, and only `pretrain spair3d` trains it. "
    "To refine masks, discover objects or pretrain other stages, use a model of one category, such as chair"
)


@dataclass
class Model:
    """A model folder's description. Networks are read on request.

    Attributes:
        folder: Where it is stored.
        category: The kind of object that it finds.
        limits: The sizes of that kind.
        sizes: Each of the four networks' settings, whether it has that network or not. Or SPAIR3D's alone.
        shapes: What it was pretrained on: "source" describes the shapes, and "options" finds them again.
        networks: For each network that it has, the file's "digest" and the "origin" of the weights;
            "limits" if it was taken over from a model with other ones; and in a shipped model, the digests of the
            released weights that it "replaces".
        min_score: The score with the best F1 in simulated rooms.
        calibration: The reward's thresholds, and the digests of the networks that they hold for.
    """

    folder: Path
    category: str
    limits: Limits
    sizes: dict[str, Any]
    shapes: dict[str, Any]
    networks: dict[str, dict[str, Any]] = field(default_factory=dict)
    min_score: float = 0.5
    calibration: dict[str, Any] | None = None

    @classmethod
    def open(cls, name: "str | Path | Model") -> "Model":
        """Open a model folder, or else the shipped model of that name."""
        if isinstance(name, Model):
            return name
        folder = Path(name) if (Path(name) / DESCRIPTION).is_file() else shipped().get(str(name))
        if folder is None:
            raise UserError(f"{name}: not a folder with a {DESCRIPTION}, nor a shipped model ({', '.join(shipped())})")
        path = folder / DESCRIPTION
        try:
            stored = json.loads(path.read_bytes())
            check_format(path, stored, FORMAT, VERSION)
            names = [SPAIR3D] if SPAIR3D in stored["sizes"] else list(STAGES)
            sizes = updated(Settings(), {network: stored["sizes"][network] for network in names})
            rest = {key: stored[key] for key in ("category", "shapes", "networks", "min_score", "calibration")}
            if (
                not all(entry["digest"].isalnum() for entry in rest["networks"].values())
                or not 0 <= rest["min_score"] <= 1
            ):
                raise ValueError("a digest or min_score is not valid")
            return cls(folder, limits=Limits(**stored["limits"]), sizes={n: getattr(sizes, n) for n in names}, **rest)
        except UserError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise UserError(f"{path}: this description is damaged ({error!r})") from error

    def holder(self, network: str) -> "Model | None":
        """The model with this network's weights: this one, or the shipped one of the same category and sizes."""
        if network in self.networks:
            return self
        if SPAIR3D in self.sizes or self.has_begun(network):  # another must not pass for its own unfinished one
            return None
        for other in map(Model.open, shipped().values()):
            if other.category == self.category and other.sizes.get(network) == self.sizes[network]:
                return other if network in other.networks else None
        return None

    def has_begun(self, network: str) -> bool:
        """Whether it has this network, finished or as a checkpoint."""
        return network in self.networks or self.checkpoint(STAGES.get(network, network)).exists()

    def digest(self, *networks: str) -> str:
        """What identifies the weights of these networks."""
        return "-".join(self._require(network).networks[network]["digest"] for network in networks)

    def answers_to(self, digest: str) -> bool:
        """Whether this is, or in an earlier release was, the digest of its four networks."""
        entries = [self._require(network).networks[network] for network in STAGES]
        names = [[entry["digest"], *entry.get("replaces", ())] for entry in entries]
        return digest in map("-".join, product(*names))

    def identity(self, *networks: str) -> dict[str, str]:
        """The name, category and digest that results record."""
        return {"name": self.folder.resolve().name, "category": self.category, "digest": self.digest(*networks)}

    def build(self, network: str) -> nn.Module:
        """Make a network of this model's sizes, with random weights."""
        sizes, own = self.sizes[network], self.networks.get(network, {}).get("limits")
        limits = Limits(**own) if own else self.limits
        if network == SPAIR3D:
            from evobj.models.spair3d.scene import Spair3d

            return Spair3d(sizes)
        if network == "segmenter":
            from evobj.models.mask_transformer import MaskTransformer

            return MaskTransformer(sizes, limits)
        if network == "discerner":
            from evobj.models.discerner import Discerner

            return Discerner(sizes)
        if network == "completer":
            from evobj.models.completer import Completer

            return Completer(sizes, limits)
        from evobj.models.reconstructor import Reconstructor

        return Reconstructor(sizes, limits)

    def load(self, network: str, device: torch.device) -> Any:
        """Read a network, in eval mode."""
        holder = self._require(network)
        path = holder._path(network)
        with torch.random.fork_rng(devices=[]):  # loading a model leaves the caller's seed alone
            net = holder.build(network)
        try:
            net.load_state_dict(load(path.read_bytes()))
        except (SafetensorError, RuntimeError) as error:
            raise UserError(f"{path}: these weights are damaged, or do not fit the sizes in {DESCRIPTION}") from error
        return net.to(device).eval()

    def store(self, network: str, net: nn.Module, origin: dict[str, Any]) -> None:
        """Write a network, with matrices in half precision. It joins the model on disk at the next `save`."""
        weights = {key: (value.half() if value.ndim > 1 else value).cpu() for key, value in net.state_dict().items()}
        content = save(weights)
        self.networks[network] = {"digest": hashlib.sha256(content).hexdigest()[:12], "origin": origin}
        with atomic(self._path(network)) as partial:
            partial.write_bytes(content)

    def save(self) -> None:
        """Write the description. File names hold digests, so this one atomic write switches to the new weights."""
        stored = {key: getattr(self, key) for key in ("category", "min_score", "calibration", "networks", "shapes")}
        stored |= {"limits": plain(self.limits), "sizes": {name: plain(sizes) for name, sizes in self.sizes.items()}}
        write_json(self.folder / DESCRIPTION, {"format": FORMAT, "version": VERSION, **stored})
        for network in self.networks:
            for old in set(self.folder.glob(f"{network}-{'?' * 12}.safetensors")) - {self._path(network)}:
                old.unlink()

    def _path(self, network: str) -> Path:
        return self.folder / f"{network}-{self.networks[network]['digest']}.safetensors"

    def _require(self, network: str) -> "Model":
        holder = self.holder(network)
        if network not in self.sizes:
            raise UserError(f"{self.folder.name} has no {network}: {_ONLY_SEGMENTS}")
        if holder is None:
            raise UserError(
                f"{self.folder} has no finished {network}, and no shipped one can stand in for it. "
                f"Make it with: {self.command(STAGES.get(network, network))}"
            )
        return holder

    def checkpoint(self, stage: str) -> Path:
        """Where a stage of training keeps its checkpoint. The model works without it."""
        return self.folder / "checkpoints" / f"{stage}.safetensors"

    def command(self, stage: str) -> str:
        """The command that adds a pretraining stage to this model, or to a new one like a shipped model."""
        if self.folder.parent == SHIPPED:
            return f"python -m evobj.pretrain {stage} --category {self.category}"
        return f"python -m evobj.pretrain {stage} --out {quoted(self.folder)}"


def shipped() -> dict[str, Path]:
    """The folders of the models in the package, by name."""
    return {path.parent.name: path.parent for path in sorted(SHIPPED.glob(f"*/{DESCRIPTION}"))}


def sizes_of(settings: Settings) -> dict[str, Any]:
    """Each network's part of a recipe."""
    return {network: getattr(settings, network) for network in STAGES}


def library_of(category: str, options: dict[str, Any]) -> "Library":
    """Load the shapes that a model's `shapes["options"]` name. Without a folder, these are the generated ones."""
    from evobj.simulate.library import Library

    if "scenes" in options:
        raise UserError(f"this model has no shapes to simulate rooms with: {_ONLY_SEGMENTS}")
    folder = options.get("shapes")
    library = Library.load(
        category,
        Path(folder) if folder else None,
        up=options.get("shapes_up"),
        size=options.get("shapes_size"),
        without=tuple(options.get("without") or ()),
    )
    scanner = options.get("scanner")
    return replace(library, scanner=scanner, source=library.source | {"scanner": scanner})
