"""Every setting with its default, and the TOML recipes that change them."""

import tomllib
from dataclasses import asdict, dataclass, is_dataclass, replace
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from evobj.errors import UserError

T = TypeVar("T")
Backbone = Literal["sparse-unet", "pointnet2", "point-transformer"]
Prior = Literal["vae", "diffusion"]
_PACKAGE = Path(__file__).parent
RECIPES = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def _require(condition: bool, rule: str) -> None:
    if not condition:
        raise UserError(rule)


@dataclass(frozen=True)
class Limits:
    """The sizes that a category's objects come in, in metres. Radii are horizontal, about the box centre."""

    min_radius: float
    max_radius: float
    min_height: float
    max_height: float

    @property
    def top(self) -> float:
        """The height above the floor up to which the networks see a scan."""
        return self.max_height + 0.2


@dataclass(frozen=True)
class UNetSettings:
    """The sizes of a sparse U-Net."""

    voxel: float = 0.05
    """The side of the finest voxels, in metres."""
    widths: tuple[int, ...] = (32, 64, 80, 96, 96)
    """Channels at each level, finest first. Multiples of 16 get the fast CPU kernel."""
    down_blocks: tuple[int, ...] = (0, 1, 1, 1, 1)
    """Residual blocks at each level on the way down."""
    up_blocks: int = 1
    """Residual blocks at each level on the way up."""

    def __post_init__(self) -> None:
        _require(len(self.widths) == len(self.down_blocks) > 0, "widths and down_blocks need one entry a level")
        _require(min(self.widths) > 0 and self.voxel > 0, "widths and voxel must be above 0")


@dataclass(frozen=True)
class DiscernerSettings(UNetSettings):
    """The discerner's backbone. The point networks take `voxel` and `widths`, and have no blocks."""

    backbone: Backbone = "sparse-unet"


@dataclass(frozen=True)
class SegmenterSettings(UNetSettings):
    """The segmenter's U-Net, and the transformer on top of it."""

    width: int = 64
    heads: int = 4
    layers: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        _require(self.heads > 0 and self.width % self.heads == 0, "width must be a multiple of heads")


@dataclass(frozen=True)
class CompleterSettings:
    """The sizes of the completion transformer."""

    points: int = 256
    """Points in the partial cloud that goes in."""
    proxies: int = 48
    queries: int = 48
    patch: int = 8
    """Points that each query gives out."""
    width: int = 96
    heads: int = 4
    encoder_layers: int = 2
    decoder_layers: int = 2

    def __post_init__(self) -> None:
        _require(self.heads > 0 and self.width % self.heads == 0, "width must be a multiple of heads")
        _require(8 <= min(self.proxies, self.queries) <= self.points, "proxies and queries must be 8 to points")


@dataclass(frozen=True)
class ReconstructorSettings:
    """The sizes of the glimpse VAE."""

    points: int = 256
    """Points that go in, and that come out."""
    latent: int = 32
    """The width of z_what. A narrow one keeps other things from being reconstructed."""
    encoder_widths: tuple[int, ...] = (16, 32, 64, 128)
    decoder_widths: tuple[int, ...] = (64, 32, 16)
    prior: Prior = "vae"
    """Decode the encoder's latent, or one that a diffusion model draws for it."""

    def __post_init__(self) -> None:
        _require(len(self.encoder_widths) > 1 and len(self.decoder_widths) > 0, "too few widths")


