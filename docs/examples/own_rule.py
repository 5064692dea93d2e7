"""A command and a rule of your own: HSPROBE_SCRIPTS=own_rule.py hsprobe --core core backlog"""

from hsprobe.extend import Argument, command, rule, warning


@command("backlog", Argument("--over", type=int, default=0, help="only longer queues"))
def backlog(vm, options):
    """The length of each reference queue, by owner"""
    return {
        queue.owners[0].name if queue.owners else hex(queue.address): queue.length
        for queue in vm.refs.queues()
        if queue.length > options.over
    }


@rule("site.short-queues")
def short_queues(evidence):
    """No reference queue holds more than 500 references"""
    for queue in evidence.read(evidence.vm.refs.queue_lengths):
        if queue.length > 500:
            yield warning(queue.address, f"{queue.length} references wait here")
