#pragma once

/* Tells systemd, if that started hutchd, of a STATE such as "READY=1". */
void notify_service_manager(const char *state);
