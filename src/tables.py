"""Makes vkrun's tables of formats, features, limits and capabilities from Khronos's own descriptions.

usage: tables.py VK_XML SPIRV_GRAMMAR FOLDER
"""
import json
import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

PREFIX = "VkPhysicalDevice"
# From this version on, one struct a version holds the features, and another the properties.
GATHERED_MINOR = 2
NUMBER_TYPES = {
    "uint32_t": "U32",
    "int32_t": "I32",
    "uint64_t": "U64",
    "VkDeviceSize": "U64",
    "size_t": "SIZE",
    "float": "F32",
    "VkBool32": "BOOL",
    "VkShaderStageFlags": "U32",
    "VkSubgroupFeatureFlags": "U32",
}
# Extension properties that bear on compute work. Asking a driver for all of them would slow every start.
PROPERTY_EXTENSIONS = ["SubgroupSizeControlProperties", "Maintenance4Properties", "PCIBusInfoPropertiesEXT"]
# The properties that Vulkan 1.1 has in structs of their own, and the names that they got when they were gathered.
SEPARATE_PROPERTIES = ["SubgroupProperties", "Maintenance3Properties", "FloatControlsProperties"]
GATHERED_NAMES = {"supportedStages": "subgroupSupportedStages", "supportedOperations": "subgroupSupportedOperations"}
GATHERED_NAMES["quadOperationsInAllStages"] = "subgroupQuadOperationsInAllStages"


def for_vulkan(element: Element, attribute: str = "api") -> bool:
    return "vulkan" in element.get(attribute, "vulkan").split(",")


def minor_of(version: str) -> int:
    return int(version.rsplit("_", 1)[1])


def quoted(text: str | None) -> str:
    return f'"{text}"' if text else "NULL"


@dataclass
class Struct:
    name: str
    tag: str
    minor: int  # the version that has it in core, or 0
    extension: str | None
    members: list[tuple[str, str, int]]  # name, C type, length
    is_separate: bool = False  # it serves only devices that lack the gathered struct


class Registry:
    def __init__(self, path: str) -> None:
        self.root = ElementTree.parse(path).getroot()
        self.types = {t.get("name", ""): t for t in self.root.findall("types/type") if for_vulkan(t)}
        self.extensions = {
            e.get("name", ""): e for e in self.root.findall("extensions/extension") if for_vulkan(e, "supported")
        }
        self.core = {
            t.get("name"): minor_of(f.get("name", ""))
            for f in self.root.findall("feature")
            if for_vulkan(f)
            for t in f.findall("require/type")
        }

    def constant(self, name: str) -> int:
        for enum in self.root.iterfind(f".//enum[@name='{name}']"):
            if enum.get("bitpos"):
                return 1 << int(enum.get("bitpos", ""))
            if enum.get("value"):
                return int(enum.get("value", ""), 0)
            if enum.get("extnumber"):
                return 10**9 + (int(enum.get("extnumber", "")) - 1) * 1000 + int(enum.get("offset", ""))
            if enum.get("alias"):
                return self.constant(enum.get("alias", ""))
        raise KeyError(name)

    def portable_extensions(self) -> Iterator[tuple[str, Element]]:
        for name, extension in self.extensions.items():
            if extension.get("type") == "device" and not extension.get("platform") and not extension.get("provisional"):
                yield name, extension

    def struct(self, name: str, minor: int, extension: str | None) -> Struct:
        members, tag = [], ""
        for member in filter(for_vulkan, self.types[name].findall("member")):
            field = member.find("name")
            assert field is not None
            length = re.fullmatch(r"\[(\d)\]", (field.tail or "[1]").strip() or "[1]")
            tag = member.get("values", tag)
            if member.findtext("type") in NUMBER_TYPES and length and "*" not in "".join(member.itertext()):
                members.append((field.text or "", member.findtext("type", ""), int(length[1])))
        return Struct(name, tag, minor, extension, members)

    def version_structs(self, suffix: str) -> list[Struct]:
        names = sorted(n for n in self.types if re.fullmatch(rf"{PREFIX}Vulkan1\d{suffix}", n))
        return [self.struct(name, self.core[name], None) for name in names]

    def extension_structs(self, extended: str) -> Iterator[Struct]:
        """Those that a device may have beside its gathered ones."""
        for name, extension in self.portable_extensions():
            for required in extension.findall("require/type"):
                described = self.types.get(required.get("name", ""))
                if described is None:
                    continue
                real_name = described.get("alias", described.get("name", ""))
                extends = self.types.get(real_name, described).get("structextends", "").split(",")
                if extended in extends and self.core.get(real_name, 99) > GATHERED_MINOR:
                    yield self.struct(real_name, 0, name)

    def separate_structs(self, extended: str) -> Iterator[Struct]:
        """Those that a device of Vulkan 1.1 has in place of the gathered ones: in its core, or by an extension."""
        for name, extension in self.portable_extensions():
            for required in extension.findall("require/type"):
                real_name = self.types.get(required.get("name", ""), required).get("alias", "")
                extends = self.types.get(real_name, required).get("structextends", "").split(",")
                if self.core.get(real_name) == GATHERED_MINOR and extended in extends:
                    yield replace(self.struct(real_name, 0, name), is_separate=True)
        for name, described in self.types.items():
            if self.core.get(name) == 1 and extended in described.get("structextends", "").split(","):
                yield replace(self.struct(name, 1, None), is_separate=True)


