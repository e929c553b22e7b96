from pathlib import Path

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf

from neuroevo.cli.overrides import split_arguments
from tests.commands.running import QUICK, result, rows

NAMES = [
    *("it's", "'90s", '5" pipe', '"Size" (in)', 'Bob\'s "best"', "l'été", "a\\b\\", "a=b", "#1"),
    *("{x}", "${", "range(km)", "log(x)", "Sales (net, EUR)", "price [€]", "[kg] sold", "1.10"),
]


def read(argument):
    (override,) = OverridesParser.create().parse_overrides(split_arguments([argument])[1])
    if override.is_sweep_override():
        key = override.get_key_element()
        return [read(f"{key}={each}") for each in override.sweep_string_iterator()]
    value = override.value()
    return OmegaConf.to_container(OmegaConf.create({"seed": 3, "it": value}), resolve=True)["it"]


@pytest.mark.parametrize("name", NAMES)
def test_a_name_is_read_as_typed(name):
    assert read(f"problem.target={name}") == read(f"++columns.value={name}") == name
    assert read(f"problem.inputs=[{name}, 'a, b',{name}]") == [name, "a, b", name]
    assert read(f"problem.target=x,{name}") == ["x", name]


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        ("problem.target='Sales, net'", "Sales, net"),
        ("problem.target='it\\'s'", "it's"),
        ("problem.target=null", None),
        ("problem.target=x${seed}", "x3"),
        ("problem.target=[a,1],[b]", [["a", "1"], ["b"]]),
        ("problem.target=tag(t,choice(a,b))", ["a", "b"]),
        ("problem.inputs=[]", []),
        ("problem.inputs=['a]',b]", ["a]", "b"]),
        ("sheet=Bob's (new)", "Bob's (new)"),
        ("sheet=2", 2),
    ],
)
def test_hydras_grammar_keeps_its_meaning(argument, value):
    assert read(argument) == value


def test_a_column_with_an_apostrophe_is_trained_on_and_swept(neuroevo, sales):
    sales.write_text(sales.read_text().replace("pills", "it's"))
    neuroevo("train", sales, "problem.target=it's", *QUICK, "out=run")
    assert result("run")["targets"] == ["it's"]
    neuroevo("train", "-m", sales, "problem.target=it's,syrup", *QUICK, "out=sweep")
    assert result(f"sweep/{rows('sweep/results.csv')[0]['job']}")["targets"] == ["it's"]


@pytest.mark.parametrize(
    ("argument", "message"),
    [("scheme=null", "takes a name"), ("algoritm.population=3", "Did you mean algorithm.pop")],
)
def test_hydras_refusals_are_explained(neuroevo, argument, message):
    assert message in neuroevo("train", argument, status=2).err


def test_a_config_on_the_search_path_is_read_anew_by_each_command(neuroevo):
    Path("mine/experiment").mkdir(parents=True)
    chosen = (f"hydra.searchpath=[file://{Path('mine').absolute()}]", "experiment=own")
    for seed in (4, 5):
        Path("mine/experiment/own.yaml").write_text(f"# @package _global_\nseed: {seed}")
        neuroevo("train", "-m", *chosen, *QUICK, "network.hidden=2,3", f"out={seed}")
        configs = Path(str(seed)).glob("*/config.yaml")
        assert [OmegaConf.load(each).seed for each in configs] == [seed, seed]


def test_a_default_may_refer_to_another_groups_choice(neuroevo):
    Path("mine/steps").mkdir(parents=True)
    Path("mine/steps/de.yaml").write_text("# @package _global_\nseed: 7")
    Path("mine/my.yaml").write_text("defaults:\n- train\n- steps: ${algorithm}\n- _self_")
    neuroevo("train", "-cd", "mine", "-cn", "my", "algorithm=de", *QUICK, "out=run")
    assert OmegaConf.load("run/config.yaml").seed == 7
