jail_sources = files('jail.c', 'landlock.c', 'root.c', 'syscalls.c')
