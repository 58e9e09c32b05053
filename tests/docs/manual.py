"""The manual's pages, taken apart."""

import re
import shlex
from dataclasses import dataclass

from programs import ROOT

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.M | re.S)


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    def commands(self):
        """Of a `console` block, the lines after a prompt."""
        text = self.text.replace("\\\n", "")
        lines = re.findall(r"^\$ (.*)", text, re.M) if self.language == "console" else text.splitlines()
        commands, pending = [], ""
        for line in lines:
            pending += line + "\n"
            try:
                if words_of(pending):
                    commands.append(pending.strip())
                pending = ""
            except ValueError:  # A quotation goes on in the next line.
                pass
        assert not pending, f"{self} ends inside a quotation"
        return commands

    @property
    def is_shell(self):
        return self.language in ("sh", "console")


def words_of(command):
    return shlex.split(command, comments=True)


def text_of(page):
    return (ROOT / page).read_text()


def blocks_of(page):
    text = text_of(page)
    return [
        Block(
            page, text.count("\n", 0, found.start()) + 1, found[2], re.sub(rf"(?m)^{found[1]}", "", found[3])
        )
        for found in FENCE.finditer(text)
    ]


def prose_of(page):
    return FENCE.sub("", text_of(page))


def quoted_in(*pages):
    """What stands between backticks."""
    return [" ".join(code.split()) for page in pages for code in re.findall(r"`([^`]+)`", prose_of(page))]


BLOCKS = [block for page in PAGES for block in blocks_of(page)]
