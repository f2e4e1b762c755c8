"""Ways to spoil a stock module by editing its bytes. None says what will come of it: the kernel is asked that."""
import gzip
import lzma
import re
import struct
import subprocess
import tempfile

SIGNATURE_MARK = b"~Module signature appended~\n"
SIGNATURE_INFO_SIZE = 12
THIS_MODULE = ".gnu.linkonce.this_module"
NAME_IN_THIS_MODULE, NAME_SIZE = 24, 56
SHT_PROGBITS, SHT_SYMTAB, SHT_RELA, SHT_NOBITS, SHT_REL = 1, 2, 4, 8, 9
SHF_WRITE, SHF_ALLOC, SHF_EXECINSTR = 1, 2, 4
SHN_COMMON = 0xfff2
WEAK = 0x20
EM_X86_64, EM_RISCV = 62, 243
R_X86_64_32, R_X86_64_REX_GOTPCRELX = 10, 42
R_AARCH64_ABS32, R_AARCH64_ADR_GOT_PAGE = 258, 311


class Record:
    """A little-endian structure within a bytearray, whose fields are read and written in place."""

    def __init__(self, data, start):
        vars(self).update(data=data, start=start)

    def __getattr__(self, field):
        offset, code = self.FIELDS[field]
        return struct.unpack_from("<" + code, self.data, self.start + offset)[0]

    def __setattr__(self, field, value):
        offset, code = self.FIELDS[field]
        struct.pack_into("<" + code, self.data, self.start + offset, value)

    def set(self, **fields):
        for field, value in fields.items():
            setattr(self, field, value)


class Header(Record):
    FIELDS = dict(magic=(0, "4s"), version=(6, "B"), abi=(7, "B"), type=(16, "H"), machine=(18, "H"),
                  shoff=(40, "Q"), shentsize=(58, "H"), shnum=(60, "H"), shstrndx=(62, "H"))


class Section(Record):
    FIELDS = dict(name=(0, "I"), type=(4, "I"), flags=(8, "Q"), address=(16, "Q"), offset=(24, "Q"), size=(32, "Q"),
                  link=(40, "I"), info=(44, "I"), align=(48, "Q"))


class Symbol(Record):
    FIELDS = dict(name=(0, "I"), info=(4, "B"), section=(6, "H"))


class Relocation(Record):
    FIELDS = dict(offset=(0, "Q"), type=(8, "I"), symbol=(12, "I"))


class BtfHeader(Record):
    FIELDS = dict(magic=(0, "H"), version=(2, "B"), size=(4, "I"), types=(8, "I"), types_size=(12, "I"),
                  strings_size=(20, "I"))


class BtfType(Record):
    FIELDS = dict(name=(0, "I"), kind=(7, "B"))


class NotApplicable(Exception):
    """This kernel's modules lack what the edit would change."""


