# With sinter's archive in subprojects/packagefiles: meson setup build && meson compile -C build && build/host

project('host', 'cpp', default_options: ['buildtype=release'])

sinter_dep = dependency('sinter', version: '>=0.1', default_options: ['llvm=enabled'])

executable(
  'host',
  'main.cpp',
  dependencies: sinter_dep,
  override_options: ['cpp_std=c++20'],
  install: true,
  install_rpath: '$ORIGIN/..' / get_option('libdir'),
)
