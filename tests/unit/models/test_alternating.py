import pytest

from tests.unit.models.fitted import fit, share_of_pca_error, split, training
from varisource.errors import FitError
from varisource.models.alternating import AlternatingOptions, Turns, past_elbow
from varisource.models.nlpca import FiveLayers


def learners(count, updates, **options):
    """For each update, the codes whose weights moved when all were pushed."""
    network = FiveLayers.start(split(), count, 4, training().rng)
    turns = Turns(network, AlternatingOptions(**options))
    encoder, decoder = network.model.encoder, network.model.decoder
    bottleneck = [encoder.layers[1].weights.T, encoder.layers[1].bias, decoder.layers[0].weights]
    outer = [encoder.layers[0].weights, decoder.layers[1].weights]
    moved = []
    for update in range(1, updates + 1):
        before = [tensor.clone() for tensor in bottleneck + outer]
        turns.step(update, lambda: [t.add_(1) for t in encoder.parameters() + decoder.parameters()])
        changed = [now != was for now, was in zip(bottleneck + outer, before, strict=True)]
        assert all(each.all() for each in changed[3:])
        moved.append({code for code in range(count) if any(c[code].any() for c in changed[:3])})
    return moved


def test_each_code_leads_for_r_epochs_and_then_they_take_one_each():
    # Two updates to an epoch.
    moved = learners(3, 20, lead_epochs=2, batch_size=250)
    assert moved == [{code} for code in [0] * 4 + [1] * 4 + [2] * 4 + [0, 0, 1, 1, 2, 2, 0, 0]]


def test_the_elbow_is_where_a_steep_fall_has_ended():
    assert not past_elbow([1, 0.999, 0.997, 0.99])  # still on the first plateau
    assert not past_elbow([1, 0.6, 0.5, 0.45])
    assert past_elbow([1, 0.6, 0.5, 0.499, 0.498])


def test_the_first_turns_end_at_the_elbow_unless_r_is_given():
    for lead_epochs, expected in [(None, True), (100, False)]:
        network = FiveLayers.start(split(), 2, 4, training().rng)
        turns = Turns(network, AlternatingOptions(lead_epochs=lead_epochs))
        for update, error in enumerate([1, 0.5, 0.5, 0.5, 0.1, 0.1, 0.1]):
            turns.observe(update, error)
        assert turns.all_have_started == expected


@pytest.mark.slow
def test_it_learns_both_sources():
    assert share_of_pca_error(fit("alternating", updates=2500)) < 0.3


def test_first_turns_longer_than_the_budget_are_refused():
    with pytest.raises(FitError, match="lower lead_epochs"):
        fit("alternating", updates=100, lead_epochs=50)
