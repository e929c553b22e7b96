"""Restarts and whole-numbered genes from the command line."""

from tests.commands.running import assert_same_run, checkpoint, curve, result

JOB = ("train", "algorithm=cmaes", "algorithm.population=6", "algorithm.restarts=2", "plots=false")
JOB += ("algorithm.integers=[0]", "problem.lags=1", "network.hidden=[]")


def test_restarts_are_swept_resumed_and_logged(neuroevo):
    assert "started again 2 times" in neuroevo(*JOB, "seed=1", "out=alone").out
    assert (result("alone")["stop_reason"], result("alone")["restarts"]) == ("converged", 2)
    (first, _), (second, _) = checkpoint("alone").restarts
    for generations in (first + 3, 1000):
        neuroevo(*JOB, f"stop.generations={generations}", "-m", "seed=0,1,2", "out=sweep")
    assert_same_run("alone", "sweep/seed=1")
    assert curve("alone")[-1][0] > second


def test_a_run_that_has_restarted_refuses_a_budget_that_it_has_passed(neuroevo):
    neuroevo(*JOB, "out=run")
    generation, evaluations = checkpoint("run").restarts[1]
    refusal = neuroevo(*JOB, f"stop.evaluations={evaluations}", "out=run", status=2).err
    assert f"end it at {generation}." in refusal
