#include "daemon/engine/engine.h"

Engine *engine_ref(Engine *engine)
{
    return g_atomic_rc_box_acquire(engine);
}

void engine_unref(Engine *engine)
{
    g_atomic_rc_box_release(engine);
}
