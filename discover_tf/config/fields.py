"""Every setting of a search. docs/config.md is generated from this file."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, Self

from ..errors import DiscoverError
from ..functions import PROTECTED
from ..program import MAX_PROGRAM_LENGTH
from . import presets
from .extension import CustomOperator, Extension, Function, Weights
from .pinn import PINNConfig
from .schema import Settings, setting

Relationship = Literal[
    "child", "descendant", "ldescendant", "sibling", "lchild", "rchild", "uchild"
]


@dataclass(frozen=True)
class LibraryConfig(Settings):
    """The tokens that the controller may draw: coordinates, then fields, then operators."""

    operators: list[str] | None = setting(None, "Operator tokens. None: chosen from the data.")
    state_vars: list[str] | None = setting(None, "Fields that may appear. None: all.")
    coord_vars: list[str] | None = setting(None, "Coordinates that may appear. None: all.")
    constants: bool | None = setting(None, "Add the fitted `const` token. None: on tables only.")
    every_axis: bool = setting(
        False, "Read `diff_x`, `diff2_x`, ... as that derivative along each space axis of the data."
    )
    numbered: bool = setting(
        False,
        "Where the two lists are None, use the original's `x1`, `u1`, ... and leave out time.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for token in PROTECTED.values():
            if token.name in (self.operators or ()):
                raise DiscoverError(
                    f"{token.name} cannot be drawn; list the plain operator, and set "
                    "guards='protected'"
                )


@dataclass(frozen=True)
class Relation(Settings):
    """A prior of your own: `targets` may not stand in `relationship` to `effectors`."""

    targets: tuple[str, ...] = setting((), "The tokens that are banned.")
    effectors: tuple[str, ...] = setting((), "The tokens that cause the ban.")
    relationship: Relationship = setting(
        "child",
        "`lchild`, `rchild`: the first, second child. `uchild`: all the children. `ldescendant`: "
        "anywhere within the first child, which is what the original calls `descendant`.",
    )


@dataclass(frozen=True)
class Crop(Settings):
    """The grid points of one axis that are kept, as in a Python slice."""

    axis: str = setting("x", "The name of the axis.")
    start: int | None = setting(None, "First index kept.")
    stop: int | None = setting(None, "First index left out.")
    step: int = setting(1, "Keep every step-th point.", least=1)


@dataclass(frozen=True, kw_only=True)
class DiscoverConfig(Settings):
    """The settings of one search. Immutable; `replace` makes a changed copy."""

    # The run
    n_iterations: int = setting(2000, "Iterations; `Model(generations=)` overrides it.", least=1)
    seed: int = setting(0, "Fixes the initial weights and every draw.", least=0)
    batch_size: int = setting(16, "Programs drawn per iteration.", least=1, most=1_000_000)
    early_stopping_nmse: float | None = setting(
        None, "Stop once the best program's nmse is below this.", above=0
    )
    patience: int | None = setting(
        None, "Stop after this many iterations without progress.", least=1
    )
    max_seconds: float | None = setting(
        None, "Stop after the iteration that passes this time, compilation aside.", above=0
    )
    callbacks: tuple[Function, ...] = setting(
        (), "Functions of each `Iteration`. One that returns True stops the search."
    )
    save_rewards: bool = setting(
        False, "Log every draw's reward too. It needs `log_dir`, or a sweep."
    )
    hall_of_fame: int = setting(100, "How many of the best equations the result keeps.", least=1)
    stability_selection: int = setting(
        0, "Let this many of the best equations compete under resampling; 0 is off.", least=0
    )
    stability_queue_capacity: int = setting(10, "The pool that they are taken from.", least=1)
    trajectories: bool | None = setting(
        False,
        "Judge equations by their solutions' fit to the measurements. None: for scattered points, "
        "few frames or probes, error bars, and noise that neighbours share.",
    )
    pinn: PINNConfig | None = setting(
        None,
        "Search on a network's derivatives. None: only for scattered points that `trajectories` "
        "does not take.",
    )
    device: Literal["auto", "cpu", "cuda"] = setting(
        "auto",
        "`auto` keeps the scorer on the CPU, and gives the controller a GPU from 20,000 draws.",
    )
    memory_budget_mb: float = setting(
        512.0, "For scoring: half for cached terms, half for work space.", above=0
    )

    # Programs
    library: LibraryConfig = setting(LibraryConfig(), "The tokens that may be drawn.")
    custom_operators: tuple[CustomOperator, ...] = setting((), "Each `Operator` joins the library.")
    min_length: int = setting(2, "Fewest tokens. The root is never a leaf.", least=1)
    max_length: int = setting(15, "Most tokens.", least=2, most=MAX_PROGRAM_LENGTH)

    # Controller
    cell: Literal["lstm", "gru"] | Extension = setting("lstm", "The recurrent cell, or a `Cell`.")
    num_units: int = setting(16, "Width of each recurrent layer.", least=1, most=4096)
    num_layers: int = setting(1, "Number of stacked layers.", least=1, most=64)
    observe_parent: bool = setting(True, "Feed the controller the next token's parent.")
    observe_sibling: bool = setting(True, "Feed it the next token's left sibling.")
    observe_action: bool = setting(False, "Feed it the previous token.")
    observe_dangling: bool = setting(False, "Feed it the number of open slots.")
    use_embedding: bool = setting(False, "Encode observed tokens as learned vectors, not one-hot.")
    embedding_dim: int = setting(4, "Width of those vectors.", least=1, most=4096)
    attention: bool = setting(False, "Attend over the controller's recent outputs.")
    attn_length: int = setting(
        10, "How many outputs it attends over.", least=1, most=MAX_PROGRAM_LENGTH
    )
    initializer: Literal["xavier", "zeros"] = setting(
        "xavier", "`xavier`: Glorot matrices, biases within 0.1. `zeros`: cells and biases are 0."
    )
    warm_start: Weights | None = setting(
        None, "Start from these weights: a model's `controller_`, or the file that it saved."
    )

    # Training
    optimizer: Literal["adam", "rmsprop", "sgd"] | Extension = setting(
        "adam", "As in the original, or an `Optimizer`."
    )
    learning_rate: float = setting(0.001, "The step size; 0 leaves it untrained.", least=0)
    epsilon: float = setting(
        0.05, "The share of a batch, by reward, that trains the controller.", above=0, most=1
    )
    quantile_counts_invalid: bool = setting(
        False, "Take that share of all draws, as the original does, not of the valid ones."
    )
    baseline: Literal["R_e", "ewma_R", "ewma_R_e", "combined"] = setting(
        "R_e",
        "Subtracted from rewards. `R_e`: the quantile. `ewma_R`, `ewma_R_e`: a running mean of "
        "the elite's reward, of the quantile. `combined`: `R_e` plus a running mean of the gap.",
    )
    gamma: float = setting(0.5, "Weight of the past in those running means.", least=0, most=1)
    baseline_jumpstart: bool = setting(True, "Start a running mean at its first value, not at 0.")
    entropy_weight: float = setting(0.005, "Weight of the entropy bonus.", least=0)
    entropy_gamma: float = setting(
        1.0, "The entropy at position k counts `entropy_gamma`^k.", least=0, most=1
    )
    pqt_k: int = setting(10, "Size of the priority queue of best programs.", least=1)
    pqt_weight: float = setting(0.0, "Weight of the likelihood of queued programs.", least=0)
    pqt_batch_size: int = setting(1, "Queued programs trained on per iteration.", least=1)
    pqt_use_pg: bool = setting(True, "False leaves the policy gradient out of the loss.")

    # Priors
    max_diff_order: int | None = setting(
        4, "Cap on the summed order of nested derivatives.", least=0
    )
    use_repeat_prior: bool = setting(True, "Limit how often `repeat_tokens` occur.")
    repeat_tokens: list[str] = setting(["add"], "Tokens that share one budget per program.")
    repeat_max: int = setting(5, "That budget.", least=0)
    use_trig_prior: bool = setting(
        True, "No trigonometric or derivative token below another of either kind."
    )
    use_inverse_prior: bool = setting(True, "No operator directly below its own inverse.")
    use_diff_descendant_prior: bool = setting(
        True, "No `add`, `sub` or constant below a derivative."
    )
    use_diff_child_prior: bool = setting(
        True, "A derivative takes only a field or a derivative (the original's `diff_left_strict`)."
    )
    use_diff_left_prior: bool = setting(True, "A derivative takes no bare coordinate or constant.")
    use_diff_right_prior: bool = setting(
        True, "A binary derivative's second child is a coordinate."
    )
    use_linear_diff_prior: bool = setting(
        False, "No nonlinear operator below a derivative (the original's `diff_descedent2`)."
    )
    use_laplace_child_prior: bool = setting(False, "`lap` takes only a field.")
    use_const_prior: bool = setting(False, "No operator whose children are all constants.")
    use_no_inputs_prior: bool = setting(False, "A program cannot end before it holds a field.")
    use_uniform_arity_prior: bool = setting(False, "Make each arity equally likely at the start.")
    relational_priors: tuple[Relation, ...] = setting((), "Further bans of your own.")
    custom_priors: tuple[Function, ...] = setting(
        (), "Functions from a `TreeState` to a mask or a bias."
    )
    soft_length_loc: float | None = setting(
        None, "Operators grow unlikely past this position; sums are favoured early.", least=0
    )
    soft_length_scale: float = setting(
        5.0, "At position k their logits fall by (k - loc)^2 / (2 scale).", above=0
    )
    token_bias_tokens: tuple[str, ...] = setting((), "Tokens whose logits are shifted.")
    token_bias_weight: float = setting(0.0, "That shift.")
    diagnostic_scaffold: bool = setting(False, "Force the shape root(diffusion, reaction).")
    diagnostic_scaffold_root_tokens: tuple[str, ...] = setting(
        ("add", "sub"), "Tokens allowed as the root."
    )
    diagnostic_scaffold_diffusion_tokens: tuple[str, ...] = setting(
        (), "Tokens barred from the root's right branch."
    )
    diagnostic_scaffold_reaction_tokens: tuple[str, ...] = setting(
        (), "Tokens barred from the root's left branch."
    )
    diagnostic_scaffold_neutral_tokens: tuple[str, ...] = setting(
        (), "Tokens exempt from both bars."
    )

    # The aggregator and the answer
    aggregator: bool | None = setting(
        None, "Recombine the run's terms, and train on what that finds. None: on for grids."
    )
    selection: Literal["front", "reward"] | None = setting(
        None,
        "`front`: weigh fit against size, and give a verdict. `reward`: take the highest reward. "
        "None: `front` in the weak form, unless a validity rule or `stability_selection` is on.",
    )
    required_terms: tuple[str, ...] = setting((), "Terms that the answer must have, as `u*u_x`.")
    forbidden_terms: tuple[str, ...] = setting((), "Terms that it must not have.")
    max_terms: int = setting(
        10,
        "Most terms in the answer. If all are required, a grid needs no search.",
        least=1,
        most=20,
    )

    template: str | None = setting(
        None, "The whole right side, with unknown numbers or functions, as `a*u_xx + f(u)`."
    )
    conservative: bool = setting(False, "The right side must be the divergence of a flux.")
    independent_of: tuple[str, ...] = setting((), "Coordinates that the law must not hold.")
    check_units: bool = setting(
        False, "Rule out terms that the data's `units` make inconsistent with the left side."
    )
    coefficient_units: tuple[str, ...] = setting(
        (), "For `check_units`: those that a coefficient may have, as `m^2/s`, if it has any."
    )
    mixed_derivatives: bool | None = setting(
        False,
        "Also try the left side's own space derivatives, such as `u_xxt`, for the answer. "
        "None: on where `selection` is `front`, outside the PINN mode, steady problems and "
        "fits of trajectories.",
    )

    # Open forms
    open_form: bool | None = setting(
        False,
        "Where no sum of plain terms explains the data, look for unknown functions and their "
        "formulas. None: on for grids, unless you choose the operators, add priors, turn the "
        "aggregator off or select by reward.",
    )
    flux_forms: bool = setting(True, "Those functions may stand under a derivative.")
    write_formulas: bool = setting(True, "False leaves each of them as a curve.")
    snap_numbers: bool = setting(
        True, "Round a formula's number to a simple value where its interval allows."
    )

    # Scoring
    reward_alpha: float = setting(
        0.01,
        "The charge per term, or per token on a table, in (1 - alpha size) / (1 + sqrt(nmse)).",
        least=0,
        most=1,
    )
    reward_function: Function | None = setting(
        None, "A function from `FitStatistics` to rewards, in place of that formula."
    )
    added_noise: float = setting(
        0.0,
        "For experiments: Gaussian noise added to the data first, drawn from `seed`, as a share "
        "of the deviation of each field or of a table's target.",
        least=0,
    )
    default_terms: tuple[str, ...] = setting(
        (),
        "Terms that are fitted, and charged for, with every program: `u*u_x`, or tokens in "
        "pre-order, as `mul,u1,diff,u1,x1`.",
    )
    add_const: bool = setting(
        False, "So is a constant term. `magnitude_filter` drops it where it is below 5e-5."
    )
    reference: Literal["original", "kd"] | None = setting(
        None, "On a published data set, the fields below that are None follow this code."
    )
    magnitude_filter: bool | None = setting(
        False, "A fit is invalid if a coefficient's magnitude is outside 5e-5 to 1e4."
    )
    stencils: Literal["sixth-order", "original", "kd"] | None = setting(
        None, "The finite differences. Otherwise `sixth-order`."
    )
    guards: Literal["none", "strict", "kd", "protected"] | None = setting(
        None,
        "`none` (the usual): a term must be finite. `strict`: so must each step, without "
        "underflow. `kd`: denominators, powers, `exp` and `log` are clamped. `protected`: the "
        "original's protected operators.",
    )
    weak_form: bool | None = setting(
        None, "Fit averages over smooth windows, not grid points. Otherwise on."
    )
    noise: float | None = setting(
        None,
        "The noise's standard deviation, as a share of each field's. None: estimated. "
        "0: treat the data as clean. Needs the weak form.",
        least=0,
    )
    crop: tuple[Crop, ...] | None = setting(None, "Applied before differentiating. Otherwise none.")
    max_term_length: int | None = setting(
        None, "A longer term is invalid. Otherwise unlimited.", least=1
    )
    require_field: bool | None = setting(None, "A term with no field is invalid. Otherwise off.")
    balance_axes: bool | None = setting(
        None, "Every space coordinate must occur equally often in a program. Otherwise off."
    )
    keep_term_signs: bool | None = setting(
        None, "`score` lists a subtracted term under `neg`. Otherwise off."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.stability_selection > self.stability_queue_capacity:
            raise DiscoverError("stability_selection is above stability_queue_capacity")
        if len(self.required_terms) > self.max_terms:
            raise DiscoverError(f"there are more required_terms than max_terms, {self.max_terms}")
        if self.template is not None and (self.required_terms or self.forbidden_terms):
            raise DiscoverError("a template is the whole right side; leave out the lists of terms")
        if self.coefficient_units and not self.check_units:
            raise DiscoverError("coefficient_units needs check_units=True")
        if self.min_length > self.max_length:
            raise DiscoverError(
                f"min_length {self.min_length} is above max_length {self.max_length}"
            )
        if not any(
            (self.observe_parent, self.observe_sibling, self.observe_action, self.observe_dangling)
        ):
            raise DiscoverError("the controller needs an input: turn on one observe_* field")
        if not self.pqt_use_pg and not self.pqt_weight:
            raise DiscoverError(
                "pqt_use_pg=False needs a pqt_weight above 0, or nothing is learned"
            )
        if self.token_bias_weight and not self.token_bias_tokens:
            raise DiscoverError("token_bias_weight needs token_bias_tokens")

    @property
    def extensions(self) -> Iterator[tuple[str, Extension]]:
        """Each part of the user's, and its field."""
        for name, value in vars(self).items():
            for each in value if isinstance(value, tuple) else [value]:
                if isinstance(each, Extension):
                    yield name, each

    def ready(self) -> Self:
        """For a fit that starts now: what a part reads may have changed since it was given."""
        changes: dict[str, Any] = {}
        for name, part in self.extensions:
            if part.value is None:
                raise DiscoverError(
                    f"this config was stored with {part.path} as {name}, which is never loaded "
                    f"unasked; give it again, with config.replace({name}=...)"
                )
            is_listed = isinstance(getattr(self, name), tuple)
            changes[name] = (
                [*changes.get(name, ()), part.rehashed()] if is_listed else part.rehashed()
            )
        return self.replace(**changes) if changes else self

    @classmethod
    def preset(cls, name: str, **overrides: Any) -> Self:
        """A preset by its command-line name: `auto`, `chafee`, `burgers` or `paper-<case>`."""
        return cls(**{**presets.named(name), **overrides})

    @classmethod
    def chafee_preset(cls, **overrides: Any) -> Self:
        """KD's settings for Chafee-Infante."""
        return cls.preset("chafee", **overrides)

    @classmethod
    def burgers_preset(cls, **overrides: Any) -> Self:
        """KD's settings for Burgers."""
        return cls.preset("burgers", **overrides)

    @classmethod
    def paper_preset(cls, name: str, **overrides: Any) -> Self:
        """The original's settings for one of the paper's five cases, named as its data set."""
        return cls(**{**presets.paper(name), **overrides})
