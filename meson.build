project(
  'sinter',
  'cpp',
  version: '0.1.0',
  meson_version: '>=1.0.0',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'optimization=2', 'warning_level=2', 'werror=false'],
)

cpp = meson.get_compiler('cpp')
# Fused answers are the unfused answers only if the host code that folds constants rounds as kernels do.
add_project_arguments('-ffp-contract=off', language: 'cpp')

public_includes = include_directories('include')
internal_includes = [public_includes, include_directories('.')]

# How the library's code is built, whatever a host's project or CXXFLAGS ask of the rest.
library_code = {
  'include_directories': internal_includes,
  'gnu_symbol_visibility': 'inlineshidden',
  'override_options': ['cpp_std=c++20', 'cpp_eh=default', 'cpp_rtti=true', 'unity=off'],
  'cpp_args': ['-fno-fast-math'],
  # Without the first, GCC 12 adds a constructor that has the whole process flush subnormals to zero.
  # The build id keeps one build's entries in a cache folder from another's.
  'link_args': ['-fno-fast-math', '-Wl,--build-id'],
}
# Each layer is a static library, so that unit tests can link what libsinter hides.
layer = library_code + {'pic': true}

# A host that has sinter as a subproject gets the library alone, unless it asks for more.
with_tests = get_option('tests').disable_auto_if(meson.is_subproject())
with_examples = get_option('examples').disable_auto_if(meson.is_subproject())
with_benchmarks = get_option('benchmarks').disable_auto_if(meson.is_subproject())

subdir('third_party')

# A wheel has libsinter and its LLVM module beside the extension, and cannot hold a versioned name's links.
soversion = 0
library_dir = get_option('python') ? python.get_install_dir() / 'sinter' : get_option('libdir')
library_version = get_option('python') ? {} : {'version': meson.project_version(), 'soversion': soversion}

subdir('ir')
subdir('jit')
subdir('backends/cpu')
subdir('backends/cuda')
subdir('lib')
subdir(get_option('python') ? 'python' : 'packaging')

if with_examples.allowed()
  subdir('examples')
endif
if with_tests.allowed()
  subdir('test')
endif
if with_benchmarks.allowed()
  subdir('bench')
endif

summary({'CPU kernels (LLVM)': llvm_dep.found(), 'GPU kernels (CUDA)': cuda_dep.found()}, bool_yn: true)
