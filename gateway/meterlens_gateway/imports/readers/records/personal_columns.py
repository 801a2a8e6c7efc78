"""Finds the columns of contact data, identifiers and consent, which must not become a model's inputs."""

import re
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from meterlens_gateway.imports.readers.refusals import OptionNeeded, listed
from meterlens_gateway.imports.readers.tables.cells import as_text, is_blank, parse_yes_no
from meterlens_gateway.imports.readers.tables.table import Table
from meterlens_gateway.imports.readers.words import any_word, fold
from meterlens_shared.schemas.data.imports import ReadOptions, RecordKind

Role = Literal["given", "family", "name", "street", "locality", "phone", "email", "identifier", "opt_out", "opt_in"]

_PEOPLE = "full customer contact account holder owner tenant occupant resident respondent landlord billing company"
# In order: the first that matches a folded header gives its role.
_HEADERS: dict[Role, re.Pattern[str]] = {
    "opt_out": any_word("opt(?:ed)?_out do_not_(?:contact|call|e?_mail|profile|market) dnc unsubscribed?", "拒绝 退订"),
    "opt_in": any_word("opt(?:ed)?_in consent\\w* gdpr marketing profiling contactable", "einwillig zustimm 同意 授权"),
    "identifier": any_word(
        "date_of_birth birth_(?:date|day) dob iban sort_code (?:bank|card)_(?:account|number|no) ssn passport password "
        "(?:national|tax)_(?:id|insurance) social_security (?:ip|mac)_address account_(?:number|no) salutation",
        "geburtsdatum 身份证 出生日期 生日 银行账号",
    ),
    "phone": any_word(r"\w*phone\d? mobile? cell tel fax landline contact_(?:number|no) handy", "telefon 电话 手机"),
    "given": any_word("(?:first|given|fore|middle)_names? initials prenom nombre voornaam 名", "vorname"),
    "family": any_word("(?:last|family|sur|maiden)_name nom apellidos? cognome achternaam 姓", "nachname"),
    "name": any_word(f"(?:{'|'.join(_PEOPLE.split())})_name account_holder contact_person", "姓名 联系人 户主"),
    "street": any_word(
        r"address\d? addr\d? street\d? house_(?:number|no|name) flat_(?:number|no) adresse direccion indirizzo",
        "strasse hausnummer 地址 住址 门牌",
    ),
    "locality": any_word("city town post(?:al)?_code zip(?:_code)? plz ort", "邮编 城市"),
}
_SECOND_ADDRESS = any_word("mail(?:ing)? bill(?:ing)? postal_address correspondence forwarding previous")
_EMAIL = r"^[^@\s]+@[^@\s]+\.\w+$"
_INTERNATIONAL_PHONE = r"^\+\d[\d ()-]{8,}$"
_SAMPLE_ROWS = 1000


@dataclass
class PersonalColumns:
    """What becomes of a table's personal columns, which are given by their keys."""

    roles: dict[str, Role]
    contact: dict[str, list[str]] = field(default_factory=dict)  # the columns that make up each contact field
    consent: str | None = None
    yes_opts_out: bool = True

    @property
    def keys(self) -> list[str]:
        contact = (key for keys in self.contact.values() for key in keys)
        return sorted({*self.roles, *contact, *filter(None, [self.consent])}, key=int)

    def field_of(self, key: str) -> str | None:
        if key == self.consent:
            return "opted_out"
        return next((name for name, keys in self.contact.items() if key in keys), None)


def find_personal_columns(
    table: Table, frame: pl.DataFrame, kind: RecordKind, fields: dict[str, str], options: ReadOptions
) -> PersonalColumns:
    """Sort the columns that are none of `fields`. Ask about any that may hold a customer's consent."""
    kept = {table.key_of(name, "attribute_columns") for name in options.attribute_columns}
    others = [key for key in table.names if key not in fields.values() and key not in kept]
    found = {key: _role(table.names[key], frame[key]) for key in others}
    roles = {key: role for key, role in found.items() if role}
    has_street = "address" in fields or "street" in roles.values()
    # A meter's address is its own, and a town without a street singles nobody out.
    harmless = {"street", "locality"} if kind == "meters" else set() if has_street else {"locality"}
    personal = PersonalColumns({key: role for key, role in roles.items() if role not in harmless})
    if kind == "customers":
        personal.contact = _contact_columns(table, personal.roles, fields)
    if kind in ("customers", "opt_outs") and "opted_out" not in fields:
        personal.consent, personal.yes_opts_out = _consent_column(table, personal.roles, options)
    return personal


