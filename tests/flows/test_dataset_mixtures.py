import pytest

from layoutsynth.flows.tasks.detector_training import build_final_mixture


@pytest.mark.parametrize(
    ("arm_name", "expected_names"),
    [
        ("real", ["real"]),
        ("mixed", ["real", "synthetic"]),
        ("synthetic", ["real", "synthetic"]),
        ("theirs", ["real", "theirs"]),
    ],
)
def test_final_detector_trains_on_the_real_pages_whichever_arm_wins(arm_name, expected_names):
    datasets = {name: [name] * 50 for name in ("real", "synthetic", "theirs")}
    mixture = build_final_mixture(arm_name, datasets, is_fine_tuning=True)
    assert [pages[0] for pages in mixture.datasets] == expected_names
    assert mixture.final_weights[0] > 0.5
