import torch

from layoutsynth.training import device


def test_auto_uses_the_cpu_if_the_gpu_cannot_compute(monkeypatch, captured_logs):
    def raise_kernel_error(*_, **__):
        raise RuntimeError("no kernel image is available")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", raise_kernel_error)
    monkeypatch.setattr(device, "_is_gpu_usable", device._is_gpu_usable.__wrapped__)  # without its cache
    assert device.resolve_device("auto").type == "cpu"
    assert "no kernel image" in captured_logs.text
