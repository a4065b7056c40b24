from dataclasses import replace
from functools import cache, partial
from itertools import pairwise

import numpy as np
import pytest

from kgstore.rules.parser import parse_rule
from lacq.bench.baselines import METHODS
from lacq.bench.paper_protocol import PaperProtocol, filtered_trial
from lacq.bench.results import digest
from lacq.bench.trial import Trial
from tests.lacq.bench.planted import planted_corpus, quick_baselines


@cache
def protocol(pool):
    trial = filtered_trial(Trial.of(planted_corpus(), 0), planted_corpus(), pool)
    return PaperProtocol(trial, trial.targets(5), pool != "natural")


@cache
def baselines(pool):
    return quick_baselines(protocol(pool), [0, 2, 10, 500])


def edges_of(graph):
    ids = graph.object_ids.to_pylist()
    return {(ids[subject], graph.relations[relation], ids[end]) for subject, relation, end in graph.edges}


def test_the_filter_drops_rare_relations_and_on_request_isolated_objects():
    whole = Trial.of(planted_corpus(), 0)
    graphs = [trial.items.graph for trial in (whole, protocol("natural").trial, protocol("connected").trial)]
    common = {edge for edge in edges_of(graphs[0]) if edge[1] != "rare"}
    assert "rare" in graphs[0].relations
    assert graphs[1].relations == graphs[2].relations == ("near", "on")
    assert edges_of(graphs[1]) == edges_of(graphs[2]) == common
    assert set(graphs[2].object_ids.to_pylist()) == {end for edge in common for end in edge[::2]}


def test_on_the_natural_pool_they_have_lacqs_examples_and_test_objects():
    whole, natural = Trial.of(planted_corpus(), 0), protocol("natural")
    assert digest(whole.targets(5), whole.tested_rows) == digest(natural.targets, natural.trial.tested_rows)


@pytest.mark.parametrize("pool", ["natural", "balanced"])
def test_examples_validation_and_hidden_objects_are_apart(pool):
    for target in protocol(pool).targets:
        is_member = protocol(pool).trial.pool_truth.named(target.name)
        validation, hidden = protocol(pool).validation[target.name], protocol(pool).hidden[target.name]
        assert len(validation) == 5
        assert sorted([*target.examples, *validation, *hidden[is_member[hidden]]]) == list(np.flatnonzero(is_member))
        assert (is_member[hidden].mean() == 0.5) == (pool == "balanced")


def test_the_oracles_precision_is_that_of_the_pool_in_use():
    on_anything, on_support = parse_rule("cup(X) <- on(X,Y)"), parse_rule("cup(X) <- on(X,Y), known0(Y)")
    assert protocol("natural").precision(on_anything) == pytest.approx(0.25, abs=0.08)
    assert protocol("balanced").precision(on_anything) == pytest.approx(0.5, abs=0.08)
    assert protocol("natural").precision(on_support) == 1


@pytest.mark.parametrize("method", METHODS)
def test_each_method_keeps_to_its_budget_and_is_told_the_truth(method):
    steps = list(baselines("balanced").training_labels(method, "MLP"))
    for name, hidden in protocol("balanced").hidden.items():
        is_member = protocol("balanced").trial.pool_truth.named(name)
        labels = [step.labels[name] for step in steps]
        asked = [{*each.yes, *each.no} for each in labels]
        assert all(is_member[each.yes].all() and not is_member[each.no].any() for each in labels)
        assert all(fewer <= more for fewer, more in pairwise(asked))
        assert asked[-1] == set(hidden)
        assert 10 - len(asked[2]) in (range(1, 6) if method == "paper" else [0])


def test_entropy_asks_where_the_network_is_least_sure():
    first, second, *_ = baselines("natural").training_labels("entropy", "MLP")
    distance = np.abs(first.fit.probabilities["cup"] - 0.5)
    asked = np.append(second.labels["cup"].yes, second.labels["cup"].no)
    assert distance[asked].max() == np.sort(distance[protocol("natural").hidden["cup"]])[1]


def test_the_recipe_recovers_the_positives_that_the_planted_rules_cover():
    nothing, few, *_ = (step.facts for step in baselines("natural").training_labels("paper", "MLP"))
    members = few["recovered"] + few["misses"]
    assert (nothing["recovered"], nothing["misses"], nothing["seconds"]) == (0, members, 0)
    assert few["recovered"] / members == pytest.approx(0.7, abs=0.1)
    assert few["rejected"] < few["misses"]


def test_maml_shares_no_result_with_random():
    rows = partial(replace(baselines("natural"), budgets=[0], _measured={}).rows, learner="MLP")
    assert rows("random") == rows("entropy") != rows("MAML")
