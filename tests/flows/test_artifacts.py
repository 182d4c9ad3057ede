import pytest
from PIL import Image

from layoutsynth.flows.artifacts import describe_section, redact_page_images
from layoutsynth.report.blocks import GalleryBlock, ImageBlock, Section, TextBlock, TextStyle, to_markdown


@pytest.mark.parametrize(
    ("api_url", "send_pictures", "expected_image_count"),
    [
        (None, False, 3),
        ("http://localhost:4200/api", False, 3),
        ("http://[::1]:4200/api", False, 3),
        ("https://prefect.example/api", False, 1),
        ("http://127.0.0.1.example/api", False, 1),
        ("https://prefect.example/api", True, 3),
    ],
)
def test_page_images_are_sent_to_another_machine_only_on_request(
    api_url, send_pictures, expected_image_count
):
    image = Image.new("RGB", (4, 4))
    blocks = [
        ImageBlock.from_image(image, "plot"),
        ImageBlock.from_image(image, "page", contains_page_images=True),
        GalleryBlock([], {}, ImageBlock.from_image(image, "pages", contains_page_images=True)),
    ]
    [section] = redact_page_images([Section("pages", "Pages", blocks)], api_url, send_pictures)
    assert to_markdown(section).count("data:image") == expected_image_count


def test_card_shows_the_verdict_or_else_the_title():
    blocks = [TextBlock("A note."), TextBlock("Synthetic pages helped.", TextStyle.VERDICT)]
    assert describe_section(Section("comparison", "Verdict", blocks)) == "Synthetic pages helped."
    assert describe_section(Section("run", "This run", blocks[:1])) == "This run"
