jit_lib = static_library(
  'sinter_jit',
  files('fault.cpp', 'log.cpp'),
  dependencies: [ir_dep, spdlog_dep, tbb_dep, threads_dep],
  kwargs: layer,
)
jit_dep = declare_dependency(link_with: jit_lib, dependencies: [ir_dep, spdlog_dep, tbb_dep, threads_dep])
