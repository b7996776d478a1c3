/* A machine as an Instance. */
#pragma once

#include "daemon/runtime/instance.h"
#include "daemon/runtime/vm/qemu/machine.h"

/* Takes MACHINE, and returns NULL if that is. */
Instance *vm_instance_new(Runtime *runtime, Machine *machine);

/* Fills in the functions that take an instance. */
void vm_instance_fill_table(Runtime *runtime);
