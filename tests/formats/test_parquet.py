"""Parquet files in the schemas of Hub datasets, and a mock Hub server on loopback."""

import json
import shutil
import socket
import threading
from dataclasses import dataclass, field
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from huggingface_hub import constants, get_session

from layoutsynth.errors import InputError
from layoutsynth.formats import check_images, read_dataset, read_splits, write_splits
from tests.support.format_samples import PAGES, create_image, get_page_annotations, write_file

PUBLAYNET_IDS = {"text": 1, "title": 2, "figure": 5}
DOCLAYNET_IDS = {"text": 10, "title": 11, "figure": 7}


def build_records(name, ids):
    return [
        {"category_id": ids[label], "bbox": [x0, y0, x1 - x0, y1 - y0], "iscrowd": 0, "segmentation": [[1.0]]}
        for label, x0, y0, x1, y1 in PAGES[name]
    ]


def build_columns(name, ids):
    return {
        key: [record[key] for record in build_records(name, ids)]
        for key in ("category_id", "bbox", "iscrowd")
    }


def build_list_of_structs_row(name):
    return {"annotations": build_records(name, PUBLAYNET_IDS)}


def build_struct_of_lists_row(name):
    return {"file_name": name, "width": 200, "height": 400, "annotations": build_columns(name, PUBLAYNET_IDS)}


def build_doclaynet_row(name):
    boxes = build_columns(name, DOCLAYNET_IDS)
    metadata = {"coco_width": 200, "coco_height": 400, "original_filename": "x.pdf"}
    return {
        "bboxes": boxes["bbox"],
        "category_id": boxes["category_id"],
        "metadata": metadata,
        "pdf": b"%PDF",
    }


def write_shard(path, build_row):
    rows = []
    for gray_level, name in enumerate(PAGES):
        create_image(gray_level=gray_level).save(buffer := BytesIO(), "PNG")
        rows.append({"image": {"bytes": buffer.getvalue(), "path": name}} | build_row(name))
    pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=1)
    return path


@pytest.mark.parametrize(
    "build_row", [build_list_of_structs_row, build_struct_of_lists_row, build_doclaynet_row]
)
def test_reads_hub_schemas(tmp_path, build_row):
    renames = {"Picture": "figure", "Text": "text", "Title": "title"}
    corpus = read_dataset(write_shard(tmp_path / "publaynet.parquet", build_row), classes=renames)
    check_images(corpus)
    assert get_page_annotations(corpus) == PAGES
    assert (corpus.load_image(1) == create_image(gray_level=1)).all()
    assert corpus.documents[0] == ("x.pdf" if build_row is build_doclaynet_row else None)


@pytest.mark.parametrize(
    ("build_row", "message"),
    [
        (lambda name: build_doclaynet_row(name) | {"category_id": [1]}, "row 0: .* differ in length"),
        (lambda name: build_doclaynet_row(name) | {"bboxes": [[1, 2, 3]] * 2}, "row 0: .* 4 numbers"),
        (lambda name: {"annotations": "[]"}, "expected lists of boxes"),
        (lambda name: {"label": 1}, "expected a column"),
    ],
)
def test_unsupported_schema_is_rejected(tmp_path, build_row, message):
    with pytest.raises(InputError, match=message):
        read_dataset(write_shard(tmp_path / "x.parquet", build_row))


def test_known_class_names_require_valid_ids_in_all_shards(tmp_path):
    (tmp_path := tmp_path / "publaynet").mkdir()
    write_shard(tmp_path / "a.parquet", build_list_of_structs_row)
    write_shard(
        tmp_path / "b.parquet",
        lambda name: {"annotations": build_records(name, PUBLAYNET_IDS | {"figure": 6})},
    )
    assert read_dataset(tmp_path).layouts.count_boxes_per_class() == {"1": 4, "2": 2, "5": 1, "6": 1}


@pytest.mark.parametrize(
    ("file_stem", "prefix", "renames", "expected_first_class"),
    [
        ("x", "", {}, "1"),
        ("x", "PMC1_", {}, "text"),
        ("PubLayNet", "", {}, "text"),
        ("PubLayNet", "", {"1": "stamp"}, "stamp"),
    ],
)
def test_class_ids_are_named_only_if_the_dataset_is_identified(
    tmp_path, file_stem, prefix, renames, expected_first_class
):
    shard = write_shard(
        tmp_path / f"{file_stem}.parquet",
        lambda name: build_struct_of_lists_row(name) | {"file_name": prefix + name},
    )
    assert read_dataset(shard, classes=renames).layouts.classes[0] == expected_first_class


def test_publaynet_file_names_do_not_identify_doclaynet(tmp_path):
    def build_row(name):
        return {key: build_doclaynet_row(name)[key] for key in ("bboxes", "category_id")} | {
            "file_name": f"PMC1_{name}"
        }

    assert all(map(str.isdigit, read_dataset(write_shard(tmp_path / "x.parquet", build_row)).layouts.classes))


def test_words_and_sources_of_other_types_are_ignored(tmp_path):
    def build_row(name):
        return {
            "annotations": [
                box | {"words": ["Hi"], "source": "me"} for box in build_records(name, PUBLAYNET_IDS)
            ]
        }

    corpus = read_dataset(write_shard(tmp_path / "publaynet.parquet", build_row))
    assert (get_page_annotations(corpus), corpus.words, corpus.sources) == (PAGES, None, None)


def test_reads_categories_numeric_documents_and_splits(tmp_path):
    def build_row(name):
        objects = {
            "bbox": build_columns(name, PUBLAYNET_IDS)["bbox"],
            "categories": [box[0] for box in PAGES[name]],
        }
        return {"objects": objects, "document": 7, "split": "train" if name == "a.png" else "test"}

    splits = read_splits(write_shard(tmp_path / "x.parquet", build_row), words=False)
    write_splits(splits, tmp_path / "out", "parquet")
    test_corpus = read_dataset(tmp_path / "out", split="test")
    assert (get_page_annotations(test_corpus), test_corpus.documents) == ({"b.png": PAGES["b.png"]}, ["7"])


