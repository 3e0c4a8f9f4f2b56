"""The provider block, the environment that completes it, and the local server to which `gcefleet run` may send it."""

import os
from typing import Any

from gcefleet import __version__
from gcefleet.client.settings import ExternalIdentity, Settings
from gcefleet.client.urls import recorder_in
from gcefleet.compute.links import name_of, region_of
from gcefleet.compute.resource import DELETION_POLICIES
from gcefleet.model import Block, Bool, Defaults, Enum, Field, Many, Map, Str, StrList
from gcefleet.model.checks import at_most_one, matches
from gcefleet.model.resource import check_duration, seconds
from gcefleet.model.schema import block_body
from gcefleet.terraform.values import UNKNOWN, Attribute, DiagnosticError, Schema, is_known, without_unknowns

_NAMES = """
access_approval access_context_manager active_directory alloydb apigee apihub apikeys app_engine apphub
artifact_registry assured_workloads backup_dr beyondcorp big_query biglake biglake_iceberg bigquery_analytics_hub
bigquery_connection bigquery_data_transfer bigquery_datapolicy bigquery_datapolicyv2 bigquery_reservation bigtable
billing_budgets billing binary_authorization blockchain_node_engine certificate_manager ces chronicle cloud_asset
cloud_billing cloud_build cloud_functions cloud_identity cloud_ids cloud_quotas cloud_resource_manager cloud_run
cloud_run_v2 cloud_scheduler cloud_security_compliance cloud_tasks cloudbuildv2 clouddeploy clouddomains
cloudfunctions2 colab composer contact_center_insights container_analysis container_attached container_aws
container_azure container core_billing data_catalog data_fusion data_lineage data_loss_prevention data_pipeline
database_migration_service dataflow dataform dataplex dataproc dataproc_gdc dataproc_metastore datastream
deployment_manager developer_connect dialogflow dialogflow_cx discovery_engine dns document_ai document_ai_warehouse
edgecontainer edgenetwork essential_contacts eventarc filestore firebase_app_check firebase_app_hosting
firebase_data_connect firebase_remote_config firebaserules firestore gemini gke_backup gke_hub2 gke_hub gkeonprem
healthcare hypercomputecluster iam2 iam3 iam_beta iam_credentials iam iam_workforce_pool iap identity_platform
integration_connectors integrations kms logging looker lustre managed_kafka memcache memorystore migration_center
ml_engine model_armor model_armor_global monitoring netapp network_connectivity network_connectivityv1
network_management network_security network_services notebooks observability oracle_database org_policy os_config
os_config_v2 os_login parallelstore parameter_manager parameter_manager_regional privateca privileged_access_manager
public_ca pubsub pubsub_lite recaptcha_enterprise redis resource_manager3 resource_manager resource_manager_v3
secret_manager secret_manager_regional secure_source_manager security_center security_center_management
security_center_v2 securityposture service_directory service_management service_networking service_usage
site_verification source_repo spanner sql storage_batch_operations storage_control storage storage_insights
storage_transfer tags tags_location transcoder vector_search vertex_ai vmwareengine vpc_access workbench workflows
workload_identity workstations
"""

OTHER_ENDPOINTS = tuple(f"{service}_custom_endpoint" for service in _NAMES.split())


_UNUSED = "Accepted for the official provider's sake, and unused."


class Batching(Block):
    enable_batching = Bool(_UNUSED)
    send_after = Str(_UNUSED)


class ExternalCredentials(Block):
    audience = Str("Workload identity provider.", mode="required", check=matches(r"\S+", "one word"))
    identity_token = Str("Token from the outside identity provider.", mode="required")
    service_account_email = Str(
        "Account to act as.", mode="required", check=matches(r"[^@\s]+@[^@\s]+", "an email address")
    )


