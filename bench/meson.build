# The benchmarks run these in guests, so they are static.
foreach name : ['stopwatch', 'wire']
  executable(name, 'programs' / name + '.c',
    include_directories: top,
    dependencies: json_c.partial_dependency(compile_args: true),
    link_args: '-static',
    pie: false,
    override_options: ['b_pie=false'],
  )
endforeach
