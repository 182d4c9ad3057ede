"""The images that are saved with a fitted generator."""

from pathlib import Path

from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layouts import Layouts
from layoutsynth.report.contact_sheet import draw_contact_sheet
from layoutsynth.report.plots import LineChart, draw_charts


def save_fitting_plots(
    output_directory: Path,
    steps: list[int],
    training_losses: list[float],
    validation_losses: list[float],
    samples: Layouts,
) -> None:
    """Write the loss curves to `loss.png`, and a contact sheet of `samples` to `samples.png`."""
    losses_by_split = {"Training (augmented)": training_losses, "Validation": validation_losses}
    series = {name: (steps, losses) for name, losses in losses_by_split.items() if losses}
    draw_charts(LineChart("Step", "Loss per box", series)).save(output_directory / "loss.png")
    draw_contact_sheet(Corpus.from_layouts(samples)).save(output_directory / "samples.png")
