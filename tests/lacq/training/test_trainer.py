import lacq
from lacq.api.class_specs import plan_class_specs
from lacq.training.trainer import Trainer


def test_preparing_a_class_publishes_only_those_before_it(demo_workspace):
    store, trainer = demo_workspace.store, Trainer(demo_workspace)
    for name in ("car", "bike"):
        store.put_class_specs(plan_class_specs(demo_workspace, [name], examples=3))
    trainer.prepare(["bike"])
    assert store.fingerprints().keys() == {"car"}
    fits = trainer.train_and_publish()
    assert list(fits) == ["car", "bike"]
    for name, fit in fits.items():
        exported = lacq.label_table(demo_workspace, name)
        assert len(store.publication(name).labels) == len(fit.positives().objects) == len(exported) > 3
