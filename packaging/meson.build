# The three ways in which a host finds sinter: as a Meson subproject, by pkg-config, and by CMake.
install_subdir('../include/sinter', install_dir: get_option('includedir'))

meson.override_dependency('sinter', sinter_dep)

import('pkgconfig').generate(
  sinter_lib,
  description: 'Lazy tensor expressions, fused and compiled for CPUs and NVIDIA GPUs',
)

# Meson's cmake module would need CMake to be installed, and does not describe targets.
foreach name : ['sinter-config.cmake', 'sinter-config-version.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    format: 'cmake@',
    configuration: {
      'version': meson.project_version(),
      'soversion': soversion,
      'libdir': get_option('prefix') / get_option('libdir'),
      'includedir': get_option('prefix') / get_option('includedir'),
    },
    install_dir: get_option('libdir') / 'cmake/sinter',
    install_tag: 'devel',
  )
endforeach
