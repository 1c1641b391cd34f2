"""An option without effect gets a remark, and remarks reach the report, `to_dict` and JSON."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import momentbounds as mb

P, Q = np.random.default_rng(0).beta(2, 3, (2, 60, 2))
POINTS = mb.Discrete([0, 0.5, 1])


def ignored(result):
    return {name for each in result.remarks for name in re.findall(r"`(\w+)=` has no effect", each)}


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(P, columns=["a", "b"])
    frame.to_csv("p.csv", index=False)
    frame.to_parquet("p.parquet")
    frame.to_excel("p.xlsx", index=False, sheet_name="data")
    np.savetxt("bare.csv", Q, delimiter=",")
    np.save("q.npy", Q)
    mb.sketch(frame, support=(0, 1)).save("p.json")


OPTIONS = {"m": 3, "support": (-0.2, 1.3), "density": "histogram", "bins": 4, "kernel": "linear"}
OPTIONS |= {"bandwidth": 0.1, "degree": 3, "cross_moments": True, "f": lambda t: (t - 1) ** 2}


@pytest.mark.parametrize(
    ("metric", "setting"),
    [
        *((metric, {}) for metric in ("kolmogorov", "wasserstein", "tv", "kl", "moment", "cmd")),
        *((metric, {}) for metric in ("mmd", "coral", "polynomial", "central-polynomial")),
        ("hellinger", {"density": "histogram"}),
        ("tv", {"density": "atoms"}),
        ("mmd", {"kernel": "polynomial"}),
        ("f-divergence", {"f": lambda t: abs(t - 1)}),
    ],
)
def test_a_distance_remarks_on_exactly_the_options_that_leave_its_value_alone(metric, setting):
    plain = mb.distance(P, Q, metric, **setting)
    assert ignored(plain) == set()
    for name in OPTIONS.keys() - setting.keys():
        changed = mb.distance(P, Q, metric, **setting, **{name: OPTIONS[name]})
        assert ignored(changed) == ({name} if changed.value == plain.value else set()), name


@pytest.mark.parametrize(
    ("call", "names"),
    [
        (lambda: mb.distance(P, Q, "kolmogorov", kernel="gaussian", m=5.0), ""),
        (lambda: mb.distance(P, Q, "levy", support=np.array([0, 1])), "support"),
        (lambda: mb.distance("norm(0, 1)", "norm(1, 1)", "tv", density="atoms"), "density"),
        (lambda: mb.distance(P[:, 0], POINTS, "tv", m=3), "m"),
        (lambda: mb.distance(P[:, 0], "beta(2, 3)", "tv", m=3), ""),
        (lambda: mb.distance("p.json", "p.json", "cmd", m=3, bins=3), "bins"),
        (lambda: mb.distance("p.json", "p.json", "cmd", drop_missing=True), "drop_missing"),
        (lambda: mb.distances(P, Q, ["levy", "mmd"], kernel="linear", m=3), "m"),
        (lambda: mb.distances("p.csv", "q.npy", ["levy"], delimiter=",", sheet="a"), "sheet"),
        (lambda: mb.sketch(P, seed=1), ""),
        (lambda: mb.sketch(P, seed=1, support=(0, 1)), "seed"),
        (lambda: mb.sketch("p.csv", seed=1, like="p.json"), "seed"),
        (lambda: mb.sketch("p.json", seed=1, drop_missing=True), "seed drop_missing"),
        (lambda: mb.check(P, Q, m=2, k=1e6, seed=1, delta=0.1, header=True), "k seed header"),
        (lambda: mb.check("beta(2, 3)", "beta(2, 3.1)", m=2, k=1e6, seed=1), ""),
        (lambda: mb.fit(P, m=2, decimal=",", skip_rows=1, drop_missing=True), "decimal skip_rows"),
        (lambda: mb.fit({"a": ["0,1", "0,4", "0,5"]}, m=1, decimal=","), ""),
        (lambda: mb.fit("q.npy", m=2, thousands=","), "thousands"),
        (lambda: mb.fit("p.parquet", m=2, encoding="cp1252", header=False), "encoding header"),
        (lambda: mb.fit("p.xlsx", m=2, sheet="data", header=True, delimiter=";"), "delimiter"),
        (lambda: mb.rademacher_linear(P[:5], draws=10, seed=1), "draws seed"),
        (lambda: mb.rademacher_finite(P[:5], seed=1), "seed"),
        (lambda: mb.rademacher_finite(P, draws=10, seed=1, sheet="a"), "sheet"),
        (lambda: mb.gaussian_kl(P, Q, common_subspace=True), "common_subspace"),
        (lambda: mb.gaussian_kl(means=(0, 0), covariances=(0, 0), common_subspace=True), ""),
        (lambda: mb.chain("tv", "kl", value=0.1, m=3, countable=True), "m countable"),
        (lambda: mb.chain("cmd", "levy", value=0.01, m=3), ""),
        (lambda: mb.chain("wasserstein", "tv", value=0.1, support=(0, 2), d=3), ""),
        (lambda: mb.chain("wasserstein", "tv", value=0.1, support=(0, 2), diameter=1), "support"),
    ],
)
@pytest.mark.usefixtures("files")
@pytest.mark.filterwarnings("error::UserWarning")
def test_options_without_effect_are_named_in_the_report_and_the_data(call, names):
    result = call()
    assert ignored(result) == set(names.split())
    assert result.to_dict()["remarks"] == list(result.remarks)
    assert all(f"`{name}=` has no effect" in str(result) for name in names.split())


@pytest.mark.parametrize(
    "ends", [("tv", "kl"), ("wasserstein", "prokhorov"), ("kolmogorov", "levy"), ("cmd", "levy")]
)
def test_a_chain_is_the_same_without_all_the_options_that_it_names(ends):
    options = {"line": True, "d": 1, "support": (0, 1), "density_bound": 2, "m": 3, "epsilon": 0}
    full = mb.chain(*ends, value=0.01, **options)
    needed = {name: value for name, value in options.items() if name not in ignored(full)}
    short = mb.chain(*ends, value=0.01, **needed)
    assert len(needed) < len(options)
    assert (short.value, short.steps, ignored(short)) == (full.value, full.steps, set())


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: mb.distance(P, Q, "tv"), "It bounds nothing"),
        (lambda: mb.distances(P, Q, ["levy"]), "misses any change"),
        (lambda: mb.check(P, Q, m=2), "Gaps are estimates"),
        (lambda: mb.fit(mb.sketch(P), m=2), "in mapped units"),
        (lambda: mb.sketch(P, support=(0, 0.5)), "count as its ends"),
        (lambda: mb.classifier_divergence(P, Q), "Not safe to put in an upper bound"),
        (lambda: mb.rademacher_linear(P), "may be too small"),
        (lambda: mb.gaussian_kl(P, Q), "may be too small"),
        (lambda: mb.evaluate(m=5, k=1e10), "It is not a risk"),
        (lambda: mb.evaluate(m=5, k=10).s4, "is vacuous"),
        (lambda: mb.plan(m=5, slack=0.05), "not peer-reviewed"),
        (lambda: mb.recompute_errata("W1"), "authors have not confirmed"),
        (lambda: mb.statement("theorem-3.1"), "Assumes"),
    ],
)
def test_printed_caveats_reach_the_data(call, words):
    result = call()
    assert words in " ".join(str(result).split())
    assert words in " ".join(result.to_dict()["remarks"])


@pytest.mark.parametrize(
    "command",
    [
        "distances p.parquet q.npy --metrics levy",
        "distances p.json p.json",
        "check q.npy q.npy --m 2",
        "sketch q.npy --support 0:1",
        "sketch p.json",
        "fit p.json --m 2",
        "fit --moments 0.5,0.3 --digits 20",
        "chain tv kl",
        "show",
    ],
)
@pytest.mark.usefixtures("files")
def test_a_command_does_not_remark_on_its_own_defaults(cli, command):
    assert "no effect" not in " ".join(json.loads(cli(*command.split(), "--json").out)["remarks"])


@pytest.mark.usefixtures("files")
def test_a_command_names_the_flag(cli):
    command = ["distances", "p.csv", "p.csv", "--metrics", "levy", "--kernel", "linear"]
    assert "--kernel has no effect: it is for mmd." in cli(*command).out
    remarks = json.loads(cli(*command, "--json").out)["remarks"]
    assert "`kernel=` has no effect: it is for mmd." in remarks


@pytest.mark.usefixtures("files")
def test_a_match_by_position_reaches_json_but_not_the_sketch_file(cli, tmp_path):
    run = cli("sketch", "bare.csv", "--like", "p.json", "--seed", 1, "-o", "a.json", "--json")
    assert any(each.startswith("Matched by position") for each in json.loads(run.out)["remarks"])
    assert run.err == ""
    assert cli("sketch", "bare.csv", "--like", "p.json").out.count("Matched by position") == 1
    mb.sketch(pd.DataFrame(Q, columns=["a", "b"]), like="p.json").save("b.json")
    assert (tmp_path / "a.json").read_text() == (tmp_path / "b.json").read_text()


@pytest.mark.usefixtures("files")
def test_the_warning_of_a_sketch_points_to_the_caller():
    with pytest.warns(UserWarning, match="by position") as caught:
        mb.sketch(Q, like="p.json")
    assert caught[0].filename == __file__