class ProviderConfig(Block):
    project = Str("Default project.")
    region = Str("Default region. Defaults to that of the zone.")
    zone = Str("Default zone.")
    default_labels = Map("Labels of every resource that has labels.")
    add_terraform_attribution_label = Bool("Add the label goog-terraform-provisioned. True by default.")
    terraform_attribution_label_addition_strategy = Enum(
        "PROACTIVE also adds that label to what exists already.", ("CREATION_ONLY", "PROACTIVE")
    )
    deletion_policy = Enum("Default deletion_policy of resources.", DELETION_POLICIES)
    ignore_rules = StrList("Ids of the plan-time rules to turn off.")

    credentials = Str("Path or JSON text of a credentials file.")
    access_token = Str("An OAuth access token, or the path of a file that holds one.")
    impersonate_service_account = Str("Account to act as.")
    impersonate_service_account_delegates = StrList("Accounts through which to reach it.")
    external_credentials = Many(ExternalCredentials, "Workload identity federation without a file.")
    scopes = StrList("OAuth scopes to ask for.")
    billing_project = Str("Project whose quota the calls use, with user_project_override.")
    user_project_override = Bool("Charge calls to billing_project's quota.")

    compute_custom_endpoint = Str(
        "Address of the API, such as http://127.0.0.1:8080/compute/v1/.",
        check=matches(r"https?://\S+", "an http or https URL"),
    )
    universe_domain = Str("Domain of the Google Cloud universe.", check=matches(r"[A-Za-z0-9.-]*", "a domain name"))
    request_timeout = Str("Time allowed for one HTTP request.", check=check_duration)
    request_reason = Str("Reason to record in audit logs.")
    poll_interval = Str(_UNUSED, check=check_duration)
    prefer_global_endpoints = Bool(_UNUSED)
    prefer_regional_endpoints = Bool(_UNUSED)
    batching = Many(Batching, _UNUSED)

    rules = (at_most_one(credentials, access_token, external_credentials),)


_ENVIRONMENT: dict[Field[Any], tuple[str, ...]] = {
    ProviderConfig.project: ("GOOGLE_PROJECT", "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT", "CLOUDSDK_CORE_PROJECT"),
    ProviderConfig.region: ("GOOGLE_REGION", "GCLOUD_REGION", "CLOUDSDK_COMPUTE_REGION"),
    ProviderConfig.zone: ("GOOGLE_ZONE", "GCLOUD_ZONE", "CLOUDSDK_COMPUTE_ZONE"),
    ProviderConfig.impersonate_service_account: ("GOOGLE_IMPERSONATE_SERVICE_ACCOUNT",),
    ProviderConfig.billing_project: ("GOOGLE_BILLING_PROJECT",),
    ProviderConfig.request_reason: ("CLOUDSDK_CORE_REQUEST_REASON",),
    ProviderConfig.compute_custom_endpoint: ("GOOGLE_COMPUTE_CUSTOM_ENDPOINT",),
}
_CREDENTIALS_ENVIRONMENT: dict[Field[Any], tuple[str, ...]] = {
    ProviderConfig.credentials: ("GOOGLE_CREDENTIALS", "GOOGLE_CLOUD_KEYFILE_JSON", "GCLOUD_KEYFILE_JSON"),
    ProviderConfig.access_token: ("GOOGLE_OAUTH_ACCESS_TOKEN",),
}
_LABELLING: tuple[Field[Any], ...] = (
    ProviderConfig.default_labels,
    ProviderConfig.add_terraform_attribution_label,
    ProviderConfig.terraform_attribution_label_addition_strategy,
)
_IDENTITY: tuple[Field[Any], ...] = (*_CREDENTIALS_ENVIRONMENT, ProviderConfig.external_credentials)
_CONNECTION: tuple[Field[Any], ...] = (
    *_IDENTITY,
    ProviderConfig.impersonate_service_account,
    ProviderConfig.impersonate_service_account_delegates,
    ProviderConfig.compute_custom_endpoint,
    ProviderConfig.universe_domain,
)
_USER_AGENT_EXTRAS = ("TF_APPEND_USER_AGENT", "GOOGLE_TERRAFORM_USERAGENT_EXTENSION")


def provider_schema() -> Schema:
    body = block_body(ProviderConfig)
    ignored = [Attribute(name, "string", _UNUSED, optional=True) for name in OTHER_ENDPOINTS]
    return Schema(body._replace(attributes=[*body.attributes, *ignored]))