class Module:
    """A 64-bit little-endian module. Its signature is kept apart, since any edit would break it."""

    def __init__(self, path):
        self.signed = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
        end = len(self.signed) - len(SIGNATURE_MARK)
        end -= SIGNATURE_INFO_SIZE + int.from_bytes(self.signed[end - 4:end], "big")
        self.data, self.signature = bytearray(self.signed[:end]), bytearray(self.signed[end:])
        self.header = Header(self.data, 0)

    def __bytes__(self):
        return bytes(self.data)

    @property
    def is_x86(self):
        return self.header.machine == EM_X86_64

    @property
    def sections(self):
        return [Section(self.data, self.header.shoff + 64 * i) for i in range(self.header.shnum)]

    def string(self, table, offset):
        start = table.offset + offset
        return self.data[start:self.data.index(0, start)].decode()

    def section(self, pattern):
        """The first whose name matches."""
        names = self.sections[self.header.shstrndx]
        for section in self.sections:
            if re.fullmatch(pattern, self.string(names, section.name)):
                return section
        raise NotApplicable

    def read(self, section):
        return bytes(self.data[section.offset:section.offset + section.size])

    def write(self, section, content):
        """Moves the section to the end of the file, where it may have any size."""
        self.data += bytes(-len(self.data) % 64)
        section.set(offset=len(self.data), size=len(content))
        self.data += content

    def poke(self, section, offset, content):
        start = section.offset + offset
        self.data[start:start + len(content)] = content

    def add_string(self, table, text):
        offset = table.size
        self.write(table, self.read(table) + text.encode() + b"\0")
        return offset

    def rename_section(self, pattern, name):
        self.section(pattern).name = self.add_string(self.section(".shstrtab"), name)

    def add_section(self, name, content, flags=0):
        name = self.add_string(self.section(".shstrtab"), name)
        table = self.data[self.header.shoff:self.header.shoff + 64 * self.header.shnum]
        self.data += bytes(-len(self.data) % 8)
        self.header.set(shoff=len(self.data), shnum=self.header.shnum + 1)
        self.data += table + bytes(64)
        self.sections[-1].set(name=name, type=SHT_PROGBITS, flags=flags, align=4)
        self.write(self.sections[-1], content)

    @property
    def symbols(self):
        table, names = self.section(".symtab"), self.section(".strtab")
        symbols = (Symbol(self.data, table.offset + at) for at in range(24, table.size, 24))
        return {self.string(names, symbol.name): symbol for symbol in symbols}

    @property
    def imports(self):
        return {name for name, symbol in self.symbols.items() if not symbol.section}

    def add_symbol(self, name, info=0x10, section=0):
        """By default an import, which nothing refers to."""
        table, name = self.section(".symtab"), self.add_string(self.section(".strtab"), name)
        self.write(table, self.read(table) + struct.pack("<IBBHQQ", name, info, 0, section, 0, 0))

    def relocations(self, target):
        table = self.section(".rela" + target)
        return [Relocation(self.data, table.offset + at) for at in range(0, table.size, 24)]

    def info(self, key):
        found = re.search(rb"(?:^|\0)%s=([^\0]*)" % key.encode(), self.read(self.section(".modinfo")))
        if not found:
            raise NotApplicable
        return found[1].decode()

    def set_info(self, key, value):
        """None removes the key."""
        section = self.section(".modinfo")
        entries = self.read(section).split(b"\0")
        kept = [entry for entry in entries if entry.partition(b"=")[0] not in (b"", key.encode())]
        self.write(section, b"\0".join(kept + [f"{key}={value}".encode()] * (value is not None)) + b"\0")

    def rename(self, name):
        self.set_info("name", name)
        self.poke(self.section(THIS_MODULE), NAME_IN_THIS_MODULE, name.encode().ljust(NAME_SIZE, b"\0"))

    @property
    def versions(self):
        table = self.read(self.section("__versions"))
        return {name.partition(b"\0")[0].decode(): crc for crc, name in struct.iter_unpack("<Q56s", table)}

    def set_version(self, symbol, crc):
        """None removes the symbol's."""
        versions = self.versions | {symbol: crc}
        self.write(self.section("__versions"), b"".join(struct.pack("<Q56s", crc, name.encode())
                                                        for name, crc in versions.items() if crc is not None))


# Edits that take more than a line.

def other_release(module):
    module.set_info("vermagic", "4.19.0-1-other " + module.info("vermagic").partition(" ")[2])


def other_release_without_versions(module):
    other_release(module)
    module.rename_section("__versions", "__unused")


def resize_this_module(module, change):
    section = module.section(THIS_MODULE)
    module.write(section, (module.read(section) + bytes(64))[:section.size + change])


def move_exit_pointer(module):
    """As in a configuration that lacks an earlier member: onto the list head before it, which the loader sets."""
    if not module.is_x86:
        raise NotApplicable  # Other loaders overwrite the list, and crash.
    max(module.relocations(THIS_MODULE), key=lambda relocation: relocation.offset).offset -= 8


def relocate_twice(module):
    table = module.section(".rela.init.text")
    module.write(table, module.read(table) + module.read(table)[:24])


def unknown_relocation_in_unloaded_section(module):
    module.add_section(".debug_info", bytes(8))
    module.add_section(".rela.debug_info", struct.pack("<QIIq", 0, 200, 1, 0))
    module.sections[-1].set(type=SHT_RELA, info=module.header.shnum - 2, link=module.section(".rela.init.text").link)


def unterminate(module, name):
    table = module.section(name)
    module.write(table, module.read(table) + b"x")


def extended_versions(module, crcs, names):
    if crcs is not None:
        module.add_section("__version_ext_crcs", bytes(4 * crcs), SHF_ALLOC)
    if names is not None:
        module.add_section("__version_ext_names", names, SHF_ALLOC)


