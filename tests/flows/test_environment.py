import os
import subprocess
import sys
import urllib.request
from unittest import mock

from layoutsynth.flows.prefect_environment import exempt_loopback_from_proxy

IMPORT_SCRIPT = """
import os, sys
previous_environment = dict(os.environ)
import layoutsynth.flows.config, layoutsynth.flows.launch, layoutsynth.flows.manifest
assert dict(os.environ) == previous_environment
assert not {"prefect", "torch", "numpy"} & sys.modules.keys()
"""
PROXY_URL = "http://127.0.0.1:3128"


def test_importing_config_and_manifest_has_no_side_effects(shell):
    subprocess.run([sys.executable, "-c", IMPORT_SCRIPT], env=shell.environment, check=True)


def test_system_proxy_stays_enabled(monkeypatch):
    def get_proxies_as_on_macos():
        return urllib.request.getproxies_environment() or {"https": PROXY_URL}

    monkeypatch.setattr(urllib.request, "getproxies", get_proxies_as_on_macos)
    with mock.patch.dict(os.environ, clear=True):
        exempt_loopback_from_proxy()
        assert get_proxies_as_on_macos()["https"] == PROXY_URL
        assert urllib.request.proxy_bypass_environment("127.0.0.1")


def test_no_proxy_is_not_set_without_a_proxy(monkeypatch):
    monkeypatch.setattr(urllib.request, "getproxies", dict)
    with mock.patch.dict(os.environ, clear=True):
        exempt_loopback_from_proxy()
        assert not os.environ