def unique(structs: list[Struct]) -> list[Struct]:
    """A struct that two extensions share may be chained only once; KHR's and EXT's name for it wins."""
    by_name: dict[str, Struct] = {}
    for struct in structs:
        if struct.name not in by_name or (struct.extension or "").startswith("VK_KHR"):
            by_name[struct.name] = struct
    return list(by_name.values())


def struct_table(structs: list[Struct]) -> Iterator[str]:
    for struct in structs:
        fields = ", ".join(
            f'{{"{GATHERED_NAMES.get(name, name)}", offsetof({struct.name}, {name}), '
            f"FIELD_{NUMBER_TYPES[kind]}, {length}}}"
            for name, kind, length in struct.members
        )
        yield (
            f"{{{struct.tag or 0}, sizeof({struct.name}), {struct.minor}, {quoted(struct.extension)}, "
            f"{int(struct.is_separate)}, {len(struct.members)}, (const StructField[]){{{fields}}}}},"
        )


def extension_table(registry: Registry) -> Iterator[str]:
    for name, extension in registry.extensions.items():
        promoted = extension.get("promotedto", "")
        needed = re.findall(r"VK_[A-Z]+_[a-z0-9]\w+", extension.get("depends", extension.get("requires", "")))
        depends = [
            other
            for other in dict.fromkeys(needed)
            if other in registry.extensions and registry.extensions[other].get("type") == "device"
        ]
        yield (
            f'{{"{name}", {minor_of(promoted) if promoted.startswith("VK_VERSION") else 0}, '
            f'(const char *const[]){{{"".join(quoted(other) + ", " for other in depends)}NULL}}}},'
        )


def way_to_enable(registry: Registry, enable: Element) -> str:
    requirements = re.split(r"[,+()]", enable.get("requires", ""))
    versions = [minor_of(r) for r in requirements if re.match("VK_(API_)?VERSION", r)]
    extensions = [r for r in requirements if r in registry.extensions and min(versions, default=99) > GATHERED_MINOR]
    if enable.get("struct", "").startswith(f"{PREFIX}Vulkan1"):
        extensions = []
    value = enable.get("value", "0")
    mask = 1 if value == "VK_TRUE" else registry.constant(value) if value != "0" else 0
    return (
        f'{{{minor_of(enable.get("version", "_0"))}, {quoted(enable.get("feature"))}, '
        f'{quoted(enable.get("extension") or next(iter(extensions), None))}, '
        f'{quoted(enable.get("member"))}, {mask}}}'
    )


def spirv_enumerants(grammar: Any, kind: str) -> dict[str, int]:
    described = next(k for k in grammar["operand_kinds"] if k["kind"] == kind)
    return {name: e["value"] for e in described["enumerants"] for name in [e["enumerant"], *e.get("aliases", [])]}


def spirv_table(registry: Registry, grammar: Any) -> Iterator[str]:
    numbers = spirv_enumerants(grammar, "Capability")
    for entry in [*registry.root.iterfind("spirvextensions/*"), *registry.root.iterfind("spirvcapabilities/*")]:
        name = entry.get("name", "")
        ways = [way_to_enable(registry, enable) for enable in entry.findall("enable")]
        if entry.tag == "spirvextension" or name in numbers:
            number = numbers[name] if entry.tag == "spirvcapability" else "NO_CAPABILITY"
            yield f'{{"{name}", {number}, {len(ways)}, (const Way[]){{{", ".join(ways)}}}}},'


def glsl_qualifier(spirv_name: str) -> str:
    irregular = {"R11fG11fB10f": "r11f_g11f_b10f", "Rgb10A2": "rgb10_a2", "Rgb10a2ui": "rgb10_a2ui"}
    return irregular.get(spirv_name, spirv_name.lower().replace("snorm", "_snorm"))


