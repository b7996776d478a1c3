daemon_sources += files(
  'commands.c',
  'interpreter.c',
  'start-command.c',
  'startup.c',
)
