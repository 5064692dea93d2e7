from glob import glob

from setuptools import Extension, setup

core = Extension(
    "hsprobe._core",
    sources=sorted(glob("native/**/*.c", recursive=True)),
    depends=sorted(glob("native/**/*.h", recursive=True)),
    include_dirs=["native", *glob("/usr/include/libdwarf*")],
    define_macros=[("_GNU_SOURCE", None)],
    extra_compile_args=["-std=c11", "-fno-strict-aliasing", "-fvisibility=hidden", "-pthread"],
    libraries=["dwarf", "elf", "z", ":libstdc++.so.6", "dl"],
    py_limited_api=True,
)

setup(ext_modules=[core])
