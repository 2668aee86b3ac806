"""Hyperparameter search with Optuna."""

import json
from collections.abc import Callable
from typing import Any

import optuna
from optuna.exceptions import StorageInternalError
from optuna.trial import TrialState
from sqlalchemy.exc import SQLAlchemyError

from tercet.errors import TercetError
from tercet_trainer.models.specs import Range, Tune
from tercet_trainer.progress import bar

Point = dict[str, Any]


def search(tune: Tune, score: Callable[[Point], float], study_name: str, storage: str | None, seed: int) -> Point:
    """The best point once the study has `tune.trials` trials, counting those that others add to the same storage."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        study = optuna.create_study(storage=storage, study_name=study_name, direction="maximize", load_if_exists=True)
    except (SQLAlchemyError, StorageInternalError, ImportError) as error:
        cause = str(error.__cause__ or error).splitlines()[0]
        raise TercetError(f"cannot open the Optuna storage: {cause}") from None
    with bar(f"tuning {study_name.partition('/')[0]}", tune.trials, "trial") as progress:
        while len(done := study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])) < tune.trials:
            progress.update(len(done) - progress.n)
            trial = study.ask()
            # Seeded by the trial's number: machines that share a study and a seed must not propose the same points.
            study.sampler = optuna.samplers.TPESampler(seed=(seed * 100_003 + trial.number) % 2**32)
            point = {setting: _suggest(trial, setting, values) for setting, values in tune.space.items()}
            # Training is seeded, so a point that was tried before would score the same again.
            earlier = next((each for each in done if each.params == trial.params), None)
            trial.set_user_attr("point", point)
            study.tell(trial, score(point) if earlier is None else earlier.value)
    best: Point = study.best_trial.user_attrs["point"]
    return best


def _suggest(trial: optuna.Trial, setting: str, values: Range | list[object]) -> object:
    if isinstance(values, list):  # as JSON, since a storage holds no choice that is itself a list
        return json.loads(trial.suggest_categorical(setting, [json.dumps(value) for value in values]))
    if isinstance(values.low, int) and isinstance(values.high, int) and not isinstance(values.step, float):
        return trial.suggest_int(setting, values.low, values.high, step=values.step or 1, log=values.log)
    return trial.suggest_float(setting, values.low, values.high, step=values.step, log=values.log)
