"""The `jvm` command in gdb and lldb."""
