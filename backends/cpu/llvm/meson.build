llvm_modules += shared_module(
  llvm_module_name,
  files('access.cpp', 'emitter.cpp', 'module.cpp', 'operators.cpp', 'printer.cpp'),
  include_directories: internal_includes,
  dependencies: [llvm_dep, threads_dep],
  # LLVM's inline code must match its libraries, which have neither assertions nor sanitizers.
  cpp_args: '-DNDEBUG',
  override_options: ['b_sanitize=none'],
  gnu_symbol_visibility: 'inlineshidden',
  link_args: [
    '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
    '-Wl,--gc-sections',
    '-Wl,--as-needed',
    '-Wl,--no-undefined',
  ],
  link_depends: 'exports.map',
  install: true,
)
