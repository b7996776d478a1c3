check = dependency('check')

# NAME is built from test-NAME.c, which defines test_suite(), with these dependencies.
unit_tests = {
  'output': [agent_output],
  'tree': [tree],
  'frame': [proto],
  'link': [proto],
  'delta': [proto],
  'message': [proto],
  'egress': egress,
  'arguments': cli,
  'assignments': common,
  'quantity': common,
  'gnutls-random': gnutls_random,
  'ignore': cli,
  'records': cli,
  'privileged': privileged_request,
  'dns': [agent_network, cc.find_library('resolv')],
}

foreach file : run_command('sh', '-c', 'cd "$0"; ls test-*.c', meson.current_source_dir(), check: true).stdout().split()
  if file.substring(5, -2) not in unit_tests
    unit_tests += {file.substring(5, -2): daemon}
  endif
endforeach

foreach name, dependencies : unit_tests
  test(name,
    executable('test-' + name, 'test-' + name + '.c', 'main.c',
      include_directories: top,
      dependencies: [check, glib, json_c, dependencies],
    ),
    env: {'HUTCH_STORED': meson.current_source_dir() / 'stored'},
    suite: 'unit',
    timeout: 300,
  )
endforeach