def contact_field(name: str, parts: list[pl.Series]) -> pl.Series:
    """Join a name's or an address's parts. Of several phones or e-mail addresses, take the first that is given."""
    texts = [as_text(part).replace("", None) for part in parts]
    if name in ("phone", "email"):
        return pl.select(pl.coalesce(texts)).to_series()
    joined = pl.concat_str(texts, separator=" " if name == "name" else ", ", ignore_nulls=True)
    return pl.select(joined).to_series().replace("", None)


def _role(header: str, cells: pl.Series) -> Role | None:
    """Judge a column by its header and its cells, since `Has a mobile phone` with yes and no is no phone number."""
    text = as_text(cells.drop_nulls().head(_SAMPLE_ROWS))
    text = text.filter(~is_blank(text))

    def mostly(matches: pl.Series) -> bool:
        return 2 * matches.sum() > len(text)

    if mostly(text.str.contains(_EMAIL)):
        return "email"
    if mostly(text.str.contains(_INTERNATIONAL_PHONE)):
        return "phone"
    is_yes_no = mostly(parse_yes_no(text).is_not_null())
    is_worded_answer = is_yes_no and not mostly(text.str.contains(r"^\d"))
    fits: dict[Role, bool] = {"phone": mostly(text.str.count_matches(r"\d") >= 6), "opt_out": True, "opt_in": True}
    named = (role for role, words in _HEADERS.items() if words.search(fold(header)))
    return next((role for role in named if fits.get(role, not is_worded_answer)), None)


def _contact_columns(table: Table, roles: dict[str, Role], fields: dict[str, str]) -> dict[str, list[str]]:
    """Choose the columns of each contact field, beginning with any that bears the field's own name."""

    def having(*wanted: Role) -> list[str]:
        return [key for role in wanted for key, own in roles.items() if own == role]

    def own(name: str) -> list[str]:
        return [fields[name]] if name in fields else []

    whole_name = own("name") or having("name")[:1]
    given = having("given")
    family = having("family")
    # Beside only one part of a name, `Name` is the other part.
    name = whole_name if whole_name and bool(given) == bool(family) else [*given, *whole_name, *family]
    if family and fold(table.names[family[0]]) == "姓":
        name.reverse()
    address = [*own("address"), *having("street", "locality")]
    second = {key for key in having("street", "locality") if _SECOND_ADDRESS.search(fold(table.names[key]))}
    if own("address") or set(having("street")) - second:
        address = [key for key in address if key not in second]
    chosen = {"name": name, "address": address}
    chosen |= {"phone": own("phone") + having("phone"), "email": own("email") + having("email")}
    return {field_name: keys for field_name, keys in chosen.items() if keys}


def _consent_column(table: Table, roles: dict[str, Role], options: ReadOptions) -> tuple[str | None, bool]:
    """Find the column that records the choice about profiling, and whether a yes in it opts out."""
    answers = {"opt_out": options.opt_out_column, "opt_in": options.opt_in_column}
    for role, answer in answers.items():
        if answer not in (None, "none"):
            return table.key_of(answer or "", f"{role}_column"), role == "opt_out"
    for role, answer in answers.items():
        if answer is None and (choices := table.choices(key for key in roles if roles[key] == role)):
            meaning = "a yes opts a customer out of" if role == "opt_out" else "a no opts a customer out of"
            remedy = f"the column in which {meaning} profiling, or to `none`"
            raise OptionNeeded(f"{listed(choices)} may record consent.", f"{role}_column", remedy, [*choices, "none"])
    return None, True
