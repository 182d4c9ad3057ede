import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub
import pytest
import torch
import transformers

from layoutsynth.errors import InputError
from layoutsynth.lm.pretrained import NAMED_MODELS, load_config, load_pretrained, resolve_model_directory
from layoutsynth.storage.downloads import PINNED_REVISIONS


class RejectingProxyHandler(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.server.request_count += 1
        self.send_error(HTTPStatus.FORBIDDEN)


@pytest.fixture
def rejecting_proxy(tagger, monkeypatch):
    """Route hub requests to a proxy on loopback that rejects them. `tagger` has cached the tiny model."""
    with HTTPServer(("127.0.0.1", 0), RejectingProxyHandler) as server:
        server.request_count = 0
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "")
        huggingface_hub.close_session()
        yield server
        huggingface_hub.close_session()
        server.shutdown()


def write_small_roberta(directory):
    repository = "FacebookAI/roberta-base"
    config = transformers.AutoConfig.from_pretrained(
        repository, hidden_size=24, num_hidden_layers=1, intermediate_size=24
    )
    config.save_pretrained(directory)
    torch.save(transformers.RobertaForMaskedLM(config).state_dict(), directory / "pytorch_model.bin")
    transformers.AutoTokenizer.from_pretrained(repository).save_pretrained(directory)
    return directory


@pytest.mark.parametrize("model_type", ["bert", "roberta"])
def test_converted_text_model_has_the_same_logits_without_box_embeddings(model_type, tmp_path):
    name = write_small_roberta(tmp_path) if model_type == "roberta" else "tiny"
    network, tokenizer = load_pretrained(name, transformers.LayoutLMForMaskedLM)
    for axis in "xyhw":
        network.get_parameter(f"layoutlm.embeddings.{axis}_position_embeddings.weight").data.zero_()
    token_ids = tokenizer("A page of words.", return_tensors="pt")["input_ids"]
    original_network = transformers.AutoModelForMaskedLM.from_pretrained(resolve_model_directory(name))
    assert torch.allclose(network.eval()(token_ids).logits, original_network(token_ids).logits, atol=1e-4)
    assert network.config.max_position_embeddings == 512


def test_name_of_both_a_model_and_a_local_directory_is_rejected(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    transformers.BertConfig(hidden_size=24).save_pretrained("tiny")
    with pytest.raises(InputError, match=r"write \./tiny for the directory"):
        load_config("tiny")
    assert load_config("./tiny").hidden_size == 24
    assert load_config(NAMED_MODELS["tiny"]).hidden_size == 128


def test_cached_model_loads_despite_proxy_errors(rejecting_proxy):
    network, _ = load_pretrained("tiny", transformers.LayoutLMForMaskedLM)
    assert network.config.hidden_size == 128


def test_proxy_error_for_an_uncached_model_is_an_input_error(rejecting_proxy):
    with pytest.raises(InputError, match="cannot download example/uncached"):
        load_config("example/uncached")
    assert rejecting_proxy.request_count > 0


def test_default_model_is_requested_at_its_pinned_revision(monkeypatch, tmp_path):
    revisions = []

    def record_revision(repository, revision, **_):
        revisions.append(revision)
        return tmp_path

    monkeypatch.setattr("layoutsynth.storage.downloads.snapshot_download", record_revision)
    transformers.LayoutLMConfig().save_pretrained(tmp_path)
    load_config("base")
    assert revisions == [PINNED_REVISIONS["microsoft/layoutlm-base-uncased"]]