def rename_export(module, old, new):
    strings = module.section("__ksymtab_strings")
    module.poke(strings, module.read(strings).index(old + b"\0"), new + b"\0")
    names = module.section(".strtab")
    for name, symbol in module.symbols.items():
        if name.endswith(old.decode()):
            at = module.add_string(names, name.replace(old.decode(), new.decode()))
            symbol.name = at


def btf_header(module):
    return BtfHeader(module.data, module.section(".BTF").offset)


def first_btf_type(module):
    header = btf_header(module)
    return BtfType(module.data, header.start + header.size + header.types)


def taking_btf_of(path):
    def edit(module):
        section, other = module.section(".BTF"), Module(path)
        module.write(section, other.read(other.section(".BTF")))
    return edit


def shift_btf_names(module, distance):
    """As on a kernel whose own BTF has so many more bytes of names than the one that the module was built with."""
    header, btf = btf_header(module), bytearray(module.read(module.section(".BTF")))
    start = header.size + header.types + header.types_size
    btf[start:start] = b"x" * (distance - 1) + b"\0"
    BtfHeader(btf, 0).strings_size += distance
    module.write(module.section(".BTF"), btf)


def with_signature_info(module, offset, content):
    """The signed file, with a change so far from its signature's end."""
    end = len(module.signed) - len(SIGNATURE_MARK) - offset
    return module.signed[:end] + content + module.signed[end + len(content):]


def with_unknown_key(module):
    """The serial number of the key ends just before the signer names its digest, SHA-256."""
    digest = bytes.fromhex("0609608648016503040201")
    module.signature[module.signature.rindex(digest) - 3] ^= 1
    return bytes(module.data + module.signature)


def signed_by_openssl(module, *options):
    """With a new key, and without the options that scripts/sign-file has built in."""
    with tempfile.NamedTemporaryFile() as key:
        subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=owner", "-keyout",
                        key.name, "-out", key.name], capture_output=True, check=True)
        message = subprocess.check_output(["openssl", "cms", "-sign", "-binary", "-nocerts", "-signer", key.name,
                                           "-outform", "DER", *options], input=bytes(module.data))
    return bytes(module.data) + message + struct.pack(">2xB5xI", 2, len(message)) + SIGNATURE_MARK


def changed_after_signing(module):
    module.poke(module.section(".comment"), 1, b"?")
    return bytes(module.data + module.signature)


def xz(module, check=lzma.CHECK_CRC32, filters=()):
    return lzma.compress(module.signed, check=check, filters=[*filters, dict(id=lzma.FILTER_LZMA2, dict_size=1 << 20)])


def zstd(module):
    return subprocess.run(["zstd", "-c"], input=module.signed, capture_output=True, check=True).stdout


PLAIN = "tcp_bic"  # Needs no other module, and imports both GPL-only symbols and others.
EXPORTER = "crc-itu-t"  # Imports nothing GPL-only.
IMPORT = "tcp_slow_start"

# name: (the stock module, the edit, the oldest kernel that survives it). An edit may return the file's bytes.
EDITS = {}


def edits(table, module=PLAIN, since=(0,)):
    EDITS.update({name: (module, edit, since) for name, edit in table.items()})


