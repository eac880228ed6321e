python.extension_module(
  '_core',
  files('binding/contexts.cpp', 'binding/functions.cpp', 'binding/module.cpp', 'binding/tensors.cpp'),
  dependencies: [sinter_dep, nanobind_dep, openmp_dep],
  subdir: 'sinter',
  install: true,
  # With an older Meson, a wheel gets the file from the build folder as it is.
  build_rpath: '$ORIGIN',
  install_rpath: '$ORIGIN',
  kwargs: library_code,
)

install_subdir(
  'sinter',
  install_dir: python.get_install_dir(),
  install_tag: 'python-runtime',
  exclude_directories: ['__pycache__', 'torch/__pycache__', 'torch/_lowerings/__pycache__'],
)
