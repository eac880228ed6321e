subdir('ops')

sinter_lib = shared_library(
  'sinter',
  files(
    'assign.cpp',
    'bindings.cpp',
    'context.cpp',
    'cuts.cpp',
    'evaluate.cpp',
    'explain.cpp',
    'expression.cpp',
    'function.cpp',
    'layout.cpp',
    'node_builder.cpp',
    'primitives.cpp',
    'print.cpp',
    'program.cpp',
    'read.cpp',
    'selection.cpp',
  'tensor.cpp',
    'tensor_impl.cpp',
    'trace.cpp',
    'traced_function.cpp',
  ) + ops_sources,
  include_directories: internal_includes,
  dependencies: [jit_dep, cpu_dep, cuda_dep],
  gnu_symbol_visibility: 'inlineshidden',
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'exports.map', '-Wl,-Bsymbolic-functions'],
  link_depends: 'exports.map',
  version: meson.project_version(),
  soversion: 0,
  install: true,
)
sinter_dep = declare_dependency(link_with: sinter_lib, include_directories: public_includes)
meson.override_dependency('sinter', sinter_dep)

import('pkgconfig').generate(
  name: 'sinter',
  description: 'Lazy tensor expressions, fused and compiled for CPUs and NVIDIA GPUs',
  libraries: ['-L${libdir}', '-lsinter'],
)