edits({
    "unsigned": lambda m: None,
    "cut-in-header": lambda m: bytes(m)[:40],
    "cut-in-half": lambda m: bytes(m)[:len(m.data) // 2],
    "cut-by-one-byte": lambda m: bytes(m)[:-1],
    "trailing-bytes": lambda m: bytes(m) + b"trailing",
    "elf-magic": lambda m: m.header.set(magic=b"\x7fELG"),
    "elf-shared-object": lambda m: m.header.set(type=3),
    "elf-machine": lambda m: m.header.set(machine=EM_RISCV),
    "elf-abi": lambda m: m.header.set(abi=9),
    "section-header-size": lambda m: m.header.set(shentsize=40),
    "section-headers-outside": lambda m: m.header.set(shoff=1 << 30),
    "section-zero-has-address": lambda m: m.sections[0].set(address=1),
    "section-outside": lambda m: m.section(".comment").set(size=1 << 30),
    "section-name-outside": lambda m: m.section(".data").set(name=1 << 20),
    "section-names-missing": lambda m: m.header.set(shstrndx=0),
    "section-names-unterminated": lambda m: unterminate(m, ".shstrtab"),
    "stripped": lambda m: m.section(".symtab").set(type=SHT_PROGBITS),
    "symbol-names-missing": lambda m: m.section(".symtab").set(link=0),
    "writable-code": lambda m: m.section(".text").set(flags=SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR),
    "writable-code-not-loaded": lambda m: m.section(".comment").set(flags=SHF_WRITE | SHF_EXECINSTR),
    "writable-constants": lambda m: m.section(".note.Linux").set(flags=SHF_ALLOC | SHF_WRITE),
    "this-module-exit-moved": move_exit_pointer,
    "this-module-missing": lambda m: m.rename_section(THIS_MODULE, ".data.other"),
    "modinfo-missing": lambda m: m.rename_section(".modinfo", ".other"),
    "name-missing": lambda m: m.set_info("name", None),
    "vermagic-release": other_release,
    "vermagic-release-without-versions": other_release_without_versions,
    "vermagic-flags": lambda m: m.set_info("vermagic", m.info("vermagic").replace("SMP ", "")),
    "vermagic-last-space": lambda m: m.set_info("vermagic", m.info("vermagic")[:-1] + "_"),
    "vermagic-missing": lambda m: m.set_info("vermagic", None),
    "crc-of-import": lambda m: m.set_version(IMPORT, 1),
    "crc-of-module-layout": lambda m: m.set_version("module_layout", 1),
    "crc-of-import-missing": lambda m: m.set_version(IMPORT, None),
    "crc-of-module-layout-missing": lambda m: m.set_version("module_layout", None),
    "crc-of-unused-symbol": lambda m: m.set_version("vfs_fsync", 1),
    "crcs-missing": lambda m: m.rename_section("__versions", "__unused"),
    "extended-crcs-without-names": lambda m: extended_versions(m, 1, None),
    "extended-crcs-outnumber-names": lambda m: extended_versions(m, 3, b"kfree\0"),
    "extended-crc-wrong": lambda m: extended_versions(m, 1, IMPORT.encode() + b"\0"),
    "import-unknown": lambda m: m.add_symbol("no_such_symbol"),
    "import-not-exported": lambda m: m.add_symbol("kallsyms_lookup_name"),
    "import-weak": lambda m: m.add_symbol("no_such_symbol", info=WEAK),
    "import-offset-table": lambda m: m.add_symbol("_GLOBAL_OFFSET_TABLE_"),
    "common-symbol": lambda m: m.add_symbol("counter", section=SHN_COMMON),
    "common-symbol-of-lto": lambda m: m.add_symbol("__gnu_lto_v1", section=SHN_COMMON),
    "licence-proprietary": lambda m: m.set_info("license", "Proprietary"),
    "licence-misspelt": lambda m: m.set_info("license", "GPLv2"),
    "licence-missing": lambda m: m.set_info("license", None),
    "licence-dual": lambda m: m.set_info("license", "Dual MIT/GPL"),
    "namespace-unused": lambda m: m.set_info("import_ns", "NO_SUCH_NAMESPACE"),
    "namespace-of-a-module": lambda m: m.set_info("import_ns", "module:kvm"),
    "depends-on-nothing-real": lambda m: m.set_info("depends", "no_such_module"),
    "staging": lambda m: m.set_info("staging", "Y"),
    "out-of-tree": lambda m: m.set_info("intree", None),
    "livepatch": lambda m: m.set_info("livepatch", "Y"),
    "relocation-unknown": lambda m: m.relocations(".init.text")[0].set(type=200),
    "relocation-through-got": lambda m: m.relocations(".init.text")[0].set(
        type=R_X86_64_REX_GOTPCRELX if m.is_x86 else R_AARCH64_ADR_GOT_PAGE),
    "relocation-overflows": lambda m: m.relocations(THIS_MODULE)[0].set(
        type=R_X86_64_32 if m.is_x86 else R_AARCH64_ABS32),
    "relocation-without-addends": lambda m: m.section(".rela.exit.text").set(type=SHT_REL),
    "relocation-target-filled": lambda m: m.poke(m.section(THIS_MODULE), m.relocations(THIS_MODULE)[0].offset, b"\1"),
    "relocation-repeated": relocate_twice,
    "relocation-in-unloaded-section": unknown_relocation_in_unloaded_section,
    "stub-section-missing": lambda m: m.rename_section(".plt", ".other"),
    "per-cpu-small": lambda m: m.add_section(".data..percpu", bytes(64), SHF_ALLOC | SHF_WRITE),
    "per-cpu-large": lambda m: m.add_section(".data..percpu", bytes(16384), SHF_ALLOC | SHF_WRITE),
    "btf-missing": lambda m: m.rename_section(".BTF", ".other"),
    "btf-magic": lambda m: btf_header(m).set(magic=0),
    "btf-version": lambda m: btf_header(m).set(version=9),
    "btf-strings-outside": lambda m: btf_header(m).set(strings_size=1 << 24),
    "btf-name-outside": lambda m: first_btf_type(m).set(name=0xfffff0),
    "btf-names-shifted-by-1": lambda m: shift_btf_names(m, 1),
    "btf-names-shifted-by-3": lambda m: shift_btf_names(m, 3),
    "btf-names-shifted-by-900": lambda m: shift_btf_names(m, 900),
    "btf-kind-unknown": lambda m: first_btf_type(m).set(kind=31),
    "signature-too-long": lambda m: with_signature_info(m, 4, b"\x7f"),
    "signature-of-other-kind": lambda m: with_signature_info(m, 10, b"\x01"),
    "signature-info-filled": lambda m: with_signature_info(m, 12, b"\x01"),
    "signature-garbled": lambda m: bytes(m) + bytes(16) + m.signature[16:],
    "signature-of-unknown-key": with_unknown_key,
    "signature-with-attributes": lambda m: signed_by_openssl(m, "-nosmimecap"),
    "signature-not-detached": lambda m: signed_by_openssl(m, "-noattr", "-nodetach"),
    "changed-after-signing": changed_after_signing,
})
edits({
    "this-module-larger": lambda m: resize_this_module(m, 64),
    "this-module-smaller": lambda m: resize_this_module(m, -64),
    "this-module-twice": lambda m: m.add_section(THIS_MODULE, m.read(m.section(THIS_MODULE)), SHF_ALLOC | SHF_WRITE),
    "this-module-without-bytes": lambda m: m.section(THIS_MODULE).set(type=SHT_NOBITS),
    "this-module-not-loaded": lambda m: m.section(THIS_MODULE).set(flags=SHF_WRITE),
    "modinfo-twice": lambda m: m.add_section(".modinfo", b"license=GPL\0", SHF_ALLOC),
    "symbol-table-twice": lambda m: m.section(".comment").set(type=SHT_SYMTAB, link=m.section(".symtab").link),
    "xz.ko.xz": xz,
    "xz-crc64.ko.xz": lambda m: xz(m, lzma.CHECK_CRC64),
    "xz-sha256.ko.xz": lambda m: xz(m, lzma.CHECK_SHA256),
    "xz-unchecked.ko.xz": lambda m: xz(m, lzma.CHECK_NONE),
    "xz-delta-filter.ko.xz": lambda m: xz(m, filters=[dict(id=lzma.FILTER_DELTA)]),
    "xz-cut.ko.xz": lambda m: xz(m)[:-100],
    "gzip.ko.gz": lambda m: gzip.compress(m.signed),
    "zstd.ko.zst": zstd,
}, since=(6, 4))
edits({
    "section-names-not-strings": lambda m: m.section(".shstrtab").set(type=SHT_PROGBITS),
    "symbol-names-not-strings": lambda m: m.section(".strtab").set(type=SHT_PROGBITS),
    "symbol-names-unterminated": lambda m: unterminate(m, ".strtab"),
    "symbol-names-start-with-text": lambda m: m.poke(m.section(".strtab"), 0, b"x"),
})
edits({
    "symbol-name-outside": lambda m: m.symbols["init_module"].set(name=1 << 24),
    "symbol-section-outside": lambda m: m.add_symbol("stray", section=999),
}, since=(7, 0))
edits({
    "licence-proprietary-allowed": lambda m: m.set_info("license", "Proprietary"),
    "export-of-the-kernel": lambda m: rename_export(m, b"crc_itu_t_table", b"kfree"),
    "exports-without-crcs": lambda m: m.rename_section("__kcrctab", "__other"),
    "exports-without-flags": lambda m: m.rename_section("__kflagstab", "__other"),
}, module=EXPORTER)
edits({"namespace-not-imported": lambda m: m.set_info("import_ns", m.info("import_ns") + "_NOT")}, module="xcbc")
