"""Several outcomes, ranges, mixtures, plates, substrates and descriptors, alone and together."""

import json
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import fewtrials as ft

LIGANDS = {"XPhos": 0, "SPhos": 8, "RuPhos": 3}
COUPLING = {"ligand": list(LIGANDS), "temp": ft.Range(40, 120), "loading": ft.Range(0.1, 10, log=True)}
PRICES = pd.DataFrame({"ligand": list(LIGANDS), "price": [1, 5, 2], "smiles": ["CC", "CO", "N"]})
TABLET = {"api": ft.Range(5, 20), "mcc": ft.Range(20, 60), "lactose": ft.Range(20, 60)}


def coupling(run):
    gain = LIGANDS[run["ligand"]]
    loss = ((run["temp"] - 100) / 12) ** 2 + 3 * np.log10(run["loading"] / 3) ** 2
    return {"yield": 70 + gain - loss, "impurity": np.exp((run["temp"] - 80) / 20) + gain / 20}


def noisy(truth, noise, seed=0):
    rng = np.random.default_rng(seed)
    return lambda run: {name: rng.normal(truth(run)[name], sd) for name, sd in noise.items()}


def step(study, measure, n, **plate):
    sheet = study.next(n, **plate)
    results = pd.DataFrame([measure(run) for run in sheet.to_dict("records")])
    study.add(sheet.assign(**results))
    return sheet


def variants(**outcomes):
    """Exact outcomes of a few variants, as a table of results."""
    return pd.DataFrame({"v": list("ABCDE")[: len(next(iter(outcomes.values())))], **outcomes})


def exact(table, **settings):
    study = ft.Study({"v": list(table.v)}, sigma=dict.fromkeys(table.columns[1:], 0), **settings)
    study.add(table)
    return study


def test_the_leader_is_the_best_that_meets_the_limit():
    study = ft.Study(COUPLING, maximize="yield", require="impurity <= 2", within=3, seed=0)
    verdict = study.run(noisy(coupling, {"yield": 1, "impurity": 0.1}), batch=12, budget=240)
    truth = coupling(verdict.leader)
    assert verdict.settled
    assert truth["impurity"] <= 2
    assert truth["yield"] > 77.2 - 3
    assert verdict.feasible >= verdict.probability >= 0.95
    assert "that meets impurity <= 2" in verdict.sentences[0]


def test_a_result_on_the_limit_meets_it_and_a_better_one_past_it_does_not():
    verdict = exact(variants(y=[5, 9, 7], z=[1, 2.01, 2]), maximize="y", require="z <= 2").best()
    assert (verdict.settled, verdict.leader, verdict.feasible) == (True, {"v": "C"}, 1)
    assert verdict.ranking.status.tolist() == ["leader", "behind", "misses limit"]


def test_a_verdict_says_when_nothing_meets_the_limits():
    verdict = exact(variants(y=[5, 9, 7], z=[3, 5, 4]), maximize="y", require="1 <= z <= 2").best()
    assert (verdict.settled, verdict.leader, verdict.feasible) == (False, {"v": "A"}, 0)
    assert "no variant seems to meet" in verdict.sentences[0]
    assert "rule out every variant" in verdict.warnings[0]


@pytest.mark.parametrize("z", [[None, None, None], [1, None, 1]])
def test_a_limit_that_was_not_measured_is_not_taken_to_be_met(z):
    study = exact(variants(y=[5, 9, 7], z=z), maximize="y", require="z <= 2")
    assert not study.best().settled
    assert "B" in study.next(2).v.tolist()


def test_the_front_has_every_trade_off_and_nothing_else():
    table = variants(y=[5, 9, 7, 6, 4], cost=[1, 8, 3, 4, 1])
    verdict = exact(table, maximize="y", minimize="cost").best()
    assert verdict.settled
    assert verdict.leader == {"v": "B"}
    assert verdict.front.round(6).to_dict("list") == {"v": ["B", "C", "A"], "y": [9, 7, 5], "cost": [8, 3, 1]}
    assert "4 less y, for 7 less cost" in str(verdict)
    assert [row["v"] for row in json.loads(json.dumps(verdict.to_dict()))["front"]] == ["B", "C", "A"]


