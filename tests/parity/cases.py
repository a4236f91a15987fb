"""Reads the cases. docs/testing.md describes their keys."""
import configparser
import dataclasses
import pathlib
import re

HERE = pathlib.Path(__file__).resolve().parent


@dataclasses.dataclass
class Step:
    line: str
    directory: str
    on_host: bool


@dataclasses.dataclass
class Case:
    topic: str
    name: str
    run: str
    expect: str
    before: str = ''
    status: str = '0'
    ports: str = ''
    flags: str = ''
    varies: str = ''
    reworded: str = ''
    warns: str = ''
    refused: str = ''
    keeps: str = ''
    confined: str = ''
    differs: str = ''
    differs_by: str = ''
    everywhere: str = ''
    needs: str = ''

    @property
    def title(self):
        return f'{self.topic}: {self.name}'

    @property
    def steps(self):
        lines = self.run.replace('\\\n', '').strip().splitlines()
        matches = (re.fullmatch(r'(host: )?(?:in (\S+): )?(.*)', line) for line in lines)
        return [Step(match[3], match[2] or '.', bool(match[1])) for match in matches]


def load():
    cases = []
    for path in sorted(HERE.glob('cases/*.ini')):
        parser = configparser.ConfigParser(interpolation=None, delimiters='=')
        parser.read_string(path.read_text(), str(path))
        cases += [Case(path.stem, name, **parser[name]) for name in parser.sections()]
    return cases


def documented_refusals():
    """The first column of the manual's table of what is refused on purpose."""
    manual = (HERE / '../../docs/dev.md').read_text()
    section = manual.partition('\n## Refused on purpose\n')[2].partition('\n## ')[0]
    return set(re.findall(r'^\| `([^`]+)`', section, re.M))


def documented_differences():
    """The rows of the manual's table of what differs under the landlock backend."""
    section = (HERE / '../../docs/landlock.md').read_text().partition('\n## What differs\n')[2]
    return set(re.findall(r'^\| `([^`]+)` \| (.*) \|$', section, re.M))
