"""Small forms in the FUNSD format: a header, rows of questions and answers, and a non-entity footer."""

import json

import numpy as np
from PIL import Image, ImageDraw, ImageFont

PAGE_SIZE = 600, 400
FONT = ImageFont.load_default(22)
WORD_HEIGHT = 24
WORD_GAP = 8
ROW_COUNT = 4
QUESTIONS = ["Name:", "Date:", "Home town:", "Phone number:", "Total cost:"]
ANSWER_WORDS = ["green", "river", "seven", "lamp", "north", "paper", "stone", "winter", "apple", "music"]


def write_forms(directory, page_count, seed=0):
    rng = np.random.default_rng(seed)
    (directory / "annotations").mkdir(parents=True)
    (directory / "images").mkdir()
    for page_index in range(page_count):
        entities = _generate_entities(rng)
        stem = f"{seed}-{page_index}"
        _draw_form(entities).save(directory / "images" / f"{stem}.png")
        (directory / "annotations" / f"{stem}.json").write_text(json.dumps({"form": entities}))
    return directory


def _generate_entities(rng):
    entities = [_build_entity("header", "Order Form", 220, 20), _build_entity("other", "page one", 480, 360)]
    for row_index, question in enumerate(rng.permutation(QUESTIONS)[:ROW_COUNT]):
        answer = " ".join(rng.choice(ANSWER_WORDS, rng.integers(1, 4)))
        top = 80 + 65 * row_index
        entities.append(_build_entity("question", question, 30, top))
        entities.append(_build_entity("answer", answer, 280, top))
    return entities


def _build_entity(label, text, left, top):
    bottom = top + WORD_HEIGHT
    words = []
    word_left = left
    for word in text.split():
        right = word_left + round(FONT.getlength(word))
        words.append({"text": word, "box": [word_left, top, right, bottom]})
        word_left = right + WORD_GAP
    return {"label": label, "box": [left, top, right, bottom], "words": words}


def _draw_form(entities):
    image = Image.new("L", PAGE_SIZE, "white")
    draw = ImageDraw.Draw(image)
    for entity in entities:
        for word in entity["words"]:
            draw.text(word["box"][:2], word["text"], "black", FONT)
    return image
