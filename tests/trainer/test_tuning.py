import optuna
import pytest

from tercet.errors import TercetError
from tercet_trainer.models.specs import Tune
from tercet_trainer.tuning import search
from tests.trainer.support import FLOWS, run, write_kdd


def test_the_search_finds_a_peak_and_scores_no_point_twice():
    tried = []

    def score(point):
        tried.append(str(point))
        return len(point["units"]) - abs(point["depth"] - 4)

    tune = Tune(space={"depth": {"low": 1, "high": 6}, "units": [[8], [8, 8]]})
    assert search(tune, score, "study", None, 0) == {"depth": 4, "units": [8, 8]}
    assert len(tried) == len(set(tried))


def test_runs_that_share_a_storage_share_the_trials(tmp_path):
    data, storage = write_kdd(tmp_path / "data"), f"sqlite:///{tmp_path}/optuna.db"
    for trials in (2, 3):
        tune = {"trials": trials, "space": {"learning_rate": {"low": 0.001, "high": 0.1, "log": True}}}
        models = {"net": {"kind": "dense", "units": [8], "epochs": 2, "tune": tune}}
        results = run(tmp_path, data, storage=storage, **FLOWS, models=models)
    (name,) = optuna.get_all_study_names(storage)
    study = optuna.load_study(study_name=name, storage=storage)
    assert len({trial.params["learning_rate"] for trial in study.trials}) == len(study.trials) == 3
    assert results["net"]["tuning"]["best"] == study.best_params


@pytest.mark.parametrize("storage", ["nonsense", "sqlite:////no/such/folder/optuna.db"])
def test_a_storage_that_cannot_be_opened_is_named(storage):
    with pytest.raises(TercetError, match="cannot open the Optuna storage"):
        search(Tune(space={"depth": [1]}), lambda point: 0, "study", storage, 0)
