"""What is read without argparse is what argparse makes of it."""

import argparse
import itertools

from hsprobe.cli import Shell
from hsprobe.commands import commands
from hsprobe.commands.own_arguments import Parser
from hsprobe.errors import InputError

GRAMMAR = Shell.grammar
WORDS = (
    *("--core", "--core=a=b", "--core=", "--cor", "--pid", "--pid=7", "--json", "--json=1", "-h"),
    *("--debug-dir", "--debug-dir=d", "--live", "info", "7", "-7", "-", "--", "-x y", ""),
)


def outcome(read, words):
    try:
        options, rest = read(list(words))
    except InputError as error:
        return str(error)
    return vars(options), rest


def test_the_common_options():
    theirs = Parser(GRAMMAR.prog, GRAMMAR._common).parse_known_args
    assert all(each.is_plain_option for each in GRAMMAR._common)
    for words in itertools.product(WORDS, repeat=3):
        assert outcome(GRAMMAR._take_common, words) == outcome(theirs, words), words


def test_a_command_with_no_words_has_its_defaults():
    plain = [each for each in commands() if all(one.is_plain_option for one in each.arguments)]
    assert {"info", "nmt summary", "threads"} <= {each.name for each in plain}
    for command in plain:
        expected = Parser("", (*GRAMMAR._common, *command.arguments)).parse_args([])
        assert vars(GRAMMAR.parse(command.name.split())[1]) == vars(expected), command.name


def test_each_arguments_name_among_the_options():
    for command in commands():
        for each in command.arguments:
            assert (
                each.dest
                == argparse.ArgumentParser().add_argument(*each.names, **each.settings).dest
            )
