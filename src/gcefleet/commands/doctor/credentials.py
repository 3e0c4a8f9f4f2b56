"""Whether the credentials in the environment can be read, and give a token."""

import asyncio
import os
import subprocess
from pathlib import Path

from gcefleet.client import urls
from gcefleet.client.authorizer import Authorizer
from gcefleet.client.errors import ClientError
from gcefleet.client.settings import Settings
from gcefleet.commands.doctor.finding import Finding
from gcefleet.provider.config import ProviderConfig, client_settings, with_environment
from gcefleet.standin.process import python
from gcefleet.terraform.values import DiagnosticError

_VARIABLES = ("GOOGLE_OAUTH_ACCESS_TOKEN", "GOOGLE_CREDENTIALS", "GOOGLE_CLOUD_KEYFILE_JSON", "GCLOUD_KEYFILE_JSON")
_DEFAULT_VARIABLE = "GOOGLE_APPLICATION_CREDENTIALS"
_LOG_IN = "Run `gcloud auth application-default login`, or set GOOGLE_CREDENTIALS to a key file."
_OWN_BLOCK = "If your provider block has credentials of its own, pass --offline: doctor does not read them."


def check_credentials(token_seconds: int | None) -> Finding:
    """Those that a provider block without any would use."""
    subject = "Credentials"
    try:
        settings = _settings()
        endpoint = urls.endpoint(settings, "v1")
    except (ClientError, DiagnosticError) as failure:
        return Finding("fault", subject, str(failure), "Mend or unset the variable that sets it.")
    if not urls.is_private(endpoint):
        text = f"They are not sent over plain HTTP to {endpoint}."
        return Finding("fault", subject, text, "Set GOOGLE_COMPUTE_CUSTOM_ENDPOINT to https, or a loopback address.")
    given = settings.access_token or settings.credentials
    if urls.is_loopback(endpoint) and not (given or settings.impersonate_service_account):
        return Finding("ok", subject, f"none are needed or searched for, since {endpoint} is on loopback")

    source, remedy = _source()
    text = source or "no variable or file is set, which leaves a VM's metadata server"
    if settings.impersonate_service_account:
        text += f", acting as {settings.impersonate_service_account}"
        remedy += "\nThat identity needs roles/iam.serviceAccountTokenCreator on the account that it acts as."
    as_given = settings.access_token and not settings.impersonate_service_account
    if token_seconds is None and not source:
        return Finding("warning", subject, f"{text}; it was not asked.", _LOG_IN)
    if problem := _trial("load" if token_seconds is None and not as_given else "token", token_seconds or 60):
        return Finding("fault", subject, f"{text}: {problem}", remedy)
    if as_given:
        return Finding("ok", subject, f"{text}: used as it is; whether Google accepts it was not tried")
    return Finding("ok", subject, f"{text}: {'got a token' if token_seconds else 'readable; no token was asked for'}")


def _source() -> tuple[str, str]:
    """Names variables and never their values: one that was meant to be a path may be a key."""
    if names := [name for name in (*_VARIABLES, _DEFAULT_VARIABLE) if os.environ.get(name)]:
        losers = f", which wins over {' and '.join(names[1:])}" if names[1:] else ""
        return f"from {names[0]}{losers}", f"Set {names[0]} to working credentials, or unset it."
    folder = os.environ.get("CLOUDSDK_CONFIG") or Path.home() / ".config" / "gcloud"
    file = Path(folder, "application_default_credentials.json")
    return f"from {file}" if os.path.exists(file) else "", f"{_LOG_IN}\n{_OWN_BLOCK}"


def _trial(step: str, seconds: int) -> str:
    """In a process of its own, since google-auth's retries and helper programs heed no deadline."""
    command = python("gcefleet.commands.doctor", step)
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=seconds)
    except subprocess.TimeoutExpired:
        return f"no token within {seconds} s. Check the network and HTTPS_PROXY, or raise --timeout."
    if not done.returncode:
        return ""
    said = done.stdout.strip() or "the attempt failed without a reason."
    for name in (*_VARIABLES, _DEFAULT_VARIABLE):
        if value := os.environ.get(name, "").strip():
            said = said.replace(value, f"${name}")
    return said


def _settings() -> Settings:
    return client_settings(with_environment(ProviderConfig()), terraform_version="")


def attempt(step: str) -> int:
    """Loads the credentials, or gets a token as the provider would. It prints only what went wrong."""
    from gcefleet.client import credentials

    settings = _settings()
    try:
        if step == "load":
            credentials.load(settings)
        else:
            asyncio.run(Authorizer(settings).token(urls.endpoint(settings, "v1")))
    except ClientError as failure:
        print(failure)
        return 1
    return 0
