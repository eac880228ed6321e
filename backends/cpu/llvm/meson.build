llvm_modules += shared_module(
  llvm_module_name,
  files('access.cpp', 'emitter.cpp', 'module.cpp', 'operators.cpp', 'printer.cpp'),
  dependencies: [llvm_dep, threads_dep],
  link_depends: 'exports.map',
  install: true,
  install_dir: library_dir,
  install_tag: 'runtime',
  kwargs: library_code + {
    # LLVM's inline code must match its libraries, which have neither assertions nor sanitizers.
    'cpp_args': library_code['cpp_args'] + '-DNDEBUG',
    'override_options': library_code['override_options'] + 'b_sanitize=none',
    'link_args': library_code['link_args'] + [
      '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
      '-Wl,--wrap=__cxa_atexit',
      '-Wl,--gc-sections',
      '-Wl,--as-needed',
      '-Wl,--no-undefined',
    ],
  },
)