def test_plans_spread_along_a_front_and_the_settled_one_is_not_beaten():
    within = {"yield": 3, "impurity": 0.4}
    exactly = dict.fromkeys(within, 0)
    study = ft.Study(COUPLING, maximize="yield", minimize="impurity", within=within, sigma=exactly, seed=0)
    verdict = study.run(coupling, batch=12, budget=120)
    assert verdict.settled
    for ligand in LIGANDS:
        for temp in range(40, 121, 4):
            truth = coupling({"ligand": ligand, "temp": temp, "loading": 3})
            matched = verdict.front["yield"] + 3 >= truth["yield"]
            assert (matched & (verdict.front.impurity - 0.4 <= truth["impurity"])).any()


def test_a_target_is_hit_from_either_side():
    assert exact(variants(y=[100, 127, 114, 200]), target={"y": 120}).best().leader == {"v": "C"}
    study = ft.Study(COUPLING, target={"yield": 60}, within=2, seed=0)
    verdict = study.run(noisy(coupling, {"yield": 1}), batch=12, budget=240)
    assert verdict.settled
    assert coupling(verdict.leader)["yield"] == pytest.approx(60, abs=2)


def wrong_verdicts(settings, is_wrong, a, b, studies=40, enough=8):
    wrong = 0
    for seed in range(studies):
        if wrong == enough:
            break
        study, rng = ft.Study({"v": list("ABC")}, **settings, seed=seed), np.random.default_rng(seed)
        for _ in range(5):
            means = {"a": np.repeat(a, 12), "b": np.repeat(b, 12)}
            results = {name: rng.normal(x) for name, x in means.items()}
            study.add({"v": np.repeat(list("ABC"), 12)} | results, again=True)
            if (verdict := study.best()).settled:
                wrong += is_wrong(verdict)
                break
    return wrong


@pytest.mark.parametrize(("slip", "errors"), [(0, range(4)), (0.3, range(8, 41))])
def test_a_leader_just_past_its_limit_seldom_settles(slip, errors):
    """The second case plants a fault: a limit that is taken to be a little wider than it is."""
    settings = {"maximize": "a", "require": f"b <= {slip}", "within": 0.5}
    assert wrong_verdicts(settings, lambda v: v.leader == {"v": "A"}, [4, 2, 0], [0.01, -2, -2]) in errors


def test_a_range_needs_within_to_settle():
    study = ft.Study({"x": ft.Range(0, 1)}, maximize="y", sigma=0, seed=0)
    with pytest.raises(ValueError, match="budget"):
        study.run(lambda run: run["x"])
    verdict = study.run(lambda run: -((run["x"] - 0.3) ** 2), budget=24)
    assert not verdict.settled
    assert "close enough" in str(verdict)
    assert verdict.leader["x"] == pytest.approx(0.3, abs=0.011)
    study.change(within=0.01)
    assert study.best().settled


def test_readings_that_miss_their_plan_still_count_as_repeats():
    rng, study = np.random.default_rng(0), ft.Study({"x": ft.Range(0, 100)}, maximize="y", within=3, seed=0)
    for _ in range(12):
        sheet = study.next(8)
        sheet["x"] = (sheet.x + rng.normal(0, 0.4, 8)).round(2)
        study.add(sheet.assign(y=rng.normal(-(((sheet.x - 100) / 15) ** 2))))
        if (verdict := study.best()).settled:
            break
    assert verdict.settled
    assert 74 < verdict.leader["x"] <= 100


@pytest.mark.parametrize("factors", [(10, 5), (23, 2), (20, 10)])
def test_spaces_too_large_to_list_are_searched(factors):
    count, levels = factors
    study = ft.Study({f"f{i}": list("abcdefghij")[:levels] for i in range(count)}, maximize="y", seed=0)
    verdict = study.run(lambda run: sum(level == "b" for level in run.values()), batch=48, budget=192)
    assert verdict.estimate > (count - 0.5 if levels < 10 else 7)
    assert len(verdict.ranking) <= 192 + 100


