subdir('eigen')
subdir('export')
subdir('ops')

sinter_lib = shared_library(
  'sinter',
  files(
    'assign.cpp',
    'backends.cpp',
    'bindings.cpp',
    'caches.cpp',
    'context.cpp',
    'cuts.cpp',
    'custom_kernel.cpp',
    'definitions.cpp',
    dlpack_dep.found() ? 'dlpack.cpp' : 'dlpack_absent.cpp',
    'evaluate.cpp',
    'explain.cpp',
    'expression.cpp',
    'function.cpp',
    'function_plans.cpp',
    'host_call.cpp',
    'layout.cpp',
    'memory.cpp',
    'node_builder.cpp',
    'primitives.cpp',
    'print.cpp',
    'program.cpp',
    'read.cpp',
    'returns.cpp',
    'scalar_function.cpp',
    'selection.cpp',
    'tensor.cpp',
    'tensor_impl.cpp',
    'trace.cpp',
    'traced_function.cpp',
    'writes.cpp',
  ) + eigen_sources + export_sources + ops_sources,
  dependencies: [jit_dep, cpu_dep, cuda_dep, dlpack_dep],
  link_depends: 'exports.map',
  install: true,
  install_dir: library_dir,
  install_tag: 'runtime',
  kwargs: library_code + library_version + {
    'link_args': library_code['link_args'] + [
      '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
      # Binding to a plugin's copy of an error's vtable would keep that plugin loaded for good.
      '-Wl,-Bsymbolic',
      # The caches and the worker threads outlive the plugin that brought sinter in.
      '-Wl,-z,nodelete',
    ],
  },
)
sinter_dep = declare_dependency(link_with: sinter_lib, include_directories: public_includes)
