import pytest

from layoutsynth.core.layouts import Layouts
from layoutsynth.render import RenderSettings
from layoutsynth.render.dataset import build_page_renderer
from layoutsynth.runtime.executors import SerialExecutor
from tests.render.support import CLASSES, PAGE_SIZE, create_source


@pytest.fixture(scope="session")
def source():
    return create_source()


@pytest.fixture(scope="session")
def create_renderer(tmp_path_factory):
    def create(source=None, classes=CLASSES, seed=0, **settings):
        boxes = [(0, 10 * label, 9, 10 * label + 9) for label in range(len(classes))]
        layouts = Layouts.from_pages([(boxes, range(len(classes)))], PAGE_SIZE, classes)
        crop_directory = tmp_path_factory.mktemp("crops")
        return build_page_renderer(
            layouts, source, RenderSettings(**settings), seed, crop_directory, SerialExecutor()
        )

    return create
