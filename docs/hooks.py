"""The README is the manual's home page, formulas become MathML, and docstrings become Markdown."""

import re
from pathlib import Path

import griffe
from latex2mathml.converter import convert
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files


def on_files(files: Files, config: MkDocsConfig) -> Files:
    root = Path(config.docs_dir).parent
    for name, page in ("README.md", "index.md"), ("CHANGELOG.md", "changelog.md"):
        text = (root / name).read_text(encoding="utf-8").replace("](docs/", "](")
        files.append(File.generated(config, page, content=text))
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    def convert_to_mathml(match: re.Match[str]) -> str:
        return f'<div class="formula">{convert(match[1], display="block")}</div>'

    return re.sub(r"^```math\n(.*?)\n```$", convert_to_mathml, markdown, flags=re.MULTILINE | re.DOTALL)


class Docstrings(griffe.Extension):
    """Keeps `lower, upper:` as one docstring entry, and escapes the asterisk of a quoted glob pattern."""

    def on_instance(self, *, obj: griffe.Object, **_: object) -> None:
        if obj.docstring:
            text = re.sub(r'"\S*\*\S*"', r"`\g<0>`", obj.docstring.value)
            obj.docstring.value = re.sub(
                r"(?m)^ +\w+(, \w+)+:", lambda names: names[0].replace(", ", ",\N{NO-BREAK SPACE}"), text
            )