def test_fourteen_ranges_are_planned_in_thirty_runs():
    sheet = ft.Study({f"x{i}": ft.Range(0, 1) for i in range(14)}, maximize="y", seed=0).next(30)
    assert (sheet.filter(like="x").nunique() > 10).all()


def test_a_thin_region_holds_exactly_as_printed():
    factors = {name: ft.Range(0, 1) for name in "abcd"}
    study = ft.Study(factors, maximize="y", forbid=["a + b + c + d > 0.5", "a < b"], seed=0)
    for _ in range(3):
        sheet = step(study, lambda run: {"y": run["a"] + 2 * run["b"]}, 12)
        for a, b, c, d in ([Fraction(str(x)) for x in row] for row in sheet[list("abcd")].to_numpy()):
            assert a + b + c + d <= Fraction(1, 2)
            assert a >= b
    assert study.best().estimate > 0.7


def test_an_empty_region_is_refused_with_its_cause():
    with pytest.raises(ValueError, match=r"no candidate.*forbidden by 'a \+ b < 3';"):
        ft.Study({"a": ft.Range(0, 1), "b": ft.Range(0, 1)}, maximize="y", forbid=["a > b", "a + b < 3"])


def test_a_mixture_with_a_limit_and_one_oven_a_plate():
    def truth(run):
        away = ((run["api"] - 12) / 4) ** 2 + ((run["mcc"] - 45) / 8) ** 2 + ((run["oven"] - 65) / 10) ** 2
        return {"hardness": -away, "friability": run["mcc"] / 40}

    settings = {"maximize": "hardness", "require": "friability <= 1", "within": 1.5, "seed": 0}
    study = ft.Study(TABLET | {"oven": ft.Range(40, 80)}, mixture=(list(TABLET), 100), **settings)
    measure = noisy(truth, {"hardness": 0.3, "friability": 0.02})
    while not (verdict := study.best()).settled:
        sheet = step(study, measure, 12, same="oven")
        assert sheet.oven.nunique() == 1
        assert {sum(map(Fraction, map(str, row))) for row in sheet[list(TABLET)].to_numpy()} == {100}
        assert sheet.run.max() < 300
    assert truth(verdict.leader)["friability"] <= 1
    assert truth(verdict.leader)["hardness"] > -0.4 - 1.5


def test_a_weighed_blend_can_lead():
    study = ft.Study(TABLET, mixture=(list(TABLET), 100), maximize="y")
    study.add({"api": [10.02, 15.1], "mcc": [45.1, 40], "lactose": [44.7, 45.05], "y": [1, 2]})
    assert sum(study.best().leader.values()) == pytest.approx(100, abs=1e-9)


def test_plates_are_blocks_even_if_none_is_named():
    widths = []
    for plate in ({"fix": {"temp": 60}}, {}):
        study = ft.Study({"a": list("pqrs"), "temp": [60, 80]}, maximize="y", seed=0)
        for temp in (60, 80):
            rows = pd.DataFrame({"a": list("pqrs") * 3, "temp": temp})
            if plate:
                rows = study.next(12, fix={"temp": temp})
                assert set(rows.temp) == {temp}
            study.add(
                rows.assign(y=rows.a.map(ord) + temp / 10 + np.random.default_rng(temp).normal(0, 0.1, 12))
            )
        effect = next(effect for effect in study.best().effects if effect.factor == "temp")
        widths.append(np.ptp(effect.interval))
        assert bool(plate) == any("Each plate had only one" in one for one in study.best().warnings)
    assert widths[0] > 3 * widths[1]


@pytest.mark.parametrize(
    ("plate", "message"),
    [
        ({"same": "tmp"}, "nearest is 'temp'"),
        ({"fix": {"temp": 130}}, "no setting of this study"),
        ({"fix": {"temp": 110, "ligand": "XPhos"}}, "No allowed variant"),
        ({"fix": {"temp": [60, 80]}}, "one setting"),
    ],
)
def test_an_impossible_plate_is_refused(plate, message):
    study = ft.Study(COUPLING, maximize="yield", forbid="ligand == 'XPhos' and temp > 100")
    with pytest.raises(ValueError, match=message):
        study.next(4, **plate)
    assert study.export().empty


