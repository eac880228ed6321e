project(
  'sinter',
  'cpp',
  version: '0.1.0',
  meson_version: '>=1.0.0',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'optimization=2', 'warning_level=2'],
)

cpp = meson.get_compiler('cpp')
# Fused answers are the unfused answers only if the host code that folds constants rounds as kernels do.
add_project_arguments('-ffp-contract=off', language: 'cpp')

public_includes = include_directories('include')
internal_includes = [public_includes, include_directories('.')]

# Each layer is a static library, so that unit tests can link what libsinter hides.
layer = {
  'include_directories': internal_includes,
  'gnu_symbol_visibility': 'inlineshidden',
  'pic': true,
}

subdir('third_party')
subdir('ir')
subdir('jit')
subdir('backends/cpu')
subdir('backends/cuda')
subdir('lib')

install_subdir('include/sinter', install_dir: get_option('includedir'))

if get_option('examples').allowed()
  subdir('examples')
endif
if get_option('tests').allowed()
  subdir('test')
endif
if get_option('benchmarks').allowed()
  subdir('bench')
endif
