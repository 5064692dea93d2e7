"""The three NMT regions with the most committed memory: python3 biggest_regions.py CORE"""

import sys

import hsprobe

with hsprobe.open_core(sys.argv[1]) as vm:
    for region in sorted(vm.nmt.regions(), key=lambda region: region.committed)[:-4:-1]:
        print(f"{region.committed:>12}  {region.start:#x}  {region.tag}")
