import numpy as np
import pytest
import torch

from kgstore.rules import join
from kgstore.rules.parser import parse_rule
from kgstore.rules.rule import Kind
from rulelearn import differentiable, learn, network
from rulelearn.agreement import chain_agreement
from rulelearn.episodes import EpisodeBuilder
from rulelearn.evidence import Evidence, Pool
from rulelearn.learn import learn_rules
from rulelearn.task import Target
from tests.rulelearn.planted import RULES, planted

ALONE = ("differentiable",)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


def most_voted(hops, seed, device="cpu"):
    graph, patterns, target = planted(hops, seed)
    found = learn_rules(graph, patterns, [target], seed=seed, finders=ALONE, device=device)["target"]
    assert sum(candidate.votes for candidate in found) <= len(target.examples)
    return max(found, key=lambda candidate: candidate.votes)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("hops", [1, 2, 3])
def test_attentions_pick_the_planted_rule(hops, seed):
    best = most_voted(hops, seed)
    assert best.rule == RULES[hops]
    assert best.votes >= 20


def test_untrained_attentions_do_not(monkeypatch):
    monkeypatch.setattr(network, "_STEPS", 0)
    assert not any(most_voted(hops, 0).rule == RULES[hops] for hops in (2, 3))


def test_finds_a_chain_of_box_hops_that_the_exact_search_cannot():
    graph, patterns, _ = planted(1, 0, images=300, size=6)
    rule = parse_rule("a(X) <- box_beside(X,Y), r0(Z,Y), c0(Z)")
    target = Target("a", join.covered(graph, rule)[::4][:25])
    best = learn_rules(graph, patterns, [target])["a"][0]
    assert (best.rule, best.finders) == (rule, ALONE)


def several_targets():
    graph, patterns, target = planted(2, 0)
    return graph, patterns, [Target("one", np.array([7])), target, Target("many", graph.of_class("c3"))]


def test_rules_depend_on_neither_the_batch_nor_the_threads():
    graph, patterns, targets = several_targets()
    threads = torch.get_num_threads()
    try:
        torch.set_num_threads(2)
        together = learn_rules(graph, patterns, targets, seed=3, device="cpu")
        torch.set_num_threads(1)
        for target in targets:
            assert learn_rules(graph, patterns, [target], seed=3, device="cpu")[target.name] == together[target.name]
    finally:
        torch.set_num_threads(threads)


def test_sharing_the_targets_among_threads_changes_nothing(monkeypatch):
    graph, patterns, targets = several_targets()
    alone, reports = learn_rules(graph, patterns, targets, device="cpu"), []
    monkeypatch.setattr(learn, "_LARGE", 0)
    monkeypatch.setattr(learn, "thread_count", lambda: 2)
    assert learn_rules(graph, patterns, targets, device="cpu", progress=lambda *done: reports.append(done[1])) == alone
    assert reports == [0, 1, 2, 3]


def test_a_larger_batch_changes_nothing(monkeypatch):
    graph, patterns, targets = several_targets()
    alone = learn_rules(graph, patterns, targets, device="cpu")
    monkeypatch.setattr(differentiable, "_BATCH_ON_CPU", len(targets))
    assert learn_rules(graph, patterns, targets, device="cpu") == alone


def test_agrees_with_the_exact_search():
    graph, patterns, target = planted(2, 1)
    assert chain_agreement(graph, patterns, [target], device="cpu") >= 0.8


def test_a_gpu_that_cannot_run_anything_is_passed_over(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail)
    assert network.default_device() == "cpu"


def test_training_keeps_to_its_device_and_reads_nothing_back_until_the_end(monkeypatch):
    """The meta device holds no values, so any read fails. It has no sparse product, so the matrices are dense."""
    graph, patterns, target = planted(1, 0, images=6)
    pool = Pool.of(graph, patterns)
    episode, _ = EpisodeBuilder(pool, *pool.hop_index, 0, boxes=True).episode(Evidence(pool, target))
    monkeypatch.setattr(network, "_STEPS", 2)
    monkeypatch.setattr(network, "_on_device", lambda matrix, device: torch.tensor(matrix.toarray(), device=device))
    monkeypatch.setattr(torch.Tensor, "numpy", lambda tensor, force: np.zeros(tensor.shape))
    assert len(network.train([episode, episode], "meta")) == 2


@pytest.mark.gpu
@needs_cuda
def test_cuda_gives_the_rules_of_the_cpu():
    graph, patterns, targets = several_targets()
    assert learn_rules(graph, patterns, targets, device="cuda") == learn_rules(graph, patterns, targets, device="cpu")


@pytest.mark.gpu
@needs_cuda
def test_cuda_waits_no_more_often_for_more_steps(monkeypatch):
    graph, patterns, target = planted(2, 0)
    pool = Pool.of(graph, patterns)
    episode, _ = EpisodeBuilder(pool, *pool.hop_index, 0, boxes=True).episode(Evidence(pool, target))
    waits = []
    torch.cuda.set_sync_debug_mode("warn")
    try:
        for steps in (1, 1, 10):
            monkeypatch.setattr(network, "_STEPS", steps)
            with pytest.warns(UserWarning, match="synchroniz") as caught:
                network.train([episode], "cuda")
            waits.append(len(caught))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert waits[1] == waits[2]


def test_crowded_images_get_no_box_hops():
    graph, patterns, target = planted(1, 0, images=6, size=100)
    found = learn_rules(graph, patterns, [target], finders=ALONE)["target"]
    assert found
    assert not any(candidate.rule.names(Kind.BOX) for candidate in found)
