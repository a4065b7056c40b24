import numpy as np
import torch

from lacq.bench.papers.commonsense import lal, maml
from lacq.bench.papers.commonsense.network import (
    Labelled,
    NetworkSettings,
    logits,
    new_body,
    target_accuracy,
    train,
    with_head,
)
from lacq.bench.papers.commonsense.trainer import AcquiredLabels, NetworkTrainer
from lacq.bench.trial import Trial
from tests.lacq.bench.planted import planted_corpus

QUICK = NetworkSettings(hidden=(32,), steps=60, batch=64, rate=0.01)


def seeded():
    return np.random.default_rng(0)


def clusters(classes, count, random):
    """Only the first four of 24 dimensions tell the classes apart."""
    of = np.repeat(np.arange(classes), count)
    inputs = random.normal(size=(len(of), 24))
    inputs[:, :4] = 0.2 * inputs[:, :4] + random.normal(size=(classes, 4))[of]
    return Labelled(inputs.astype(np.float32), of)


def test_the_gcn_gains_from_the_graph():
    trial = Trial.of(planted_corpus(), 0)
    targets, labels = trial.targets(10), dict.fromkeys(trial.names, AcquiredLabels())
    mlp, gcn = (
        trial.score(NetworkTrainer(trial.items, targets, 0, kind).fit(labels), targets) for kind in ("MLP", "GCN")
    )
    assert mlp.top1 == mlp.top1_graph
    assert gcn.map > mlp.map + 0.05


def test_a_refusal_lowers_the_probability_of_its_class():
    members = clusters(3, 10, seeded())
    doubted = Labelled(members.inputs[:10] + np.float32(0.5), members.classes[:10])
    start = with_head(new_body(24, QUICK, seeded()), 3)

    def chance(**more):
        weights = train(start, members, QUICK, seeded(), **more)
        return logits(weights, torch.from_numpy(doubted.inputs)).softmax(dim=1)[:, 0].mean()

    assert chance(negatives=doubted) < 0.5 < chance()


def test_the_validation_set_chooses_the_weights():
    members = clusters(6, 10, seeded())
    contrary = Labelled(members.inputs, (members.classes + 1) % 6)
    start = with_head(new_body(24, QUICK, seeded()), 7)
    last, chosen = (train(start, members, QUICK, seeded(), validation=validation) for validation in (None, contrary))
    assert target_accuracy(chosen, contrary) > target_accuracy(last, contrary)


def test_maml_learns_a_start_from_which_new_classes_are_learned_better():
    random = seeded()
    start, new = new_body(24, QUICK, random), clusters(8, 50, random)
    settings = maml.MetaTraining(episodes=150, ways=8, shots=2, outer_rate=0.01)
    learned = maml.meta_train(start, clusters(40, 30, random), settings, random)
    shots = Labelled(new.inputs[::50], new.classes[::50])
    few_steps = NetworkSettings(hidden=(32,), steps=5, noise=0)
    before, after = (
        target_accuracy(train(with_head(body, 9), shots, few_steps, random), new) for body in (start, learned)
    )
    assert after > before + 0.15


def test_lal_learns_to_prefer_candidates_that_are_more_often_members():
    known, new = clusters(20, 60, seeded()), clusters(10, 100, np.random.default_rng(1))
    policy = lal.Policy(known, 0.1, lal.LalSettings(episodes=20), seeded())
    gains = policy.gains(new.inputs[::25], new.classes[::25] == 0, new.inputs)
    assert gains[new.classes == 0].mean() > gains[new.classes != 0].mean()