def test_the_best_across_substrates_is_not_the_best_on_the_easiest():
    yields = {"A": [99, 20, 10, 15], "B": [70, 60, 50, 55], "C": [60, 30, 45, 20]}
    study = ft.Study({"v": list(yields), "s": [0, 1, 2, 3]}, maximize="y", across="s", sigma=0, seed=0)
    verdict = study.run(lambda run: yields[run["v"]][run["s"]], batch=4, budget=40)
    assert (verdict.settled, verdict.leader) == (True, {"v": "B"})
    assert verdict.observations <= 12
    assert "s" not in verdict.ranking
    run = verdict.by_level.query("v == 'B' and runs > 0")
    assert run.estimate.tolist() == pytest.approx([yields["B"][level] for level in run.s])
    assert study.predict({"v": "B"}).estimate[0] == pytest.approx(verdict.estimate)
    assert study.predict({"v": "B", "s": run.s.max()}).estimate[0] == pytest.approx(yields["B"][run.s.max()])


def test_across_goes_with_ranges_limits_plates_and_conditions():
    factors = COUPLING | {"substrate": list("pqr")}
    settings = {"maximize": "yield", "require": "impurity <= 2", "across": "substrate", "seed": 0}
    study = ft.Study(factors, forbid="substrate == 'p' and ligand == 'XPhos'", within=4, **settings)
    for same in ("temp", "substrate", "temp", (), ()):
        sheet = step(study, noisy(coupling, {"yield": 1, "impurity": 0.1}), 12, same=same)
        assert len(sheet) == 12
        assert not same or sheet[same].nunique() == 1
        assert sheet.query("substrate == 'p' and ligand == 'XPhos'").empty
    assert coupling(study.best().leader)["yield"] > 72


def test_descriptors_predict_a_level_that_was_never_run():
    sizes = dict(zip("abcdefgh", [3, 1, 7, 2, 8, 4, 6, 5], strict=True))
    table = pd.DataFrame({"size": sizes.values()}, index=list(sizes))
    estimates = []
    for describe in ({"l": table}, None):
        study = ft.Study({"l": list(sizes), "t": [1, 2]}, maximize="y", describe=describe)
        study.add([{"l": name, "t": t, "y": 10 * sizes[name]} for name in "adefgh" for t in (1, 2)])
        estimates.append(study.predict({"l": ["b", "c"], "t": [1, 1]}).estimate.diff()[1])
        assert "size" not in study.next(2)
    assert estimates[0] > 25
    assert estimates[1] == pytest.approx(0, abs=1e-6)


def test_a_price_is_an_objective_that_needs_no_runs_and_may_be_forbidden():
    study = ft.Study(COUPLING, minimize="price", require="yield >= 71.5", describe={"ligand": PRICES}, seed=0)
    assert "price" not in study.next(1)
    verdict = study.run(noisy(coupling, {"yield": 0.3}), batch=12, budget=240)
    assert (verdict.settled, verdict.leader["ligand"], verdict.estimate) == (True, "RuPhos", 2)
    study.change(forbid="price * loading > 4")
    sheet = study.next(24)
    assert (sheet.ligand.map(PRICES.set_index("ligand").price) * sheet.loading <= 4).all()


def test_a_new_level_is_asked_for_its_descriptors():
    study = ft.Study(COUPLING, maximize="yield", describe={"ligand": PRICES})
    with pytest.raises(ValueError, match="PPh3 needs its own"):
        study.change(add={"ligand": ["PPh3"]})
    study.change(add={"ligand": ["PPh3"]}, describe={"ligand": {"ligand": ["PPh3"], "price": [0.1]}})
    study.change(forbid="price > 0.5")
    assert set(study.next(4).ligand) == {"PPh3"}


