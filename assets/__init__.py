"""Files that ship with layoutsynth, each folder with its licence."""

from pathlib import Path

ASSETS = Path(__file__).parent
