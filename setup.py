import os
from concurrent.futures import ThreadPoolExecutor
from glob import glob

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SOURCES = sorted(glob("native/**/*.c", recursive=True))
UNPACKER = [path for path in SOURCES if "/unpack/" in path]
# Most libdwarfs keep their headers in a folder of their own, each under another name.
LIBDWARF = os.environ.get("LIBDWARF_PREFIX", "/usr")


def extension(name, sources, libraries):
    return Extension(
        name,
        sources=sources,
        depends=sorted(
            glob("native/**/*.h", recursive=True) + glob("native/**/*.def", recursive=True)
        ),
        include_dirs=["native", *glob(f"{LIBDWARF}/include/libdwarf*/"), f"{LIBDWARF}/include"],
        library_dirs=[f"{LIBDWARF}/lib"],
        runtime_library_dirs=[f"{LIBDWARF}/lib"] if LIBDWARF != "/usr" else [],
        define_macros=[("_GNU_SOURCE", None)],
        extra_compile_args=["-std=c11", "-fno-strict-aliasing", "-fvisibility=hidden", "-pthread"],
        libraries=libraries,
        py_limited_api=True,
    )


class ParallelBuild(build_ext):
    """setuptools compiles the files of one extension in turn."""

    def build_extensions(self):
        compile_in_turn = self.compiler.compile

        def compile_at_once(sources, **options):
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                return list(pool.map(lambda path: compile_in_turn([path], **options)[0], sources))

        self.compiler.compile = compile_at_once
        super().build_extensions()


setup(
    cmdclass={"build_ext": ParallelBuild},
    ext_modules=[
        extension(
            "hsprobe._core",
            [path for path in SOURCES if path not in UNPACKER],
            ["dwarf", "elf", "z", ":libstdc++.so.6", "dl", "m"],
        ),
        extension(
            "hsprobe._unpack",
            [*UNPACKER, "native/base/error.c", "native/target/file_kinds.c"],
            ["archive", "z"],
        ),
    ],
)
