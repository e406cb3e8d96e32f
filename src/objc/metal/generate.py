"""generate.py TABLE CPP_HEADERS OUTPUT: makes Metal's Objective-C headers and methods. api.txt describes the table."""

import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

NOTICE = "// Generated from Smelt's table of the Metal API.\n"
STRUCTURES = {
    "MTL4BufferRange",
    "MTLOrigin",
    "MTLRegion",
    "MTLResourceID",
    "MTLSize",
    "MTLTextureSwizzleChannels",
    "NSRange",
}


@dataclass
class Method:
    declaration: str
    callee: str | None = None  # where the selector does not give it


@dataclass
class Type:
    """A class or a protocol."""

    name: str
    base: str | None
    is_protocol: bool
    has_alloc: bool
    has_copy: bool
    lines: list[str] = field(default_factory=list)


def read_table(text: str) -> list[Type]:
    types: list[Type] = []
    for number, line in enumerate(text.splitlines(), 1):
        if opening := re.fullmatch(r"(class|protocol) (\w+)(?: : (\w+))?( alloc)?( copy)?", line):
            kind, name, base, alloc, copy = opening.groups()
            types.append(Type(name, base, kind == "protocol", bool(alloc), bool(copy)))
        elif types and re.fullmatch(r"(@property|[-+] \().*;( // \w+)?", line):
            types[-1].lines.append(line)
        elif line and not line.startswith("#"):
            raise SystemExit(f"api.txt:{number}: error: this is not a class, a protocol, a property or a method")
    return types


def cpp_name(name: str) -> str:
    return re.sub(r"^(MTL4|MTL|NS)", r"\1::", name)


def argument_for_cpp(kind: str, value: str, enumerations: set[str]) -> str:
    """The expression that passes an Objective-C value to C++."""
    if kind in STRUCTURES:
        return f"std::bit_cast<{cpp_name(kind)}>({value})"
    if kind in enumerations:
        return f"static_cast<{cpp_name(kind)}>({value})"
    if kind.endswith(("Handler", "Block")):
        return f"handlerOf({value})"
    if kind == "BOOL":
        return f"{value} != NO"
    if kind == "id":
        return f"toCpp({value})"
    if array := re.fullmatch(r"const id<(\w+)>\[\]", kind):
        return f"reinterpret_cast<const {cpp_name(array[1])}* const*>({value})"
    if result := re.fullmatch(r"(\w+)\*\*", kind):
        return f"reinterpret_cast<{cpp_name(result[1])}**>({value})"
    if protocol := re.fullmatch(r"id<(\w+)>", kind):
        return f"toCpp<{cpp_name(protocol[1])}>({value})"
    if (instance := re.fullmatch(r"((?:MTL|NS)\w+)(<.*>)?\*", kind)) and kind != "MTLTimestamp*":
        return f"toCpp<{cpp_name(instance[1])}>({value})"
    return value


def methods_of(line: str) -> list[Method]:
    declaration, _, callee = line.partition(" // ")
    declaration = declaration.removesuffix(";").removesuffix(" NS_RETURNS_INNER_POINTER")
    found = re.fullmatch(r"@property(\(.*?\))? (.*) (\w+)", declaration)
    if not found:
        return [Method(declaration, callee or None)]
    attributes, kind, name = found[1] or "", found[2], found[3]
    getter = re.search(r"getter=(\w+)", attributes)
    methods = [Method(f"- ({kind}){getter[1] if getter else name}")]
    if "readonly" not in attributes:
        setter = f"set{name[0].upper()}{name[1:]}"
        methods.append(Method(f"- (void){setter}:({kind})value", setter))
    return methods


