/*
 * Applies a unit: files that are valid only together, such as a database and its log. Their
 * contents are staged first, so all of them stay unchanged if the link breaks or a program is using
 * any of them.
 */
#include "guest-agent/replica/receiver.h"

#include <stdio.h>
#include <string.h>

static Step *add_to(Steps *steps, const Delta *delta)
{
    size_t size = strlen(delta->path) + 1;
    Step *step = calloc(1, sizeof *step + size);

    if (!step)
        return NULL;
    step->delta = *delta;
    step->delta.path = memcpy(step->path, delta->path, size);
    STAILQ_INSERT_TAIL(steps, step, others);
    return step;
}

int unit_add_root(Receiver *receiver)
{
    return add_to(&receiver->roots, &receiver->delta) ? 0 : -ENOMEM;
}

int unit_add_step(Receiver *receiver)
{
    Step *step = add_to(&receiver->steps, &receiver->delta);
    int home = receiver->replica->home;

    if (!step)
        return -ENOMEM;
    if (step->delta.kind != DELTA_FILE && step->delta.kind != DELTA_SYMLINK)
        return 0;
    snprintf(step->staged, sizeof step->staged, "staged-%zu", receiver->step_count++);
    unlinkat(home, step->staged, 0);
    return place_contents(receiver, home, step->staged);
}

static bool is_in_use(Receiver *receiver)
{
    Step *root;

    watch_drain(receiver->replica);
    STAILQ_FOREACH (root, &receiver->roots, others) {
        Item *top = index_at(receiver->index, root->path);

        if (!top)
            return true;
        for (Item *item = top; item; item = index_next_beneath(top, item))
            if (place_is_in_use(receiver, item))
                return true;
    }
    return false;
}

static int take_step(Receiver *receiver, const Step *step, bool holds)
{
    Item *item = index_at(receiver->index, step->path);

    if (!item)
        return -ENOMEM;
    item->named = receiver->is_whole;
    if (holds) {
        place_hold(receiver, item);
        return 0;
    }
    receiver->delta = step->delta;
    receiver->staged = step->staged;
    return place_delta(receiver, item);
}

int unit_finish(Receiver *receiver)
{
    bool holds = (receiver->is_whole || !STAILQ_EMPTY(&receiver->steps)) && is_in_use(receiver);
    size_t count = 0;
    int result = 0;
    Step *step;

    STAILQ_FOREACH (step, &receiver->roots, others) {
        Item *top = index_at(receiver->index, step->path);

        if (top && receiver->is_whole)
            result = result ?: place_unnamed(receiver, top, holds);
        if ((top = index_at(receiver->index, step->path)))
            index_release(receiver->index, top);
    }
    STAILQ_FOREACH (step, &receiver->steps, others) {
        result = result ?: take_step(receiver, step, holds);
        if (++count % DELTAS_BETWEEN_DRAINS == 0)
            watch_drain(receiver->replica);
    }
    receiver->delta.path = NULL;
    unit_clear(receiver);
    return result;
}

static void free_steps(Receiver *receiver, Steps *steps)
{
    while (!STAILQ_EMPTY(steps)) {
        auto_free Step *step = STAILQ_FIRST(steps);

        STAILQ_REMOVE_HEAD(steps, others);
        if (*step->staged)
            unlinkat(receiver->replica->home, step->staged, 0);
    }
}

void unit_clear(Receiver *receiver)
{
    free_steps(receiver, &receiver->roots);
    free_steps(receiver, &receiver->steps);
    receiver->step_count = 0;
    receiver->staged = NULL;
}