@dataclass(frozen=True)
class Spair3dSettings:
    """The sizes of SPAIR3D. All lengths but the first are multiples of `object_size`."""

    object_size: float = 0.0
    """The typical object's side in metres. 0 measures it in a folder of scenes, and is 1 for simulated ones."""
    cell: float = 1.0
    """The side of the cells that each propose a glimpse."""
    max_offset: float = 1.5
    """How far a glimpse's centre may be from its cell's centre of mass, along each axis."""
    min_apothem: float = 0.25
    max_apothem: float = 1.75
    boundary: float = 0.75
    """The width of the soft boundary, as a share of the apothem."""
    presence_graph: bool = True
    """Take z_pres from the multi-layer PointGNN between glimpses, and not from each glimpse alone."""
    latent: int = 32
    """The width of z_what, of z_mask and of the layout's latent."""
    grid_widths: tuple[int, ...] = (32, 64, 96)
    encoder_widths: tuple[int, ...] = (16, 32, 64, 128)
    decoder_widths: tuple[int, ...] = (48, 16)

    def __post_init__(self) -> None:
        widths = self.grid_widths, self.encoder_widths[1:], self.decoder_widths
        _require(all(widths) and min(self.latent, *self.encoder_widths, *map(min, widths)) > 0, "too few or 0 widths")
        _require(0.25 <= self.cell <= 4, "cell must be from 0.25 to 4 object sizes; object_size is the one in metres")
        _require(0 < self.min_apothem < self.max_apothem, "min_apothem must be above 0 and below max_apothem")
        _require(self.max_offset > 0 and self.boundary > 0, "max_offset and boundary must be above 0")


@dataclass(frozen=True)
class Schedule:
    """How long and how fast one network is pretrained."""

    steps: int
    batch: int
    """Rooms (segmenter), crops (discerner) or shapes a step, on each rank."""
    learning_rate: float = 0.003

    def __post_init__(self) -> None:
        _require(self.steps > 0 and self.batch > 0, "steps and batch must be above 0")


@dataclass(frozen=True)
class Spair3dSchedule(Schedule):
    """How SPAIR3D is trained. A batch counts groups of objects, each with a scene's layout."""

    warm_steps: int = 2400
    """The first steps, in which clusters alone teach the masks. The Chamfer Mixture Loss joins in after them."""
    anneal_steps: int = 400
    """The steps after the warm start that stand for the paper's first 20,000, over which its schedules run."""
    mixture_weight: float = 1.0
    """The weight of the Chamfer Mixture Loss and its KL terms, for each point."""
    cluster_weight: float = 1.0
    """The weight of the clusters' teaching after the warm start. 0 leaves the paper's loss alone."""
    presence_weight: float = 10.0
    """The weight of z_pres among the KL terms."""

    def __post_init__(self) -> None:
        super().__post_init__()
        _require(self.anneal_steps > 0, "anneal_steps must be above 0")


@dataclass(frozen=True)
class SimulationSettings:
    """What pretraining learns from."""

    single_objects: bool = False
    """The paper's data, one object with a floor and a wall, in place of whole rooms. The segmenter keeps its rooms."""


@dataclass(frozen=True)
class RewardSettings:
    """When a candidate is accepted."""

    rule: Literal["observed", "paper"] = "observed"
    """Compare the reconstruction with the observed points, or as the paper does, with the completion."""
    threshold: float = 0.0
    """The largest accepted Chamfer error, as a share of the candidate's longest side. 0 takes the calibrated one."""
    superpoints: bool = False
    """Snap masks to superpoints."""
    discern: bool = True
    """Without the discerner, a candidate is the points that lie on the crop's reconstruction."""
    complete: bool = True
    """Without the completer, the reconstructor takes the observed points."""


@dataclass(frozen=True)
class DiscoverySettings:
    """The discovery loop."""

    epochs: int = 300
    scans_per_epoch: int = 2
    """0 is a full pass over the scans."""
    scans_per_batch: int = 2
    """Scans that the agent explores at once, and that the segmenter then takes one step on."""
    episodes: int = 8
    """Episodes that run side by side."""
    steps: int = 8
    """Steps that each of them takes in a batch, before PPO learns from them."""
    policy_learning_rate: float = 0.001
    segmenter_learning_rate: float = 0.0004
    replay_rooms: int = 2
    """Simulated rooms in each step of the segmenter."""
    evolve_every: int = 100
    """Epochs between rounds of evolution. 0 turns it off."""
    evolve_steps: int = 100
    evolve_batch: int = 16
    evolve_learning_rate: float = 0.0001
    max_candidates: int = 1000
    """Candidates that may wait for the next round. Beyond that, a random sample is kept."""
    check_rooms: int = 40
    """Simulated rooms for calibration and for the guard."""
    patience: int = 30
    """Stop if nothing has been accepted after this many epochs."""
    checkpoint_every: int = 10
    cached_scans: int = 16

    def __post_init__(self) -> None:
        may_be_zero = ("scans_per_epoch", "evolve_every", "policy_learning_rate")
        for name, value in vars(self).items():
            _require(value > 0 or name in may_be_zero, f"{name} must be above 0")
        _require(self.steps > 1, "steps must be above 1")


