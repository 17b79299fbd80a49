"""The fenced blocks of a Markdown page, each with the comment that may stand on the line before it."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

FENCE = re.compile(
    r"^(?: *<!-- (?P<mark>[a-z ]+)(?:: (?P<detail>[^\n]+))? -->\n)?"
    r" *(?P<fence>```+|~~~+)(?P<language>[^\n]*)\n(?P<text>.*?)^ *(?P=fence)$",
    re.MULTILINE | re.DOTALL,
)


@dataclass
class Block:
    place: str
    language: str
    text: str
    mark: str
    detail: str


def blocks_of(page: Path) -> list[Block]:
    text = page.read_text()
    if re.search("```|~~~", FENCE.sub("", text)):
        raise ValueError(f"{page} has a fence that is not closed, or does not start its line")
    return [
        Block(
            place=f"{page.name}:{len(text[: found.start('text')].splitlines())}",
            language=found["language"],
            text=textwrap.dedent(found["text"]),
            mark=found["mark"] or "",
            detail=found["detail"] or "",
        )
        for found in FENCE.finditer(text)
    ]
