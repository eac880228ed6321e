python.extension_module(
  '_core',
  files('binding/contexts.cpp', 'binding/functions.cpp', 'binding/module.cpp', 'binding/tensors.cpp'),
  dependencies: [sinter_dep, nanobind_dep, openmp_dep],
  subdir: 'sinter',
  install: true,
  # meson-python takes files from the build folder as they are, so install_rpath would not reach a wheel.
  kwargs: library_code + {'link_args': library_code['link_args'] + '-Wl,-rpath,$ORIGIN'},
)

install_subdir(
  'sinter',
  install_dir: python.get_install_dir(),
  install_tag: 'python-runtime',
  exclude_directories: ['__pycache__', 'torch/__pycache__', 'torch/_lowerings/__pycache__'],
)
