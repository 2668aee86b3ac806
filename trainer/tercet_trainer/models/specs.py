"""The settings of each kind of model."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tercet_trainer.preparation.pipeline import AnyStep
from tercet_trainer.settings import Count, Name, Positive, Settings, Share

Fraction = Annotated[float, Field(gt=0, le=1)]


class Range(Settings):
    low: int | float
    high: int | float
    step: int | float | None = None
    log: bool = False

    @model_validator(mode="after")
    def _can_be_sampled(self) -> Self:
        if self.low > self.high or (self.step is not None and self.step <= 0):
            raise ValueError("a range runs from `low` up to `high`, by a positive `step`")
        if self.log and (self.low <= 0 or self.step is not None):
            raise ValueError("a range with `log` starts above 0 and has no `step`")
        return self


class Tune(Settings):
    space: Annotated[dict[str, Range | Annotated[list[object], Field(min_length=1)]], Field(min_length=1)]
    trials: Count = 50
    rows: Count = 20_000  # of the stratified sample that a trial trains on
    epochs: Count | None = None  # of a network's trial, where fewer than its own


class Single(Settings):
    """A model that reads one matrix."""

    prepare: Annotated[list[AnyStep], Field(min_length=1)]
    balance: Literal["none", "smote", "oversample", "undersample"] = "none"
    tune: Tune | None = None


class Network(Single):
    """Convolutions, then recurrent layers, then dense layers; `kind` says which of the first two there are."""

    kind: Literal["dense", "cnn", "rnn", "lstm", "cnn-lstm"]
    filters: list[Count] = Field(default_factory=list)
    kernel: Count = 3
    pool_every: Count = 1  # convolutions in a block
    cells: list[Count] = Field(default_factory=list)
    step_width: Count = 1  # features that one step of a convolutional or recurrent layer reads
    units: list[Count] = Field(default_factory=list)
    dropout: Share = 0
    batch_norm: bool = False

    epochs: Count = 10
    batch: Count = 32
    least_steps: Count = 1  # the batch shrinks until an epoch has this many
    learning_rate: Positive = 0.001
    patience: Count | None = 3

    @model_validator(mode="after")
    def _has_its_layers(self) -> Self:
        for setting, needed in (("filters", "cnn" in self.kind), ("cells", self.kind not in ("dense", "cnn"))):
            if bool(getattr(self, setting)) != needed:
                raise ValueError(f"the kind {self.kind} {'needs' if needed else 'takes no'} `{setting}`")
        return self


class Classical(Single):
    with_validation: bool = False  # once tuned, also train on the validation part, for which it has no other use


class Forest(Classical):
    kind: Literal["forest", "extra-trees"]
    trees: Count = 100
    depth: Count | None = None
    least_leaf: Count = 1


class Boosting(Classical):
    kind: Literal["xgboost"]
    trees: Count = 100
    depth: Count = 6
    learning_rate: Positive = 0.3
    columns: Fraction = 1  # the share of the features that a tree sees


class Neighbours(Classical):
    kind: Literal["neighbours"]
    neighbours: Count = 3
    rows: Count = 100_000  # the most that it remembers


class Kernel(Classical):
    kind: Literal["kernel"]
    ridge: Positive = 0.02
    rows: Annotated[int, Field(gt=0, le=20_000)] = 8_000  # memory grows with the square of this


class Ensemble(Settings):
    kind: Literal["ensemble"]
    members: Annotated[dict[Name, "AnySingle"], Field(min_length=2, max_length=5)]
    weights: list[Positive] | None = None  # chosen on the validation part unless given

    @model_validator(mode="after")
    def _can_be_weighted(self) -> Self:
        if self.weights is None and any(getattr(each, "with_validation", False) for each in self.members.values()):
            raise ValueError("a member trains on the validation part, so the ensemble needs `weights`")
        if self.weights is not None and len(self.weights) != len(self.members):
            raise ValueError("`weights` needs one number a member")
        return self


class Novelty(Settings):
    """A classifier for known attacks, joined by the distance from normal data for unknown ones."""

    kind: Literal["novelty"]
    classifier: "AnySingle"
    prepare: Annotated[list[AnyStep], Field(min_length=1)]  # of the space in which distance is measured
    neighbours: Count = 5
    rows: Count = 100_000  # the most normal samples that it remembers
    rounds: Annotated[int, Field(ge=2)] = 5  # each holds other attack types out

    @model_validator(mode="after")
    def _leaves_validation_alone(self) -> Self:
        if getattr(self.classifier, "with_validation", False):
            raise ValueError("the classifier cannot train on the validation part, which sets the threshold")
        return self


AnySingle = Annotated[Network | Forest | Boosting | Neighbours | Kernel, Field(discriminator="kind")]
Spec = Annotated[Network | Forest | Boosting | Neighbours | Kernel | Ensemble | Novelty, Field(discriminator="kind")]
