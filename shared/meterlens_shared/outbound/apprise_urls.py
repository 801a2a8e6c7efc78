"""Which Apprise URLs a receiver may have. Apprise can also run programs and read files, so only these pass.

An Apprise URL holds credentials. No part of one but its scheme goes into a reply, an error or the log.
"""

import logging
from typing import TYPE_CHECKING, NamedTuple

from meterlens_shared.errors import InvalidInput
from meterlens_shared.outbound.address_check import Networks, host_refusal

if TYPE_CHECKING:
    from apprise import NotifyBase

MAIL = ("mailto", "mailtos")
# Always over https.
HOSTED = (
    *("mailgun", "sendgrid"),
    *("clicksend", "msgbird", "plivo", "sinch", "sns", "twilio", "vonage"),
    *("dingtalk", "discord", "feishu", "gchat", "lark", "slack", "tgram", "wecombot", "workflows"),
    *("pagerduty", "pover"),
)
# Over http, or over https with an "s" at the end.
SELF_HOSTED = ("apprise", "mmost", "ntfy", "rocket", "signal", "smseagle")
SCHEMES = (*MAIL, *HOSTED, *SELF_HOSTED, *(f"{scheme}s" for scheme in SELF_HOSTED))
OPTIONS = (
    *("to", "cc", "bcc", "from", "reply", "name", "channel", "thread", "topic", "tags", "priority"),
    *("smtp", "port", "mode", "region", "method", "pa", "routeid", "api-version", "sp", "sv", "sig"),
    *("user", "pass", "password", "auth", "token", "key", "apikey", "secret"),
)


class Destination(NamedTuple):
    service: "NotifyBase"
    host: str | None  # None where the service has an address of its own
    encrypted: bool


def parse_destination(url: str) -> Destination:
    """Parse an Apprise URL without contacting anything, or raise `InvalidInput`."""
    _silence_libraries()
    import apprise  # 30 MB, which an installation that has only webhooks never needs

    scheme = scheme_of(url)
    if scheme not in SCHEMES:
        raise InvalidInput(f"`apprise_url` must have one of these schemes: {', '.join(sorted(SCHEMES))}.")
    try:
        parts = apprise.plugins.url_to_dict(url) or {}
    except ValueError:
        parts = {}
    if parts.get("qsd", {}).keys() - set(OPTIONS):
        raise InvalidInput(f"`apprise_url` may have only these options: {', '.join(sorted(OPTIONS))}.")
    asset = apprise.AppriseAsset(app_id="Meterlens", app_desc="Meterlens", http_redirects=False)
    service = apprise.Apprise.instantiate(parts, asset) if parts else None
    if service is None or (scheme in MAIL and not getattr(service, "targets", None)):
        raise InvalidInput(f"`apprise_url` is not a whole {scheme}:// URL. Check it against Apprise's page for that.")
    if scheme in MAIL:
        return Destination(service, vars(service)["smtp_host"], vars(service)["secure_mode"] != "insecure")
    if scheme in HOSTED:
        return Destination(service, None, encrypted=True)
    return Destination(service, service.host or None, encrypted=scheme not in SELF_HOSTED)


def check_apprise_url(url: str, allowed: Networks) -> None:
    """Refuse at once what could never be delivered to."""
    _, host, encrypted = parse_destination(url)
    if host and host_refusal(host.strip("[]"), encrypted, allowed):
        raise InvalidInput(
            "`apprise_url` names a private address, or a public one without encryption. Use a public server over TLS, "
            "or add its network to METERLENS_WEBHOOK_ALLOWED_NETWORKS."
        )


def scheme_of(url: str) -> str:
    return url.partition("://")[0].lower()


def _silence_libraries() -> None:
    """Keep Apprise and its HTTP library out of the log, since their warnings can quote a URL or a server's reply."""
    for name in ("apprise", "urllib3"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
