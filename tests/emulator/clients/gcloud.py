"""Runs `gcloud compute` against an emulator, and against nothing else."""

import json
import os
import shlex
import subprocess


class GcloudError(Exception):
    pass


class Gcloud:
    def __init__(self, program, emulator, folder):
        self._program = program
        self._emulator = emulator
        self._settings = {
            "CLOUDSDK_CONFIG": str(folder / "gcloud"),
            "CLOUDSDK_AUTH_ACCESS_TOKEN": "unused",
            "CLOUDSDK_CORE_PROJECT": "p",
            "CLOUDSDK_COMPUTE_ZONE": "us-central1-a",
            "CLOUDSDK_CORE_CHECK_GCE_METADATA": "false",
            "CLOUDSDK_CORE_DISABLE_USAGE_REPORTING": "true",
            "CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK": "true",
            "CLOUDSDK_CORE_DISABLE_PROMPTS": "true",
            "CLOUDSDK_SURVEY_DISABLE_PROMPTS": "true",
        }

    def __call__(self, command, beta=False):
        return json.loads(self.text(f"{command} --format=json", beta) or "null")

    def text(self, command, beta=False):
        endpoint = self._emulator.endpoint.replace("/v1/", "/beta/" if beta else "/v1/")
        environment = os.environ | self._settings | {"CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE": endpoint}
        words = [self._program, *["beta"] * beta, "compute", *shlex.split(command)]
        done = subprocess.run(
            words, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120
        )
        if done.returncode:
            raise GcloudError(f"{command}: {done.stderr}")
        return done.stdout
