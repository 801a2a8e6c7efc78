"""Use cases for signing in and out."""

from datetime import timedelta
from hashlib import sha256

from meterlens_gateway.sign_in import repository
from meterlens_gateway.sign_in.provider import Claims
from meterlens_shared.clock import now
from meterlens_shared.errors import Forbidden
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.admin.keys import Caller, Identity, Person
from meterlens_shared.schemas.common import Page
from meterlens_shared.store.records.callers import caller_names
from meterlens_shared.web.routing import page_by_id, text_cursor


def sign_in(platform: Platform, claims: Claims) -> tuple[Person, str]:
    """Start a session with the roles of the person's groups, and return the person and the session's secret."""
    settings = platform.settings
    roles = [role for role, groups in settings.oidc_roles.items() if set(groups) & set(claims.groups)]
    digest = sha256(f"{claims.issuer} {claims.subject}".encode()).hexdigest()
    person = Person(id=f"person_{digest[:24]}", name=claims.name, email=claims.email, roles=roles, signed_in_at=now())
    with platform.records.write() as connection:
        repository.delete_expired_sessions(connection)
        if roles:
            return person, repository.start_session(connection, person, now() + timedelta(hours=settings.session_hours))
        repository.end_sessions_of(connection, person.id)
    raise Forbidden("Your account is in no group that may use Meterlens. Ask an administrator.")


def sign_out(platform: Platform, caller: Caller) -> None:
    if caller.session:
        with platform.records.write() as connection:
            repository.end_session(connection, caller.session)


def identify(platform: Platform, caller: Caller) -> Identity:
    with platform.records.read() as connection:
        name = caller_names(connection, [caller.key_id]).get(caller.key_id)
        roles = repository.get_person(connection, caller.key_id).roles if caller.session else []
    fields = caller.model_dump(exclude={"session"})
    return Identity(**fields, name=name, roles=roles, synthetic=platform.settings.synthetic_data)


def list_people(platform: Platform, search: str | None, cursor: str | None, limit: int) -> Page[Person]:
    with platform.records.read() as connection:
        return page_by_id(repository.list_people(connection, text_cursor(cursor), limit + 1, search), limit)


def end_sessions_of(platform: Platform, person_id: str) -> None:
    with platform.records.write() as connection:
        repository.get_person(connection, person_id)
        repository.end_sessions_of(connection, person_id)
