"""Prefect's environment variables, which importing this module sets.

Prefect reads them when it is first imported, so each module that imports Prefect imports this one before it.
Servers and flow runs inherit them.
"""

import os
import urllib.request

LOOPBACK_HOSTS = "127.0.0.1,localhost"


def exempt_loopback_from_proxy() -> None:
    """Keep requests to a server on this machine away from the proxy, if there is one."""
    proxies = urllib.request.getproxies()
    exempt_hosts = proxies.pop("no", "")
    if not proxies or exempt_hosts == "*":
        return
    # On macOS and Windows, any proxy variable hides the system's proxies, so they become variables too.
    for scheme, url in proxies.items():
        os.environ[f"{scheme}_proxy"] = url
    os.environ["no_proxy"] = f"{LOOPBACK_HOSTS},{exempt_hosts}"


os.environ["DO_NOT_TRACK"] = "1"
os.environ["PREFECT_SERVER_ANALYTICS_ENABLED"] = "false"
os.environ["PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY"] = "false"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ.setdefault("PREFECT_LOGGING_EXTRA_LOGGERS", "layoutsynth")
os.environ.setdefault("PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW", "ignore")
# By default the server answers scripts of any origin, which could read page images or start runs.
os.environ.setdefault("PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS", "http://127.0.0.1:4200")
os.environ.setdefault("PREFECT_SERVER_UI_API_URL", "/api")
exempt_loopback_from_proxy()
