"""A recipe, checked in full before any training starts, as one entry for each model on each task."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import Field, TypeAdapter, model_validator

from tercet.errors import TercetError
from tercet_trainer.datasets.catalog import DATASETS
from tercet_trainer.models.specs import Ensemble, Novelty, Range, Single, Spec
from tercet_trainer.recipe import merged, unknown
from tercet_trainer.settings import Count, Name, Settings, Share, parse

Raw = dict[str, Any]

_NETWORKS = ("dense", "cnn", "rnn", "lstm", "cnn-lstm")


class Split(Settings):
    test: Share = 0.15
    validation: Annotated[float, Field(gt=0, lt=1)] = 0.15

    @model_validator(mode="after")
    def _leaves_training_data(self) -> Self:
        if self.test + self.validation >= 1:
            raise ValueError("test and validation leave nothing to train on")
        return self


class Task(Settings):
    classes: Literal["binary", "families", "labels"] = "binary"
    only: list[str] | None = None  # the attack families to keep beside normal data
    test: Literal["split", "published"] = "split"


class About(Settings):
    """The settings of a model that do not change its training."""

    note: str | None = None
    published: dict[Literal["accuracy", "precision", "recall", "f1", "auc"], float] | None = None


class Recipe(Settings):
    title: str = ""
    note: str = ""
    dataset: str
    distinct: bool = False
    limit: Count | None = None
    split: Split = Split()
    tasks: dict[Name, Task] = Field(default={"binary": Task()}, min_length=1)
    prepare: list[Raw] | None = None
    balance: str | None = None
    networks: Raw = Field(default_factory=dict)  # what the recipe's networks have in common
    models: dict[Name, Raw]


@dataclass(frozen=True)
class Entry:
    name: str  # of the result
    model: str
    task_name: str
    task: Task
    spec: Spec
    about: About


_SPEC: TypeAdapter[Spec] = TypeAdapter(Spec)


def plan(name: str, settings: Mapping[str, Any]) -> tuple[Recipe, list[Entry]]:
    recipe = parse(TypeAdapter(Recipe), settings, name)
    if recipe.dataset not in DATASETS:
        raise TercetError(f"{name}: {unknown('dataset', recipe.dataset, DATASETS)}")
    entries = []
    for task_name, task in recipe.tasks.items():
        if task.test == "split" and not recipe.split.test:
            raise TercetError(f"{name}: the task {task_name} tests on the split, but split.test is 0")
        for model in recipe.models:
            where = f"{name}: models.{model}"
            raw = _for_task(recipe, model, task_name, where)
            about = parse(TypeAdapter(About), {key: raw.pop(key) for key in About.model_fields if key in raw}, where)
            own = parse(TypeAdapter(Task), task.model_dump() | {"classes": raw.pop("classes", task.classes)}, where)
            spec = parse(_SPEC, _completed(recipe, raw, task_name, where), where)
            _check(spec, own, recipe.dataset, where)
            entries.append(
                Entry(f"{model}-{task_name}" if len(recipe.tasks) > 1 else model, model, task_name, own, spec, about)
            )
    if len({entry.name for entry in entries}) < len(entries):
        raise TercetError(f"{name}: two pairs of model and task would share a folder")
    return recipe, entries


def _for_task(recipe: Recipe, model: str, task: str, where: str) -> Raw:
    """A model's settings, with those that it gives for this task on top."""
    if model not in recipe.models:
        raise TercetError(f"{where}: {unknown('model', model, recipe.models)}")
    raw = dict(recipe.models[model])
    changes = parse(TypeAdapter(dict[Name, Raw]), raw.pop("tasks", {}), f"{where}.tasks")
    if changes and not changes.keys() & recipe.tasks.keys():
        raise TercetError(f"{where}: {unknown('task', next(iter(changes)), recipe.tasks)}")
    return merged(raw, changes.get(task, {}))


def _completed(recipe: Recipe, raw: Any, task: str, where: str, nested: bool = False) -> Any:
    """Fill in what the recipe says for all models, and put the settings of a member in place of its name."""
    if isinstance(raw, str):
        named = _for_task(recipe, raw, task, where)
        raw = {key: value for key, value in named.items() if key not in (*About.model_fields, "classes")}
    if not isinstance(raw, dict):
        return raw
    kind = raw.get("kind")
    if nested and kind in ("ensemble", "novelty"):
        raise TercetError(f"{where}: a model of the kind {kind} cannot be part of another")
    if kind == "ensemble":
        members = raw.get("members")
        if isinstance(members, list):
            members = {str(member): str(member) for member in members}
        if isinstance(members, dict):
            members = {name: _completed(recipe, member, task, where, True) for name, member in members.items()}
        return raw | {"members": members}
    shared: Raw = {"prepare": recipe.prepare} if recipe.prepare else {}
    if kind == "novelty":
        return shared | raw | {"classifier": _completed(recipe, raw.get("classifier"), task, where, True)}
    if recipe.balance:
        shared["balance"] = recipe.balance
    return shared | (recipe.networks if kind in _NETWORKS else {}) | raw


def _check(spec: Spec, task: Task, dataset: str, where: str) -> None:
    if isinstance(spec, Ensemble):
        for member in spec.members.values():
            _check(member, task, dataset, where)
        return
    first = "ngrams" if DATASETS[dataset].layout is None else "encode"
    steps = [step.step for step in spec.prepare]
    if steps[0] != first or {"ngrams", "encode"} & set(steps[1:]):
        raise TercetError(f"{where}: for {dataset}, `prepare` starts with {first}, and goes on with select and scale")
    if isinstance(spec, Novelty):
        if task.classes != "binary":
            raise TercetError(f"{where}: the kind novelty needs `classes: binary`")
        _check(spec.classifier, task, dataset, where)
    elif spec.tune:
        for setting, values in spec.tune.space.items():
            if setting in (*Single.model_fields, "kind"):
                raise TercetError(f"{where}.tune: {setting} cannot be tuned")
            for value in (values.low, values.high) if isinstance(values, Range) else values:
                parse(_SPEC, spec.model_dump() | {setting: value}, f"{where}.tune")
