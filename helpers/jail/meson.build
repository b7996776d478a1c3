jail_sources = files('allowlist.c', 'denylist.c', 'jail.c', 'landlock.c', 'root.c')