@dataclass(frozen=True)
class Settings:
    """A whole recipe. Each field is a table of the TOML file."""

    discerner: DiscernerSettings = DiscernerSettings()
    completer: CompleterSettings = CompleterSettings()
    reconstructor: ReconstructorSettings = ReconstructorSettings()
    segmenter: SegmenterSettings = SegmenterSettings()
    discern: Schedule = Schedule(steps=1500, batch=16)
    complete: Schedule = Schedule(steps=2000, batch=32)
    reconstruct: Schedule = Schedule(steps=2000, batch=16)
    segment: Schedule = Schedule(steps=4000, batch=4)
    simulation: SimulationSettings = SimulationSettings()
    reward: RewardSettings = RewardSettings()
    discovery: DiscoverySettings = DiscoverySettings()
    spair3d: Spair3dSettings = Spair3dSettings()
    spair3d_training: Spair3dSchedule = Spair3dSchedule(steps=3200, batch=4)


def load_recipe(recipe: str | None) -> Settings:
    """Read a TOML file, or the shipped recipe of that name, on top of the defaults."""
    if recipe is None:
        return Settings()
    shipped = {name: path for path in RECIPES.glob("*.toml") for name in (path.stem, f"configs/{path.name}")}
    path = Path(recipe) if Path(recipe).is_file() else shipped.get(recipe)
    if path is None:
        names = ", ".join(sorted({path.stem for path in shipped.values()}))
        raise UserError(f"{recipe}: no such recipe. Give --config a TOML file or one of: {names}")
    try:
        return updated(Settings(), tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValueError as error:
        raise UserError(f"{recipe}: {error}") from error


def updated(settings: T, values: Any, prefix: str = "") -> T:
    """Return a settings dataclass with plain `values` in place, after checking their names and types."""
    assert is_dataclass(settings) and not isinstance(settings, type)
    _require(isinstance(values, dict), f"{prefix.rstrip('.')} must be a table")
    kinds, changes = get_type_hints(type(settings)), {}
    for name, value in values.items():
        _require(name in kinds, f"unknown setting {prefix}{name}; known here: {', '.join(kinds)}")
        if is_dataclass(kinds[name]):
            changes[name] = updated(getattr(settings, name), value, f"{prefix}{name}.")
        else:
            changes[name] = _checked(value, kinds[name], prefix + name)
    try:
        return replace(settings, **changes)  # type: ignore[return-value]
    except UserError as error:
        raise UserError(f"[{prefix.rstrip('.')}] {error}" if prefix else str(error)) from None


def plain(settings: Any) -> dict[str, Any]:
    """A settings dataclass as JSON would hold it."""
    return asdict(settings, dict_factory=lambda items: {k: list(v) if isinstance(v, tuple) else v for k, v in items})


def _checked(value: Any, kind: Any, name: str) -> Any:
    if get_origin(kind) is tuple:
        _require(isinstance(value, list | tuple), f"{name} must be a list, not {value!r}")
        return tuple(_checked(item, get_args(kind)[0], name) for item in value)
    if get_origin(kind) is Literal:
        _require(value in get_args(kind), f"{name} must be one of {', '.join(get_args(kind))}, not {value!r}")
        return value
    _require(
        type(value) is kind or (kind is float and type(value) is int), f"{name} must be {kind.__name__}, not {value!r}"
    )
    _require(0 <= value < float("inf"), f"{name} must be finite and not negative")
    return kind(value)
