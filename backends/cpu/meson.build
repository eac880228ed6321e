# The version is in the name because the module shares the library's internal types.
llvm_module_name = 'sinter-llvm-' + meson.project_version()
llvm_modules = []

if llvm_dep.found()
  subdir('llvm')
endif
subdir('heuristics')
subdir('math')

cpu_lib = static_library(
  'sinter_cpu',
  files(
    'backend.cpp',
    'candidates.cpp',
    'compiler.cpp',
    'evaluate.cpp',
    'flatten.cpp',
    'heuristics.cpp',
    'image.cpp',
    'host_program.cpp',
    'interpreter.cpp',
    'isa.cpp',
    'matrices.cpp',
    'pool.cpp',
    'queue.cpp',
    'target.cpp',
  ) + cpu_heuristics_sources + cpu_math_sources,
  dependencies: [jit_dep, dl_dep],
  # Whatever links this layer needs the module at run time.
  link_depends: llvm_modules,
  kwargs: layer + {'cpp_args': layer['cpp_args'] + '-DSINTER_LLVM_MODULE="lib@0@.so"'.format(llvm_module_name)},
)
cpu_dep = declare_dependency(link_with: cpu_lib, dependencies: [jit_dep, dl_dep])
