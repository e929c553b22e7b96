"""`problem=system`, and a series with inputs or a horizon."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.signal import lfilter

from neuroevo import CMAES, DE, GA, Hybrid, Network, Settings, Stop, SystemModel, identify
from neuroevo.api.systems import record_of
from neuroevo.data.problems.config import System
from neuroevo.data.problems.system import system_record, system_rows
from neuroevo.data.tables import read_table
from neuroevo.problems.identification import Identification, SystemInstance
from tests.commands.running import assert_same_run, result

SYSTEM = ("problem=system", "problem.target=y", "problem.members=2", "plots=false")


def valve(seed=0, rows=400):
    u = np.random.default_rng(seed).uniform(-2, 2, rows // 4).repeat(4)
    return u, lfilter([0, 1], [1, -1.2, 0.5], np.tanh(3 * u))


def write(name="plant.csv", **columns):
    pd.DataFrame(columns).to_csv(name, index=False)
    return name


def rmse(simulated, actual):
    return np.sqrt(np.mean((np.ravel(simulated) - actual)[50:] ** 2))


def test_networks_learn_what_is_not_linear_and_predict_runs_free(neuroevo):
    (u, y), (new_u, new_y) = valve(), valve(1)
    neuroevo("train", write(u=u, y=y), *SYSTEM, "plots=true", "stop.generations=400", "out=run")
    assert result("run")["members"] == 2
    assert Path("run/fit.png").exists()
    for name, later in (("shown", 1e3), ("blank", np.nan)):
        file = write(f"{name}.csv", u=new_u, y=np.where(np.arange(400) < 50, new_y, later))
        neuroevo("predict", "run", file, f"out={name}-out.csv")
    shown, blank = (pd.read_csv(f"{name}-out.csv") for name in ("shown", "blank"))
    assert shown.predicted.equals(blank.predicted)
    assert shown.actual[399] == 1e3
    model = SystemModel.load("run/model.safetensors")
    linear = replace(model, genomes=model.genomes[:0]).simulate(new_u, new_y)
    assert rmse(blank.predicted, new_y) < 0.5 * rmse(linear, new_y)
    stated = result("run")["metrics"]["train"]["rmse"]
    assert stated == pytest.approx(rmse(model.simulate(u, y), y))
    both = pd.DataFrame({"y": y, "u": u})
    assert np.array_equal(model.simulate(both, both), model.simulate(u, y))


@pytest.mark.parametrize("poles", [[1, -1.5, 0.7], [1, -1.8, 0.8]], ids=["resonant", "integrating"])
def test_a_linear_plant_keeps_its_least_squares_model(poles):
    u = np.random.default_rng(0).normal(size=(2, 500, 2))
    y = 7 + lfilter([0] * 9 + [1], poles, u[..., 0]) + lfilter([2], poles, u[..., 1])
    model = identify(1e3 * u[0], y[0], Settings(stop=Stop(generations=5)), members=2).model
    assert len(model.genomes) == 0
    assert model.baseline.own[0] == pytest.approx(-np.array(poles[1:]), abs=1e-6)
    assert rmse(model.simulate(1e3 * u[1], y[1]), y[1]) < 1e-5


@pytest.mark.parametrize("backend", ["fused", "bmm"])
def test_the_kernels_score_the_model_that_is_saved(backend):
    u, y = valve(rows=200)  # so short that a stretch is the whole record
    shared = Identification(record_of(u, np.c_[y.clip(max=2), u.cumsum()], System(members=2)))
    shared._free_steps = 200
    instance = SystemInstance(shared, Network())
    task = instance.task([instance], Settings(backend=backend), torch.device("cpu"))
    genome, zero = np.random.default_rng(0).normal(0, 0.3, instance.genes), torch.zeros(1).long()
    runs = instance.model(genome).runs(shared.inputs, shared.outputs[:40])
    errors = (runs - shared.outputs[40:]) ** 2
    each = [own[rows[40:]].mean() for own, rows in zip(errors, shared.held_out, strict=True)]
    loss = task.validation.score(torch.tensor(genome).float()[None, None], zero, zero.int())
    assert float(loss) == pytest.approx(np.prod(each) ** 0.5, rel=1e-3)


@pytest.mark.parametrize("algorithm", [GA(population=20), DE(), Hybrid(population=4, steps=1)])
def test_any_algorithm_evolves_the_members(algorithm):
    settings = Settings(algorithm=algorithm, stop=Stop(generations=3))
    curve = identify(*valve(rows=100), settings, members=2).history.mean
    assert len(curve) == 4
    assert np.isfinite(curve).all()
    assert curve[-1] != curve[0]


def test_members_that_overflow_do_not_end_the_run():
    wild = Settings(algorithm=CMAES(population=8, step=1e3), stop=Stop(generations=4))
    found = identify(*valve(), wild, members=2)
    assert (found.stop_reason, len(found.model.genomes)) == ("generations", 0)


def test_python_has_the_defaults_of_the_command(neuroevo):
    u, y = valve()
    neuroevo("train", write(u=u, y=y), *SYSTEM, "stop.generations=3", "out=run")
    ours = identify(u, y, Settings(stop=Stop(generations=3)), members=2)
    assert ours.loss == pytest.approx(result("run")["loss"])
    assert ours.evaluations == result("run")["evaluations"]
    other = identify(u, y, Settings(algorithm=CMAES(), stop=Stop(generations=3)), members=2)
    assert other.evaluations > ours.evaluations


def test_a_run_is_the_same_alone_packed_and_resumed(neuroevo):
    u, y = valve()
    train = ("train", write(u=u, y=y), *SYSTEM, "problem.validation=0.2", "problem.test=0.2")
    neuroevo(*train, "seed=1", "stop.generations=12", "out=alone")
    for generations in (5, 12):
        neuroevo(*train, "seed=1", f"stop.generations={generations}", "out=resumed")
    neuroevo(*train, "-m", "seed=1", "stop.generations=4,12", "out=sweep")
    assert_same_run("alone", "sweep/stop.generations=12")
    assert result("alone") | {"seconds": 0} == result("resumed") | {"seconds": 0}
    assert list(result("alone")["metrics"]) == ["train", "validation", "test"]


def test_with_no_inputs_it_finds_an_autoregression(neuroevo):
    y = lfilter([1], [1, -0.5, 0, 0.35], np.random.default_rng(0).normal(size=3000))
    neuroevo("train", write(y=y), *SYSTEM, "stop.generations=3", "out=run")
    assert result("run")["arx_coefficients"]["y"] == pytest.approx([0.5, 0, -0.35], abs=0.05)
    assert len(neuroevo("predict", "run", write(y=y[:50]), "horizon=4").out.splitlines()) == 55


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows.drop(index=100), "by one time step"),
        (lambda rows: rows.assign(time=rows.time + 0.04 * (rows.index > 9)), "by one time step"),
        (lambda rows: rows.assign(time=rows.time + 0.05 * (rows.index > 9)), "by one time step"),
        (lambda rows: rows.assign(time=np.repeat([3, 4], 200).cumsum()), "by one time step"),
        (lambda rows: rows.assign(time=(rows.time / 3).round(2)).drop(index=100), "ine 102"),
        (lambda rows: rows.assign(u=rows.u.mask(rows.index == 7)), "Line 9 has no u"),
        (lambda rows: rows[:30], "needs 40 rows"),
        (lambda rows: rows.assign(y=1.5), "y never changes"),
    ],
)
def test_a_record_that_cannot_be_run_is_refused(neuroevo, spoil, message):
    u, y = valve()
    file = write(**spoil(pd.DataFrame({"time": np.arange(400) / 10, "u": u, "y": y})))
    assert message in neuroevo("train", file, *SYSTEM, "problem.time=time", status=2).err


@pytest.mark.parametrize("rate", [27, 30, 40, 44.1])
@pytest.mark.parametrize("dated", [False, True])
def test_times_that_are_rounded_keep_their_rate(rate, dated):
    (u, y), time = valve(), (np.arange(400) / rate).round(2)
    if dated:
        time = np.datetime64("2024-05-06T07:08") + (1000 * time).round().astype("m8[ms]")
    record = system_record(System(target="y"), read_table(write(t=time, u=u, y=y)))
    assert record.schema.features == ("u",)
    assert record.schema.calendar.step == pytest.approx((1e6 if dated else 1) / rate, 1e-3)
    newer = read_table(write("newer.csv", t=time[7:99], u=u[7:99], y=y[7:99]))
    assert len(system_rows(record.schema, newer, 50, 0)[0]) == 92


def test_a_series_with_inputs_is_predicted_from_its_own_predictions(neuroevo):
    price = np.random.default_rng(0).normal(size=80)
    y, days = lfilter([-2, 1], [1, -0.6, 0.2], price), pd.bdate_range("2024-01-01", periods=80)
    series = ("problem=series", "problem.inputs=[price]", "problem.lags=2", "plots=false")
    linear = ("network.hidden=[]", "stop.generations=1", "out=run")
    neuroevo("train", write(day=days[:73], price=price[:73], y=y[:73]), *series, *linear)
    assert "with price but no y" in neuroevo("predict", "run", "plant.csv").err
    file = write("new.csv", day=days, price=price, y=np.where(np.arange(80) < 73, y, np.nan))
    neuroevo("predict", "run", file, "horizon=7", "out=ahead.csv")
    ahead = pd.read_csv("ahead.csv", parse_dates=["period"])[-7:]
    assert list(ahead.period) == list(days[73:])
    assert ahead.predicted.to_numpy() == pytest.approx(y[73:], abs=1e-3)
    assert "next 8 periods cannot" in neuroevo("predict", "run", file, "horizon=8", status=2).err


def test_a_horizon_goes_on_past_the_end_of_the_file(neuroevo):
    y, months = np.sin(np.arange(44) / 2), pd.date_range("2020-01-31", periods=44, freq="ME")
    linear = ("problem.lags=2", "network.hidden=[]", "stop.generations=1", "plots=false")
    neuroevo("train", write(month=months[:40], y=y[:40]), *linear, "out=run")
    neuroevo("predict", "run", "plant.csv", "horizon=4", "out=ahead.csv")
    ahead = pd.read_csv("ahead.csv", parse_dates=["period"])[-4:]
    assert list(ahead.period) == list(months[40:])
    assert ahead.predicted.to_numpy() == pytest.approx(y[40:], abs=1e-3)


def test_a_steady_state_under_a_noisy_input_is_no_saturation():
    rng = np.random.default_rng(0)
    u = np.tile(np.repeat([0.0, 1.0], 60), 5) + rng.normal(0, 0.005, 600)
    y = lfilter([0, 3], [1, -0.7], u).round(0)
    model = identify(u, y, Settings(stop=Stop(generations=1)), members=2).model
    assert model.state_space.limits.max() > 1e6
    assert model.simulate(1.5 * u, 1.5 * y[:50]).max() == pytest.approx(15, abs=1)


def test_a_time_with_a_unit_is_no_input_and_new_files_keep_the_rate_and_the_units(neuroevo):
    u, y = valve()
    u, time = (u + 2) / 4, np.arange(400) / 100
    neuroevo(
        "train",
        write(**{"Time (s)": time, "u": u, "y": y}),
        *SYSTEM,
        "stop.generations=1",
        "out=run",
    )
    assert SystemModel.load("run/model.safetensors").schema["features"] == ["u"]
    neuroevo("predict", "run", "plant.csv", "out=a.csv")
    shares = [f"{100 * each}%" for each in u]
    neuroevo("predict", "run", write("shares.csv", t=time, u=shares, y=y), "out=b.csv")
    assert pd.read_csv("b.csv").predicted.to_numpy() == pytest.approx(
        pd.read_csv("a.csv").predicted
    )
    slower = write("slower.csv", t=1.15 * time, u=u, y=y)
    assert "resample" in neuroevo("predict", "run", slower, status=2).err


def test_a_record_with_nightly_gaps_is_refused(neuroevo):
    hours = pd.date_range("2024-01-01", periods=24 * 40, freq="h")
    u, y = valve()
    file = write(time=hours[(hours.hour >= 8) & (hours.hour < 18)], u=u, y=y)
    assert "one unbroken part" in neuroevo("train", file, *SYSTEM, status=2).err


def test_a_column_that_numbers_the_rows_is_no_input(neuroevo):
    u, y = valve()
    file = write(Record=np.arange(400) + 7, when=pd.date_range("2025", periods=400), u=u, y=y)
    printed = neuroevo("train", file, *SYSTEM, "stop.generations=1", "out=run").out
    assert "Record is left out" in printed
    assert SystemModel.load("run/model.safetensors").schema["features"] == ["u"]


def test_a_model_of_data_frames_finds_its_inputs_by_name():
    u, y = valve()
    frame = pd.DataFrame({"Valve": u, "Fan": u[::-1]})
    model = identify(frame, y, Settings(stop=Stop(generations=1)), members=2).model
    moved = frame[["Fan", "Valve"]].rename(columns=str.lower)
    assert np.array_equal(model.simulate(moved, y), model.simulate(frame.to_numpy(), y))


def test_a_loggers_code_for_a_missing_value_is_named(neuroevo):
    u, y = valve()
    switch = np.where(u > 0, 999, 0)
    neuroevo("train", write(u=switch, y=y * 3000), *SYSTEM, "stop.generations=1", "out=run")
    y[98] = -9999
    said = neuroevo("train", write(u=switch, y=y), *SYSTEM, status=2).err
    assert "line 100, column y, looks like a logger's code" in said
