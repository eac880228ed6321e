ir_lib = static_library(
  'sinter_ir',
  files('scalar.cpp'),
  dependencies: fmt_dep,
  kwargs: layer,
)
ir_dep = declare_dependency(link_with: ir_lib, include_directories: internal_includes, dependencies: fmt_dep)
