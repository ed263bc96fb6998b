"""The call that fits a design's filled sheet, which cannot itself say what it was designed for."""

import shlex
from dataclasses import dataclass

from fewtrials.space.space import Space


@dataclass(frozen=True, eq=False)
class FitCall:
    space: Space
    model: str
    outcome: str | None
    groups: dict[str, str]  # the headings of `block` and `plot`, where they are others than those
    beside: bool  # the table has columns that are no factors

    def in_python(self) -> str:
        options = {name: repr(value) for name, value in self._plain.items()}
        if self.space.mixture is not None:
            options["mixture"] = f"({list(self.space.mixture.names)!r}, {self.space.mixture.total:.15g})"
        if self.space.forbid:
            options["forbid"] = repr(list(self.space.forbid))
        if (logs := self._log_ranges) or self.beside:
            ranges = {name: f"ft.Range({low}, {high}, log=True)" for name, (low, high) in logs.items()}
            entries = (f"{name!r}: {ranges.get(name)}" for name in self.space.names)
            options["factors"] = "{" + ", ".join(entries) + "}"
        outcome = "OUTCOME" if self.outcome is None else repr(self.outcome)
        return f"ft.fit({', '.join(['table', outcome, *(f'{name}={x}' for name, x in options.items())])})"

    def in_shell(self, file: str) -> str:
        options = list(self._plain.items())
        if self.space.mixture is not None:
            options.append(
                ("mixture", f"{'+'.join(self.space.mixture.names)}={self.space.mixture.total:.15g}")
            )
        options += [("forbid", condition) for condition in self.space.forbid]
        if (logs := self._log_ranges) or self.beside:
            ranges = {name: f"{name}={low:.15g}..{high:.15g}:log" for name, (low, high) in logs.items()}
            options += [("factors", ranges.get(name, name)) for name in self.space.names]
        words = [word for name, value in options for word in (f"--{name}", value)]
        return shlex.join(["fewtrials", "fit", file, self.outcome or "OUTCOME", *words])

    @property
    def _plain(self) -> dict[str, str]:
        model = self.model
        if model == "independent":
            model = "*".join(
                f"C({name if name.isidentifier() else f'`{name}`'})" for name in self.space.names
            )
        return ({} if model == "main" else {"model": model}) | self.groups

    @property
    def _log_ranges(self) -> dict[str, tuple[float, float]]:
        return {f.name: (f.range.low, f.range.high) for f in self.space.factors if f.range and f.range.log}
