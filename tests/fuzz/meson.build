# NAME is built from fuzz-NAME.c with these dependencies.
fuzz_targets = {
  'tree': [tree],
  'link': [proto],
  'resume': [proto],
  'delta': [proto],
  'workspace-paths': daemon,
  'merge': daemon,
  'message': [proto],
  'egress-hello': egress,
  'egress-reply': egress,
  'egress-request': egress,
  'arguments': cli,
  'assignments': common,
  'quantity': common,
  'code': common,
  'ignore': cli,
  'records': cli,
  'envelope': daemon,
  'filter': daemon,
  'registry': daemon,
  'layout': builder_layout,
  'audit': daemon,
  'moment': daemon,
  'policy': daemon,
  'packet': agent_network,
  'dockerfile': daemon,
  'preview-request': daemon,
  'forwarder': daemon,
  'reply': daemon,
  'qmp': daemon,
  'privileged': privileged_request,
}

# With -Dfuzz=true (clang) they are libFuzzer programs. Otherwise they are only compiled.
foreach name, dependencies : fuzz_targets
  build_target('fuzz-' + name, 'fuzz-' + name + '.c',
    target_type: get_option('fuzz') ? 'executable' : 'static_library',
    include_directories: top,
    dependencies: [json_c, dependencies],
    link_args: get_option('fuzz') ? ['-fsanitize=fuzzer'] : [],
  )
endforeach
