import json
import socket
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

from click.testing import CliRunner

from gcefleet.cli.main import main


def test_serves_on_a_free_port_until_terminated():
    command = [sys.executable, "-c", "from gcefleet.cli.main import main; main()", "emulator", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            endpoint = urlsplit(process.stdout.readline().strip())
            connection = HTTPConnection(endpoint.netloc, timeout=10)
            connection.request("GET", f"{endpoint.path}projects/p/global/networks/default")
            network = json.load(connection.getresponse())
            connection.close()
        finally:
            process.terminate()
        _, warnings = process.communicate()
    assert (endpoint.hostname, network["name"], process.returncode) == ("127.0.0.1", "default", 0)
    assert "no authentication" in warnings


def test_taken_port_is_one_clear_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = CliRunner().invoke(main, ["emulator", "--port", str(taken.getsockname()[1])])
    assert result.exit_code == 1
    assert result.output.startswith("Error: Cannot listen on 127.0.0.1:")
    assert result.output.count("\n") == 1
    assert "--port" in result.output


def test_an_empty_host_is_not_taken_for_every_address():
    result = CliRunner().invoke(main, ["emulator", "--port", "0", "--host", ""])
    assert result.exit_code == 2
    assert "'--host': it is empty" in result.output