def define_method(owner: Type, method: Method, enumerations: set[str]) -> str:
    found = re.match(r"([-+]) \((.*?)\)(\w+)", method.declaration)
    assert found, method.declaration
    sign, result, first_word = found.groups()
    parameters = re.findall(r":\((.*?)\)(\w+)", method.declaration)
    callee = method.callee or (first_word.split("With")[0] if parameters else first_word)
    target = f"{cpp_name(owner.name)}::" if sign == "+" else f"toCpp<{cpp_name(owner.name)}>(self)->"
    call = f"{target}{callee}({', '.join(argument_for_cpp(kind, name, enumerations) for kind, name in parameters)})"
    if result != "void":
        call = f"return resultAs<{'id' if result == 'instancetype' else result}>({call})"
    return f"{method.declaration} {{\n  {call};\n}}\n"


def implementation_of(owner: Type, enumerations: set[str]) -> str:
    text = f"@interface {owner.name} : {owner.base or 'NSObject'} <{owner.name}>\n@end\n" if owner.is_protocol else ""
    text += f"@implementation {owner.name}\n"
    methods = [method for line in owner.lines for method in methods_of(line)]
    if owner.has_alloc:
        text += f"SMELT_ALLOCATES({owner.name}, {cpp_name(owner.name)}::alloc())\n"
        methods.append(Method("- (instancetype)init"))
    else:
        text += "SMELT_NOT_ALLOCATED\n"
    if owner.has_copy:
        text += "SMELT_COPIES\n"
    return text + "".join(define_method(owner, method, enumerations) for method in methods) + "@end\n\n"


def interface_of(owner: Type) -> str:
    if owner.is_protocol:
        opening = f"@protocol {owner.name} <{owner.base or 'NSObject'}>"
    else:
        opening = f"@interface {owner.name} : {owner.base or 'NSObject'}{' <NSCopying>' if owner.has_copy else ''}"
    return "\n".join([opening, *(line.partition(" // ")[0] for line in owner.lines), "@end\n\n"])


def enumerations_of(cpp: str, prefix: str) -> dict[str, str]:
    """The Objective-C form of each enumeration and set of flags, by its name."""
    declarations = {}
    for name, base, body in re.findall(r"enum (\w*) ?: ([\w:]+) \{(.*?)\};", cpp, re.DOTALL):
        opening = (
            f"NS_ENUM({base.removeprefix('std').replace('::', '')}, {prefix}{name})"
            if name
            else f"NS_OPTIONS(NSUInteger, {prefix}{base})"
        )
        members = re.sub(r"\b([A-Z]\w+)", prefix + r"\1", body)
        declarations[prefix + (name or base)] = f"typedef {opening} {{{members}}};\n"
    return declarations


def main(table: Path, cpp_headers: Path, output: Path) -> None:
    types = read_table(table.read_text())
    enumerations: dict[str, str] = {}
    strings: list[tuple[str, str]] = []
    for path in sorted(cpp_headers.glob("*.hpp")):
        prefix = "MTL4" if path.name.startswith("MTL4") else "MTL"
        cpp = re.sub(r"//.*", "", path.read_text())
        enumerations |= enumerations_of(cpp, prefix)
        found = re.findall(r'inline NS::String\* const (\w+) = MTLSTR\(("\w+")\);', cpp)
        strings += [(prefix + name, text) for name, text in found]

    forward = "".join(f"@{'protocol' if each.is_protocol else 'class'} {each.name};\n" for each in types)
    exported = "".join(f"FOUNDATION_EXPORT NSString* const {name};\n" for name, _ in strings)
    constants = "".join(f"NSString* const {name} = @{text};\n" for name, text in strings)
    files = {
        "include/Metal/MTLNames.h": "#pragma once\n\n" + "\n".join([*enumerations.values(), exported, forward]),
        "include/Metal/MTLClasses.h": "#pragma once\n\n" + "".join(map(interface_of, types)),
        "metal_methods.inc": constants + "\n" + "".join(implementation_of(each, set(enumerations)) for each in types),
    }
    for name, text in files.items():
        (output / name).parent.mkdir(parents=True, exist_ok=True)
        (output / name).write_text(NOTICE + text)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