def with_environment(given: ProviderConfig) -> ProviderConfig:
    config = ProviderConfig(dict(given.raw))
    own_credentials = any(given[field] for field in _IDENTITY)
    for field, variables in (_ENVIRONMENT | ({} if own_credentials else _CREDENTIALS_ENVIRONMENT)).items():
        config[field] = config[field] or next(filter(None, map(os.environ.get, variables)), None)
    if config[ProviderConfig.user_project_override] is None:
        config.user_project_override = _switch("USER_PROJECT_OVERRIDE")
    return config


def _switch(variable: str) -> bool:
    word = os.environ.get(variable, "")
    if word.lower() not in ("1", "t", "true", "0", "f", "false", ""):
        raise DiagnosticError(f"Invalid {variable}", f"{variable} must be true or false, not {word!r}.")
    return word.lower() in ("1", "t", "true")


def resource_defaults(config: ProviderConfig) -> Defaults:
    known = ProviderConfig(without_unknowns(config.raw))
    project, region, zone = (
        UNKNOWN if config[field] is UNKNOWN else name_of(config[field] or "")
        for field in (ProviderConfig.project, ProviderConfig.region, ProviderConfig.zone)
    )
    labels = {key: value for key, value in known.default_labels.items() if value is not None}
    attributed = known[ProviderConfig.add_terraform_attribution_label] is not False
    return Defaults(
        project=project,
        region=region or (region_of(zone) if isinstance(zone, str) else zone),
        zone=zone,
        labels=labels if all(is_known(config[field]) for field in _LABELLING) else UNKNOWN,
        attribution=(known.terraform_attribution_label_addition_strategy or "CREATION_ONLY") if attributed else "",
        deletion_policy=config[ProviderConfig.deletion_policy] or "DELETE",
    )


def client_settings(config: ProviderConfig, terraform_version: str) -> Settings:
    # Falling back to the default endpoint or identity would read some other world than the user's.
    for field in _CONNECTION:
        if not is_known(config[field]):
            detail = f"The provider's {field.name} is not known until apply. Apply what it depends on first."
            raise DiagnosticError("Cannot reach Compute Engine yet", detail)
    extras = [os.environ.get(variable, "").strip() for variable in _USER_AGENT_EXTRAS]
    known = ProviderConfig(without_unknowns(config.raw))
    return Settings(
        endpoint=known.compute_custom_endpoint or None,
        credentials=known.credentials or None,
        access_token=known.access_token or None,
        impersonate_service_account=known.impersonate_service_account or None,
        impersonate_delegates=known.impersonate_service_account_delegates,
        scopes=known.scopes,
        billing_project=known.billing_project or None,
        user_project_override=known.user_project_override,
        request_timeout=seconds(known.request_timeout) or Settings.request_timeout,
        request_reason=known.request_reason or None,
        universe_domain=known.universe_domain or None,
        user_agent=" ".join(filter(None, (f"Terraform/{terraform_version} gcefleet/{__version__}", *extras))),
        external_identity=_external_identity(known),
        quota_project=os.environ.get("GOOGLE_CLOUD_QUOTA_PROJECT") or None,
        recorder=recorder_in(os.environ),
    )


def _external_identity(config: ProviderConfig) -> ExternalIdentity | None:
    if not config.external_credentials:
        return None
    given, *others = config.external_credentials
    if others or not given.identity_token.strip():
        detail = "Give one external_credentials block, with an identity_token that is not empty."
        raise DiagnosticError("Invalid external_credentials", detail)
    return ExternalIdentity(given.audience, given.service_account_email, given.identity_token.strip())


_WAYS_TO_GOOGLE = (
    ProviderConfig.credentials,
    ProviderConfig.impersonate_service_account,
    ProviderConfig.impersonate_service_account_delegates,
    ProviderConfig.external_credentials,
    ProviderConfig.universe_domain,
)


def redirected(given: ProviderConfig) -> ProviderConfig:
    config = ProviderConfig(dict(given.raw))
    if endpoint := os.environ.get("GCEFLEET_ENDPOINT"):
        config.compute_custom_endpoint = endpoint
    if os.environ.get("GCEFLEET_SEALED") == "1":
        config.access_token = "sealed"
        for field in _WAYS_TO_GOOGLE:
            config[field] = None
    return config
