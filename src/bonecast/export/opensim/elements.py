"""Build and read OpenSim's XML."""

from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder, indent, tostring
from xml.parsers import expat

from bonecast.system.errors import BonecastError


def element(tag: str, name: str | None = None, /, *children: Element, **fields: object) -> Element:
    """An object. Each keyword is a property: text, a number, a truth value or a tuple of them."""
    made = Element(tag, {} if name is None else {"name": name})
    for key, value in fields.items():
        made.append(field := Element(key))
        field.text = as_text(value)
    made.extend(children)
    return made


def as_text(value: object) -> str:
    if isinstance(value, tuple):
        return " ".join(map(as_text, value))
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:z.10g}" if isinstance(value, float) else str(value)


def object_set(tag: str, members: Iterable[Element], name: str | None = None) -> Element:
    return element(tag, name, element("objects", None, *members))


def document(content: Element) -> Element:
    root = Element("OpenSimDocument", Version="40000")
    root.append(content)
    return root


def to_bytes(root: Element) -> bytes:
    indent(root, "\t")
    return tostring(root, "utf-8", xml_declaration=True) + b"\n"


def read_xml(path: Path) -> Element:
    """OpenSim has tags such as `A::B`, which ElementTree's own parser takes for namespaces."""
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    try:
        with path.open("rb") as file:
            parser.ParseFile(file)
    except OSError as error:
        raise BonecastError(f"cannot read {path} ({error.strerror}); check the path") from error
    except expat.ExpatError as error:
        raise BonecastError(f"{path} is not XML ({error}); give an OpenSim .osim file") from error
    return builder.close()
