"""Chooses the columns of a readings table that hold energy, and the direction of each.

Every column of numbers is used, or left out for a reason that goes in the receipt, or else asked about.
"""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from meterlens_gateway.imports.readers import words
from meterlens_gateway.imports.readers.journal import Journal
from meterlens_gateway.imports.readers.refusals import NoData, OptionNeeded, listed, needs_values, quoted
from meterlens_gateway.imports.readers.roles.columns import Measure
from meterlens_gateway.imports.readers.roles.contents import same_values
from meterlens_gateway.imports.readers.roles.rival_columns import MAX_COMPARED_COLUMNS, Rivals
from meterlens_gateway.imports.readers.tables.table import Table
from meterlens_gateway.imports.readers.units import is_extreme, is_other_quantity
from meterlens_gateway.imports.readers.words import Direction, fold
from meterlens_shared.schemas.data.imports import ReadOptions, Receipt

NONE = "none"  # as `import_columns`, `export_columns`, `import_values` or `export_values`
Chosen = list[tuple[Measure, Direction]]


def named_columns(table: Table, wide: list[Measure], options: ReadOptions) -> Chosen:
    """Look up the columns that `import_columns` and `export_columns` name."""
    chosen: dict[str, tuple[Measure, Direction]] = {}
    named: dict[Direction, list[str]] = {"import": options.import_columns, "export": options.export_columns}
    for direction, names in named.items():
        for name in (name for name in names if name != NONE):
            measure = next((each for each in wide if name in (each.name, measure_name(table, each))), None)
            if measure is None:
                key = table.key_of(name, f"{direction}_columns")
                measure = Measure(table.names[key], [key])
            if measure.keys[0] in chosen:
                raise OptionNeeded(f"Column {quoted(name)} is named twice.", f"{direction}_columns", "other columns")
            chosen[measure.keys[0]] = measure, direction
    return list(chosen.values())


def measure_name(table: Table, measure: Measure) -> str:
    """Name a measure by its column, or by its first and last."""
    first = table.names[measure.keys[0]]
    return f"{first} ... {table.names[measure.keys[-1]]}" if len(measure.keys) > 1 else first


