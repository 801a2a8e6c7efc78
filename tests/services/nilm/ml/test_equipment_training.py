from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch

from meterlens_nilm.ml.equipment.logistic import fit_classifier, with_base_rate
from meterlens_nilm.ml.equipment.model import Classifier, EquipmentModel, shipped_equipment_model
from meterlens_nilm.ml.equipment.profile import Profile
from meterlens_nilm.ml.training.equipment import loads, ship
from meterlens_nilm.ml.training.equipment.composer import Composer, Shares
from meterlens_nilm.ml.training.equipment.public_data import read_corpus
from meterlens_shared.errors import InvalidInput


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Read a small folder in the public data's layout, in which everything that is scored is ten times as large."""
    data = tmp_path_factory.mktemp("data")
    times = pl.datetime_range(pl.datetime(2013, 1, 1), pl.datetime(2014, 1, 2), "1h", time_zone="UTC", eager=True)
    noon = np.clip(np.cos((np.arange(len(times)) - 12) * np.pi / 12), 0, None)
    kwh = np.random.default_rng(0).uniform(0.1, 0.5, len(times))
    scales = {"free": 1, "scored": 10}
    meters = pl.DataFrame({"meter_id": list(scales), "scored": [False, True], "timezone": "UTC"})
    readings = pl.concat(
        pl.DataFrame({"meter_id": id_, "timestamp": times, "kwh": kwh * scale, "solar_kwh": noon})
        for id_, scale in scales.items()
    )
    for name in ("london", "submetered"):
        (folder := data / "homes" / name).mkdir(parents=True)
        meters.with_columns(latitude=50.0, longitude=0.0).write_parquet(folder / "meters.parquet")
        readings.write_parquet(folder / "readings.parquet")
    plug_in = times.dt.replace_time_zone(None)[18:700:48]
    sessions = pl.DataFrame({"plug_in": plug_in, "plug_out": plug_in.dt.offset_by("12h")})
    pl.concat(
        sessions.with_columns(driver=pl.lit(id_), kwh=8.0 * scale, scored=scale > 1) for id_, scale in scales.items()
    ).write_parquet(data / "homes" / "ev_sessions.parquet")
    (data / "ebike").mkdir()
    power_w = np.r_[np.linspace(160, 175, 20), np.linspace(160, 180, 20), np.linspace(170, 30, 10)]
    pl.DataFrame({"session": "dualfullcharge", "power_w": power_w}).write_csv(
        data / "ebike" / "ebike_charge_curves.csv"
    )
    return read_corpus(data)


def test_nothing_that_is_scored_is_read_for_training(corpus):
    assert list(corpus.homes) == ["free"]
    assert [driver.kwh.max() for driver in corpus.drivers] == [8]
    assert len(corpus.roofs) == 1


def test_blocks_of_power_are_shared_between_half_hours_by_time():
    kw = loads.blocks(1, np.array([0.25, 23.5]), 1, 4)[0]
    assert kw[[0, 1, 2, 3, 47]].tolist() == [2, 4, 2, 0, 4]


def test_a_composed_home_reads_as_its_use_less_its_panels(corpus):
    composer = Composer(corpus, np.random.default_rng(0), Shares(1, 1, 1, unusual=1, misleading=1))
    homes = [home for home in (composer.compose(28) for _ in range(12)) if home.load.has_export[0]]
    assert homes
    for home in homes:
        data = home.as_read()
        net_kwh = (home.use_kw - home.kw["solar"])[np.isfinite(home.load.kw)].sum() / 2
        assert data.imported.kwh.sum() - data.exported.kwh.sum() == pytest.approx(net_kwh, abs=0.2)


def test_trained_networks_fit_the_service_and_the_shipped_classifiers(corpus):
    torch.set_num_threads(1)
    model = EquipmentModel.from_networks({name: train(corpus, 3, 0) for name, (train, _) in ship.NETWORKS.items()})
    for name, (features, _) in ship.compose_examples(corpus, model, 40, 0).items():
        assert np.isfinite(features).all()
        assert features.shape[1] + 1 == len(shipped_equipment_model().classifiers[name].weights)
    profile = Profile(Composer(corpus, np.random.default_rng(0), Shares(solar=1)).compose(70).as_read(), model, {})
    assert profile.used_solar_kw(1).any()


def test_a_fit_recovers_known_odds_and_a_base_rate_moves_them():
    rng = np.random.default_rng(0)
    features = rng.normal(0, 1, (5000, 1))
    fitted = fit_classifier(features, rng.random(5000) < Classifier((2, 0), 0.5).probability(features), 1)
    assert fitted.weights == pytest.approx((2, 0), abs=0.12)
    assert with_base_rate(fitted, 0.1).probability(np.zeros(1)) == pytest.approx(0.1, abs=0.02)


def test_saved_classifiers_of_other_networks_are_set_aside_and_damaged_ones_refused():
    shipped = shipped_equipment_model()
    assert shipped.with_classifiers(replace(shipped, networks_sha256="other").classifier_files()) is shipped
    short = replace(shipped, classifiers={**shipped.classifiers, "ev": Classifier((1, 0), 0.5)}).classifier_files()
    with pytest.raises(InvalidInput, match="classifier for ev"):
        shipped.with_classifiers(short)
