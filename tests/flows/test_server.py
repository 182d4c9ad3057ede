import socket

import pytest
from prefect.settings import temporary_settings

from layoutsynth.errors import InputError
from layoutsynth.flows.server import open_prefect_server
from layoutsynth.flows.synth import synth


def use_settings(home, api_url=None):
    database_url = f"sqlite+aiosqlite:///{home}/prefect.db"
    return temporary_settings(
        {"home": home, "api.url": api_url, "server.database.connection_url": database_url}
    )


def test_flow_without_a_server_starts_one_and_reports_a_corrupt_database(tmp_path):
    (tmp_path / "prefect.db").write_text("not a database" * 100)
    with use_settings(tmp_path), pytest.raises(InputError, match="file is not a database"):
        synth()


def test_failed_start_reports_a_port_in_use(tmp_path):
    with socket.socket() as occupant:
        occupant.bind(("127.0.0.1", 0))
        with (
            use_settings(tmp_path, f"http://127.0.0.1:{occupant.getsockname()[1]}/api"),
            pytest.raises(InputError, match="already in use"),
            open_prefect_server(with_ui=True),
        ):
            pass


def test_running_server_of_the_same_user_is_found(shell, server):
    with (
        use_settings(shell.directory / "prefect", server.api_url),
        open_prefect_server(with_ui=False) as found,
    ):
        assert (found.api_url, found.password) == (server.api_url, server.password)


def test_server_of_another_user_is_rejected(server, tmp_path):
    with (
        use_settings(tmp_path, server.api_url),
        pytest.raises(InputError, match="set PREFECT_API_AUTH_STRING"),
        open_prefect_server(with_ui=False),
    ):
        pass


def test_serve_does_not_join_an_unknown_server_at_the_default_address(server, tmp_path, monkeypatch):
    monkeypatch.setattr("layoutsynth.flows.server.DEFAULT_API_URL", server.api_url)
    with (
        use_settings(tmp_path),
        pytest.raises(InputError, match="already in use"),
        open_prefect_server(with_ui=True),
    ):
        pass
