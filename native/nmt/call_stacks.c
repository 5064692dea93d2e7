#include "nmt/call_stacks.h"

#include "layout/fit.h"

enum { MAX_DEPTH = 64 };

static const hs_nmt_stack EMPTY;

hs_nmt_stacks hs_nmt_stacks_begin(hs_probe *p, bool wanted) {
    hs_field frames = hs_field_of(p, "NativeCallStack", "_stack");
    return (hs_nmt_stacks){.wanted = wanted,
                           .frames_offset = frames.offset,
                           .depth = hs_bounded(p, frames.count, MAX_DEPTH, "the depth of a stack")};
}

static bool same_frames(const hs_nmt_stack *stack, const uint64_t *pcs, size_t count) {
    bool same = stack->frames.count == count;
    for (size_t i = 0; same && i < count; i++)
        same = stack->frames.items[i].address == pcs[i];
    return same;
}

const hs_nmt_stack *hs_nmt_stack_at(hs_probe *p, hs_nmt_stacks *stacks, uint64_t address) {
    uint64_t pcs[MAX_DEPTH];
    size_t count = 0;
    if (!stacks->wanted || !address ||
        !hs_read(p, address + stacks->frames_offset, pcs, stacks->depth * sizeof *pcs))
        return &EMPTY;
    while (count < stacks->depth && pcs[count])
        count++;
    uint64_t key = hs_hash(pcs, count * sizeof *pcs);
    hs_nmt_stack *stack;
    while ((stack = hs_map_get(&stacks->by_hash, key)) && !same_frames(stack, pcs, count))
        key += 2;
    if (stack || !count || !(stack = hs_alloc(p, 1, sizeof *stack)))
        return stack ? stack : &EMPTY;
    for (size_t i = 0; i < count; i++)
        HS_PUSH(p, &stack->frames, (hs_location){.address = pcs[i]});
    /* A stack that was read a word early does not begin in code, and a late one is never full. */
    stacks->plausible += count == stacks->depth && hs_target_file(p->target, pcs[0]) &&
                         hs_target_file(p->target, pcs[count - 1]);
    hs_map_put(&stacks->by_hash, key, stack, &p->error);
    return stack;
}

void hs_nmt_validate_stacks(hs_probe *p, const hs_nmt_stacks *stacks) {
    if (stacks->wanted && stacks->plausible * 4 <= stacks->by_hash.count)
        hs_misfit(p, "the call stacks do not point into code");
}

void hs_nmt_name_frames(hs_probe *p, const hs_nmt_stack *stack) {
    if (stack->frames.count && !stack->frames.items[0].module)
        HS_EACH (frame, &stack->frames)
            *frame = hs_locate(p->target, frame->address, &p->arena);
}
