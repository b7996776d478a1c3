jail_sources = files('landlock.c', 'main.c', 'root.c', 'user.c')
