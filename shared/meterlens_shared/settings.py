"""Configuration, from environment variables that start with `METERLENS_`."""

from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import AnyUrl, Field, HttpUrl, IPvAnyNetwork, Secret, SecretStr, UrlConstraints, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

ServiceName = Literal["traits", "recommender", "ebike-monitor", "nilm", "load-forecast"]
SERVICES: tuple[ServiceName, ...] = get_args(ServiceName)
Role = Literal["agent", "safety", "planner", "campaigns", "steward", "admin"]
MIB = 2**20
GIB = 2**30
MqttUrl = Annotated[AnyUrl, UrlConstraints(allowed_schemes=["mqtt", "mqtts"], host_required=True)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="METERLENS_", env_ignore_empty=True, hide_input_in_errors=True)

    data_dir: Path = Path("meterlens-data")
    database_url: str | None = Field(None, repr=False)
    redis_url: str | None = Field(None, repr=False)
    state_cluster_url: str | None = Field(None, repr=False)
    service_urls: dict[ServiceName, str] = {name: f"http://{name}:8000" for name in SERVICES}

    admin_key: SecretStr | None = None
    internal_secret: SecretStr | None = Field(None, min_length=16)
    source_key: SecretStr | None = Field(None, min_length=16)
    metrics_token: SecretStr | None = Field(None, min_length=16)

    public_url: HttpUrl | None = None
    oidc_issuer: str | None = Field(None, pattern=r"^(https://|http://(127\.0\.0\.1|localhost)([:/]|$))")
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_scopes: str = Field("openid profile email", pattern=r"\bopenid\b")
    oidc_groups_claim: str = "groups"
    oidc_roles: dict[Role, list[str]] = {}
    session_hours: float = Field(10, gt=0, le=24 * 30)

    view_deadline_s: float = Field(5, gt=0)
    service_timeout_s: float = Field(60, gt=0)
    rate_limit_per_minute: int = Field(120_000, gt=0)
    meter_rate_limit_per_minute: int = Field(6_000, gt=0)
    max_requests_in_flight: int = Field(256, gt=0)
    answer_cache_mib: int = Field(32, ge=0)
    max_upload_bytes: int = Field(16 * GIB, gt=0)

    worker_processes: int = Field(2, gt=0)
    job_lease_s: float = Field(45, gt=0)
    max_queued_jobs: int = Field(1000, gt=0)
    shard_size: int = Field(250, gt=0)
    undo_days: int = Field(30, ge=0, le=36_500)
    power_retention_days: int | None = Field(None, gt=0)

    source_folders: list[Path] = []
    webhook_allowed_networks: list[IPvAnyNetwork] = []
    ebike_shadow_mode: bool = False
    ebike_self_learning: bool = False
    ebike_held_state_mib: int = Field(256, ge=0)
    mqtt_url: Secret[MqttUrl] | None = None
    mqtt_client_id: str = Field("meterlens", min_length=1)
    mqtt_topic_prefix: str = Field("meterlens", pattern=r"^[^+#$/]+(/[^+#/]+)*$")

    synthetic_data: bool = False
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"

    @model_validator(mode="after")
    def _check_sign_in(self) -> Self:
        needed = ("public_url", "oidc_client_id", "oidc_roles")
        if self.oidc_issuer and (missing := [name for name in needed if not getattr(self, name)]):
            raise ValueError(f"sign-in also needs {', '.join(f'METERLENS_{name.upper()}' for name in missing)}")
        return self