def test_a_new_level_does_not_get_every_other_levels_columns():
    rows = [
        {"ligand": x, "mass": mass, "temp": t}
        for x, mass in zip("ABC", (1, 2, 3), strict=True)
        for t in (1, 2)
    ]
    study = ft.Study(pd.DataFrame(rows), maximize="y")
    with pytest.raises(ValueError, match="its own mass"):
        study.change(add={"ligand": ["SPhos"]})
    assert "2 candidates" in repr(study.change(add={"ligand": ["SPhos"], "mass": [9]}))


@pytest.mark.parametrize("factors", [COUPLING, {"ligand": list(LIGANDS), "temp": [60, 80], "loading": [1]}])
def test_a_new_factor_keeps_the_results_and_the_runs_that_are_out(factors, tmp_path):
    study = ft.Study(factors, maximize="yield", path=tmp_path / "s", seed=0)
    step(study, noisy(coupling, {"yield": 1}), 8)
    out, before = study.next(2), study.best()
    study.change(retire={"ligand": ["XPhos"]})
    with pytest.raises(ValueError, match="--was base=LEVEL"):
        study.change(add={"base": ["K2CO3", "DBU"]})
    study.change(add={"base": ["DBU", "K2CO3"]}, was={"base": "K2CO3"})
    study = ft.Study.open(tmp_path / "s")
    assert study.best().leader == before.leader | {"base": "K2CO3"}
    study.add(out.assign(**{"yield": 60}))
    assert study.export().base.tolist() == ["K2CO3"] * 10
    sheet = study.next(12)
    assert "DBU" in set(sheet.base)
    assert "XPhos" not in set(sheet.ligand)
    study.change(add={"ligand": ["XPhos"]})
    assert set(study.next(2, fix={"ligand": "XPhos"}).ligand) == {"XPhos"}


def test_a_range_is_widened():
    study = ft.Study({"x": ft.Range(0, 10)}, maximize="y", sigma=0, seed=0)
    study.run(lambda run: run["x"], budget=8)
    study.change(add={"x": ft.Range(0, 20)})
    assert study.run(lambda run: run["x"], budget=24).leader == {"x": 20}


def test_a_blank_level_does_not_apply(tmp_path):
    (path := tmp_path / "c.csv").write_text(
        "method,time,dose\nheat,1,\nheat,2,\nlight,,5\nlight,,9\nnone,,\n"
    )
    study = ft.Study(path, maximize="y", sigma=0)
    verdict = study.run(lambda run: run["time"] or run["dose"] or 0)
    assert verdict.leader == {"method": "light", "time": None, "dose": 9}
    assert verdict.sentences[0] == "Settled: method=light, dose=9 is the best."
    assert study.predict(verdict.leader).estimate[0] == pytest.approx(9)


@pytest.mark.parametrize("more", [{"minimize": "z"}, {"require": "z < 1"}, {"target": {"z": 1}}])
def test_a_named_model_says_that_it_keeps_to_one_outcome(more):
    with pytest.raises(ValueError, match="one outcome"):
        ft.Study(COUPLING, maximize="yield", model="main", **more)


def test_a_named_model_says_that_it_lists_a_range():
    study = ft.Study(COUPLING, maximize="yield", model="main")
    assert "363 candidates" in repr(study)
    assert "needs a list, so only those levels of temp and loading" in repr(study)
    with pytest.raises(ValueError, match="default model"):
        study.next(4, same="temp")


def test_predictions_name_each_outcome_and_cover_the_truth():
    study = ft.Study(COUPLING, maximize="yield", minimize="impurity", seed=0)
    with pytest.raises(ValueError, match="no results"):
        study.predict({"ligand": "XPhos", "temp": 75, "loading": 1})
    study.run(noisy(coupling, {"yield": 1, "impurity": 0.1}), batch=20, budget=60)
    rows = pd.DataFrame({"ligand": list(LIGANDS) * 20, "temp": np.linspace(41, 119, 60), "loading": 2.5})
    told, truth = study.predict(rows), pd.DataFrame([coupling(row) for row in rows.to_dict("records")])
    for name in ("yield", "impurity"):
        assert truth[name].between(told[f"{name} low"], told[f"{name} high"]).mean() > 0.85
        assert (told[name] - truth[name]).abs().median() < truth[name].std() / 5