def test_corrupt_file_error_names_the_path(tmp_path):
    with pytest.raises(InputError, match=r"x\.parquet cannot be read"):
        read_dataset(write_file(tmp_path / "x.parquet", "version 1"))


@dataclass
class MockHub:
    downloaded_names: list[str] = field(default_factory=list)
    request_paths: list[str] = field(default_factory=list)
    truncates_shards: bool = False


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Serve the datasets me/publaynet and me/pages."""
    shard = write_shard(tmp_path / "shard", build_struct_of_lists_row).read_bytes()
    stems = "train-0-of-2", "train-1-of-2", "validation-0-of-1", "test-0-of-1"
    names = ["README.md", *(f"data/{stem}.parquet" for stem in stems)]
    tree = json.dumps([{"type": "file", "path": name, "size": 1, "oid": "0"} for name in names]).encode()
    mock_hub = MockHub()

    class MockHubHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            mock_hub.request_paths.append(self.path)
            name = self.path.rpartition("/")[2]
            body = tree if "/tree/" in self.path else shard
            if self.command == "GET" and name.endswith(".parquet"):
                mock_hub.downloaded_names.append(name.partition("-of-")[0])
                body = body[:99] if mock_hub.truncates_shards else body
            etag = sha256(name.encode()).hexdigest()
            self.send_response(200 if "/me/p" in self.path else 404)
            for header in {"Content-Length": len(body), "ETag": etag, "X-Repo-Commit": "a" * 40}.items():
                self.send_header(*header)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET  # noqa: N815, the name is defined by `http.server`

    def resolve_mock_server_only(host, port, *args, resolve=socket.getaddrinfo, **options):
        if (host, port) != server.server_address:
            pytest.fail(f"the hub's client tried to reach {host}:{port}")
        return resolve(host, port, *args, **options)

    with HTTPServer(("127.0.0.1", 0), MockHubHandler) as server:
        endpoint = f"http://127.0.0.1:{server.server_port}"
        settings = {
            "ENDPOINT": endpoint,
            "HUGGINGFACE_CO_URL_TEMPLATE": endpoint + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_ASSETS_CACHE": str(tmp_path / "assets"),
            "HF_HUB_ETAG_TIMEOUT": 10**9,  # more than `poll` accepts
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(socket, "getaddrinfo", resolve_mock_server_only)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield mock_hub
        server.shutdown()


@pytest.mark.parametrize(
    ("path", "split", "expected_shards"),
    [
        ("", "train", ["train-0", "train-1"]),
        ("@main/data", "test", ["test-0"]),
        ("/data/train-1-*", "train", ["train-1"]),
    ],
)
def test_only_required_shards_are_downloaded(hub, path, split, expected_shards):
    corpus = read_dataset(f"hf://datasets/me/publaynet{path}", split=split)
    assert hub.downloaded_names == expected_shards
    assert (len(corpus), get_page_annotations(corpus)) == (2 * len(expected_shards), PAGES)
    check_images(corpus)


def test_revision_may_contain_slashes(hub):
    assert len(read_dataset("hf://datasets/me/publaynet@refs/pr/1/data")) == 4
    assert all("/refs%2Fpr%2F1" in path for path in hub.request_paths)


@pytest.mark.parametrize("has_file_list", [True, False])
def test_cached_shards_are_read_offline_and_missing_ones_are_rejected(
    hub, tmp_path, monkeypatch, has_file_list
):
    uri = "hf://datasets/me/publaynet"
    read_dataset(uri)
    if not has_file_list:
        shutil.rmtree(tmp_path / "assets")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    hub.request_paths.clear()
    assert len(read_dataset(uri)) == 4
    with pytest.raises(InputError, match="is not cached" if has_file_list else "has no test split"):
        read_dataset(uri, split="test")
    next((tmp_path / "cache").rglob("train-1-of-2.parquet")).unlink()
    with pytest.raises(InputError, match="cached"):
        read_dataset(uri)
    assert not hub.request_paths


def test_proxy_error_falls_back_to_the_cache(hub, monkeypatch):
    class RefusingProxyError(Exception):
        """Stands for the errors of the client's HTTP library, which are not `OSError`."""

    def refuse_request(*_args, **_kwargs):
        raise RefusingProxyError("407 Proxy Authentication Required")

    read_dataset("hf://datasets/me/publaynet")
    monkeypatch.setattr(type(get_session()), "send", refuse_request)
    assert len(read_dataset("hf://datasets/me/publaynet")) == 4
    with pytest.raises(InputError, match="cannot be listed: 407"):
        read_dataset("hf://datasets/me/pages")


def test_truncated_download_is_rejected_and_not_cached(hub):
    hub.truncates_shards = True
    with pytest.raises(InputError, match="cannot be downloaded"):
        read_dataset("hf://datasets/me/publaynet", split="test")
    hub.truncates_shards = False
    assert get_page_annotations(read_dataset("hf://datasets/me/publaynet", split="test")) == PAGES


def test_unknown_hub_dataset_keeps_class_ids(hub):
    assert read_dataset("hf://datasets/me/pages").layouts.classes == ("1", "2", "5")


@pytest.mark.parametrize("uri", ["hf://datasets/me/other", "hf://datasets/me/pages/x", "hf://me/pages"])
def test_invalid_uri_error_names_the_uri(hub, uri):
    with pytest.raises(InputError, match=uri):
        read_dataset(uri)
