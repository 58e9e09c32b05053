"""The commands and flags that the project's programs offer."""

import re
import subprocess
from functools import cache

from offramp_train.cli import parser as training_parser
from programs import BUILD, ROOT

FLAG = r"(?<![\w-])--[a-z][a-z0-9-]*"


def help_of(program, *command):
    return subprocess.check_output([BUILD / "bin" / program, *command, "--help"], text=True)


@cache
def commands_of(program):
    """Each command's flags, by its name."""
    if program == "offramp-train":
        (commands,) = training_parser()._subparsers._group_actions
        helps = {name: command.format_usage() for name, command in commands.choices.items()}
        return {name: set(re.findall(FLAG, text)) for name, text in helps.items()}
    names = re.findall(r"^  ([a-z]+)  ", help_of(program), re.M)
    return {name: set(re.findall(rf"^  ({FLAG})", help_of(program, name), re.M)) for name in names}


def source_of_script(path):
    """With that of the packages in bench/ that it runs. Its --help would install their dependencies."""
    text = (ROOT / path).read_text()
    names = re.findall(r"(?:-m|bench/run) (\w+)", text) + re.findall(r"^bench/run-(\w+)", path)
    packages = [ROOT / "bench" / name for name in names]
    return text + "".join(file.read_text() for package in packages for file in package.glob("*.py"))
