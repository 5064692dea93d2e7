"""The longest ArrayLists, and what holds them: python3 largest_lists.py CORE"""

import sys

import hsprobe

with hsprobe.open_core(sys.argv[1]) as vm:
    lists = vm.heap.objects("java.util.ArrayList", live=True)
    for each in sorted(lists, key=lambda each: each.size)[:-4:-1]:
        path = vm.heap.path_from_root(each.address_)
        print(each.size, path.root, *(step.via for step in path.steps[1:]))