class ColumnChooser:
    """Settles the directions that the options leave open. `hint` is added to its questions."""

    def __init__(
        self, table: Table, rivals: Rivals, options: ReadOptions, journal: Journal[Receipt], hint: str
    ) -> None:
        self._table = table
        self._rivals = rivals
        self._contents = rivals.contents
        self._options = options
        self._journal = journal
        self._hint = hint

    def choose(self, candidates: list[Measure], named: Chosen) -> Chosen:
        """Choose the measures to read, given those that the options name."""
        free = self._electric(candidates, [measure for measure, _ in named])
        pools = {
            direction: [each for each in free if each.direction == direction]
            for direction in (None, *get_args(Direction))
        }
        imports = [measure for measure, direction in named if direction == "import"]
        exports = [measure for measure, direction in named if direction == "export"]
        if not self._options.export_columns:
            exports = self._reduce(pools["export"], "export")
        if not self._options.import_columns:
            imports = self._choose_imports(pools, exports)
        chosen: Chosen = [(each, "import") for each in imports]
        chosen += [(each, "export") for each in exports]
        if any(each.direction == "net" for each in imports):
            chosen = self._with_net_imports(imports, exports) + chosen[len(imports) :]
            self._rivals.leave_out(pools["generation"], "generation, beside net energy")
        elif exports:
            self._rivals.leave_out(pools["generation"], "generation, beside export")
            self._rivals.leave_out(pools["net"] if imports else [], "net, beside import and export")
        elif not self._options.export_columns:
            chosen += self._find_exports(pools, imports)
        used = [measure for measure, _ in chosen]
        self._rivals.leave_out([each for each in free if each not in used], "not among the columns named")
        if not chosen:
            raise self._question("The options leave no column to read.", "import", candidates)
        return chosen

    def _electric(self, candidates: list[Measure], named: list[Measure]) -> list[Measure]:
        """Leave out what cannot be energy in the form that is being read."""
        rivals = self._rivals
        free = rivals.without(
            candidates,
            lambda each: is_other_quantity(each.name) or is_other_quantity(each.cell_unit),
            "not active electricity",
        )
        if not free and not named:
            found = f" It has {listed(each.name for each in candidates)}." if candidates else ""
            raise NoData(f"No column holds numbers of active electricity.{found} Name one with `import_columns`.")
        if any(each.slots for each in (*free, *named)):
            free = rivals.without(free, lambda each: not each.slots, "beside a column for each time of day")
        if not named and all(map(self._is_extreme, free)):
            raise self._question("A maximum or minimum gives no energy, and the file has nothing else.", "import", free)
        free = rivals.without(free, self._is_extreme, "a maximum or minimum")
        free = rivals.narrowed(free, lambda each: words.COMPARISON.search(fold(each.name)), "a figure to compare with")
        return rivals.without_non_energy(self._in_wanted_form(free, named), named)

    def _is_extreme(self, measure: Measure) -> bool:
        """Tell whether a measure is a maximum or minimum, as the demand of a day or a bill is unless it says not."""
        name = fold(measure.name)
        is_demand = "demand" in name and measure.unit and measure.unit.is_power and not words.MEAN.search(name)
        return is_extreme(measure.name) or bool(is_demand and self._contents.timing.dates_only)

    def _in_wanted_form(self, free: list[Measure], named: list[Measure]) -> list[Measure]:
        """Where a table has both registers and values per interval, keep those that `values` asks for."""
        everything = [*free, *named]
        energy = [each for each in everything if each.unit or each.direction or words.ENERGY.search(fold(each.name))]
        totals = [each for each in everything if words.REGISTER.search(fold(each.name))]
        others = [each for each in energy or everything if each not in totals]
        if (
            not totals
            and len({each.direction or "import" for each in everything}) < len(everything) <= MAX_COMPARED_COLUMNS
        ):
            totals = [each for each in everything if self._contents[each].is_running_total]
            others = [each for each in others if self._contents[each].goes_both_ways]
        if not totals or not others:
            return free
        if self._options.values == "register":
            # In a direction that has no register, the values are asked about when they are read.
            directions = {each.direction or "import" for each in totals}
            unwanted = [each for each in others if (each.direction or "import") in directions]
            return self._rivals.without(free, unwanted.__contains__, "values per interval, beside a register")
        if self._options.values is None and not named and all(each.unit and each.unit.is_power for each in others):
            cause = f"{quoted(totals[0].name)} is a register, and the power beside it may be of one instant."
            raise needs_values(cause)
        kept = self._rivals.without(free, totals.__contains__, "a register, beside values per interval")
        exports = [each for each in free if each.direction == "export"]
        if exports and not self._options.export_columns and not any(each in kept for each in exports):
            if self._options.values is None:
                raise needs_values(f"Export is given only as a register, in {quoted(exports[0].name)}.")
            self._journal.warn(
                f"{quoted(exports[0].name)} was left out, since it is a register and `values` is interval."
            )
        return kept

    def _choose_imports(self, pools: dict[Direction | None, list[Measure]], exports: list[Measure]) -> list[Measure]:
        directed = pools["import"]
        undirected = pools[None]
        nets = pools["net"]
        if directed and exports:
            undirected = self._rivals.without(
                undirected,
                lambda each: self._is_balance(each, directed, exports),
                "the sum or difference of import and export",
            )
        imports = self._reduce(sorted(directed + undirected, key=lambda each: int(each.keys[0])), "import", nets)
        if not nets or (imports and exports):
            return imports
        if not imports:
            # Beside export, a net column that is never negative may as well be import.
            if not all(self._contents[each].is_zero for each in exports) and not self._is_signed(nets):
                raise self._question(
                    "It is not clear whether export has been taken off the net energy.", "import", nets
                )
            return self._reduce(nets, "import")
        if pools["generation"] or not (
            self._rivals.repeats(nets[0], imports) or (directed and self._is_within(nets, imports))
        ):
            raise self._question("Several columns may hold the energy of import.", "import", imports + nets)
        return imports

    def _with_net_imports(self, imports: list[Measure], exports: list[Measure]) -> Chosen:
        is_net = not exports or self._is_signed(imports)
        return [(each, "net" if is_net else "import") for each in imports]

    def _find_exports(self, pools: dict[Direction | None, list[Measure]], imports: list[Measure]) -> Chosen:
        """Look for export among the columns that are not named as such."""
        rivals = self._rivals
        maybe = [each for each in pools[None] if each not in imports and each.keys[0] not in rivals.left_out]
        nets = pools["net"]
        if imports:
            is_energy = any(each.unit and not each.unit.is_power for each in imports)
            maybe = rivals.without(maybe, lambda each: self._contents[each].is_zero, "empty or zero in every row")
            maybe = rivals.without(maybe, lambda each: rivals.repeats(each, imports), "the same energy again")
            maybe = rivals.without(
                maybe, lambda each: is_energy and each.unit and each.unit.is_power, "power, beside energy"
            )
            maybe = rivals.without(
                maybe,
                lambda each: self._contents.never_pauses(each, imports),
                "not named, and not export, since it never pauses",
            )
            if len(imports) == 1 and len(maybe) > 1 and rivals.repeats(imports[0], maybe):
                maybe = rivals.without(maybe, lambda _: True, f"a part of {quoted(imports[0].name)}")
            nets = rivals.without(nets, lambda each: rivals.repeats(each, imports), "the same energy again")
        if maybe:
            raise self._question("Other columns may hold the energy of export.", "export", maybe + pools["generation"])
        if pools["generation"]:
            return [(each, "generation") for each in self._reduce(pools["generation"], "export")]
        if imports and nets and self._is_within(nets, imports):
            return [(each, "net") for each in self._reduce(nets, "export")]
        return []

    def _reduce(self, pool: list[Measure], channel: str, also_offered: Sequence[Measure] = ()) -> list[Measure]:
        if (reduced := self._rivals.reduce(pool)) is None:
            rivals = [each for each in (*pool, *also_offered) if each.keys[0] not in self._rivals.left_out]
            raise self._question(f"Several columns may hold the energy of {channel}.", channel, rivals)
        return reduced

    def _is_signed(self, measures: list[Measure]) -> bool:
        return any(self._contents[each].low < 0 for each in measures)

    def _is_within(self, nets: list[Measure], imports: list[Measure]) -> bool:
        """Tell whether net energy is nowhere above import, so that their difference can be export."""
        imported = self._contents.sum_of(imports)
        net = self._contents.sum_of(nets)
        return net.shape == imported.shape and same_values(np.maximum(net, imported), imported)

    def _is_balance(self, measure: Measure, imports: list[Measure], exports: list[Measure]) -> bool:
        imported = self._contents.sum_of(imports)
        exported = self._contents.sum_of(exports)
        sample = self._contents[measure].sample
        return imported.shape == exported.shape and any(
            same_values(sample, imported + sign * exported) for sign in (1, -1)
        )

    def _question(self, cause: str, channel: str, measures: list[Measure]) -> OptionNeeded:
        names = [
            measure_name(self._table, each) if each.slots else self._table.choices(each.keys)[0] for each in measures
        ]
        remedy = f"those to be summed, of {listed(names)}, or to {NONE}"
        return OptionNeeded(cause, f"{channel}_columns", remedy, [*names, NONE], self._hint)
