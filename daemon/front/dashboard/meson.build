daemon_sources += files(
  'dashboard.c',
  'pages.c',
  'tokens.c',
  'xterm.c',
)