def texel_table(registry: Registry, grammar: Any) -> Iterator[str]:
    """Channels come from a format's name, because vk.xml has wrong widths for B10G11R11."""
    spirv_formats = spirv_enumerants(grammar, "ImageFormat")
    for described in registry.root.iterfind("formats/format"):
        name = described.get("name", "")
        parts = re.fullmatch(r"VK_FORMAT_(((?:[RGBAE]\d+)+)_([US](?:NORM|SCALED|INT|FLOAT)|SRGB)(_PACK\d+)?)", name)
        if not parts or name in ("VK_FORMAT_A8_UNORM", "VK_FORMAT_A1B5G5R5_UNORM_PACK16"):
            continue
        fields = [(letter, int(bits)) for letter, bits in re.findall(r"([A-Z])(\d+)", parts[2])]
        shift, channels = 0, {}
        for letter, bits in reversed(fields) if parts[4] else fields:
            channels[letter] = f"{{{shift}, {bits}}}"
            shift += bits
        colours = [channels[letter] for letter in "RGBA" if letter in channels]
        spirv_name = next((e.get("name", "") for e in described.iterfind("spirvimageformat")), "")
        yield (
            f'{{"{parts[1]}", {quoted(glsl_qualifier(spirv_name))}, {registry.constant(name)}, '
            f"{spirv_formats.get(spirv_name, 0)}, NUMERIC_{parts[3]}, {shift // 8}, {len(colours)}, "
            f'{{{", ".join(colours)}}}, {int("E" in channels)}, 1, 1, 0, 0}},'
        )


def depth_table(registry: Registry) -> Iterator[str]:
    """A texel is the depth alone, as Vulkan copies it to and from buffers."""
    for described in registry.root.iterfind("formats/format"):
        name = described.get("name", "")
        parts = re.fullmatch(r"VK_FORMAT_((?:X8_)?D(\d+)_(UNORM|SFLOAT)(_S8_UINT)?(_PACK32)?)", name)
        if parts:
            yield (
                f'{{"{parts[1]}", NULL, {registry.constant(name)}, 0, NUMERIC_{parts[3]}, '
                f'{2 if parts[2] == "16" else 4}, 1, {{{{0, {parts[2]}}}}}, 0, 1, 1, 1, {int(bool(parts[4]))}}},'
            )


def compressed_table(registry: Registry) -> Iterator[str]:
    for described in registry.root.iterfind("formats/format[@compressed]"):
        name = described.get("name", "")
        parts = re.fullmatch(r"VK_FORMAT_(\w+_([US](?:NORM|FLOAT)|SRGB)_BLOCK)", name)
        if parts:
            width, height, _ = described.get("blockExtent", "").split(",")
            yield (
                f'{{"{parts[1]}", NULL, {registry.constant(name)}, 0, NUMERIC_{parts[2]}, '
                f'{described.get("blockSize")}, {len(described.findall("component"))}, '
                f"{{{{0, 0}}}}, 0, {width}, {height}, 0, 0}},"
            )


def names_in(structs: list[Struct]) -> list[str]:
    return [
        f'"{name}",' for name in dict.fromkeys(name for s in structs if not s.is_separate for name, _, _ in s.members)
    ]


def main(vk_xml: str, grammar_path: str, folder: str) -> None:
    registry, grammar = Registry(vk_xml), json.loads(Path(grammar_path).read_text())
    features = [
        registry.struct(f"{PREFIX}Features", 0, None),
        *registry.version_structs("Features"),
        *unique(list(registry.extension_structs(f"{PREFIX}Features2"))),
        *unique(list(registry.separate_structs(f"{PREFIX}Features2"))),
    ]
    properties = [
        registry.struct(f"{PREFIX}Limits", 0, None),
        *registry.version_structs("Properties"),
        *unique(
            [
                s
                for s in registry.extension_structs(f"{PREFIX}Properties2")
                if s.name.removeprefix(PREFIX) in PROPERTY_EXTENSIONS
            ]
        ),
        *(s for s in registry.separate_structs(f"{PREFIX}Properties2") if s.name[len(PREFIX) :] in SEPARATE_PROPERTIES),
    ]
    tables = {
        "feature_structs": struct_table(features),
        "property_structs": struct_table(properties),
        "feature_names": iter(names_in(features)),
        "limit_names": iter(names_in(properties)),
        "extensions": extension_table(registry),
        "spirv_needs": spirv_table(registry, grammar),
        "opcode_names": (f'{{{op["opcode"]}, "{op["opname"]}"}},' for op in grammar["instructions"]),
        "texel_formats": [*texel_table(registry, grammar), *depth_table(registry), *compressed_table(registry)],
    }
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, rows in tables.items():
        (Path(folder) / f"{name}.inc").write_text("".join(f"{row}\n" for row in rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
