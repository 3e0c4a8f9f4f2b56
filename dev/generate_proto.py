"""Regenerate the plugin's protobuf module and its type stubs. Run it as `make proto`."""

import re
import subprocess
import sys
from pathlib import Path

SOURCES = Path(__file__).resolve().parent.parent / "src"
PROTO = "gcefleet/terraform/plugin/protocol.proto"

# protoc makes its output refuse every runtime older than itself, although a plain proto3 file needs nothing new.
VERSION_CHECK = re.compile(
    r"^from google\.protobuf import runtime_version.*?\n"
    r"|^_runtime_version\.ValidateProtobufRuntimeVersion\(.*?^\)\n"
    r"|^# Protobuf Python Version.*?\n",
    re.MULTILINE | re.DOTALL,
)


def main() -> None:
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "--proto_path=.", "--python_out=.", "--pyi_out=.", PROTO]
    subprocess.run(protoc, cwd=SOURCES, check=True)
    module = SOURCES / PROTO.replace(".proto", "_pb2.py")
    module.write_text(VERSION_CHECK.sub("", module.read_text()))


if __name__ == "__main__":
    main()
