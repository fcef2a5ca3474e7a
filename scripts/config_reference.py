"""Write docs/config.md from the config classes. A test fails when the page is out of date."""

import dataclasses
import re
from pathlib import Path

from discover_tf.config import Crop, DiscoverConfig, LibraryConfig, PINNConfig, Relation
from discover_tf.config.presets import PRESETS

PAGE = Path(__file__).parents[1] / "docs" / "config.md"
INTRODUCTION = """# Configuration

<!-- Written by scripts/config_reference.py from discover_tf/config. -->

```python
config = kd.DiscoverConfig(seed=1, library={"operators": ["add", "mul", "diff_x", "diff2_x"]})
config = kd.DiscoverConfig.chafee_preset(seed=42).replace(attention=False)
model = kd.Model(batch_size=1000)  # with no config, keywords change the `auto` preset
```

On the command line: `--preset NAME` and `--set FIELD=VALUE`. `result.config` has the values that
were used. [method.md](method.md) explains the scoring fields. A `Function`, `CustomOperator` or
`Extension` is an object of yours or its import path; see [Extending](extending.md).
"""


def cell(value: object) -> str:
    return f"`{value}`".replace("|", r"\|")


def fields_table(settings: type) -> str:
    lines = [
        f"## {settings.__name__}",
        "",
        "| Field | Type | Default | Meaning |",
        "|---|---|---|---|",
    ]
    defaults = settings()
    for field in dataclasses.fields(settings):
        kind = field.type.__name__ if type(field.type) is type else str(field.type)
        kind = re.sub(r"Optional\[(.*)\]", r"\1 | None", re.sub(r"(\w+\.)+(?=\w)", "", kind))
        kind = re.sub(r"^Union\[(.*), (\w+)\]$", r"\1 | \2", kind)
        default = getattr(defaults, field.name)
        shown = (
            f"{type(default).__name__}()" if dataclasses.is_dataclass(default) else repr(default)
        )
        lines.append(
            f"| `{field.name}` | {cell(kind)} | {cell(shown)} | {field.metadata['meaning']} |"
        )
    return "\n".join(lines) + "\n"


def presets_table() -> str:
    lines = ["## Presets", "", "| Name | Fields that it sets |", "|---|---|"]
    for name, fields in PRESETS.items():
        base = (
            "paper-chafee-infante" if name.startswith("paper") else "chafee" * (name == "burgers")
        )
        inherited = PRESETS[base] if base and base != name else {}
        changes = [
            f"`{k}={v!r}`" for k, v in fields.items() if k not in inherited or inherited[k] != v
        ]
        lines.append(f"| `{name}` | {', '.join([f'As `{base}`'] * bool(inherited) + changes)} |")
    return "\n".join(lines) + "\n"


def page() -> str:
    tables = map(fields_table, (DiscoverConfig, LibraryConfig, Relation, Crop, PINNConfig))
    return "\n".join([INTRODUCTION, *tables, presets_table()])


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
