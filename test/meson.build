if not catch2_dep.found()
  subdir_done()
endif

# Tests spend their time in libsinter and in the compiler, so their own code is not worth optimising.
test_target = {
  'include_directories': internal_includes,
  'override_options': ['optimization=0'],
  'build_by_default': false,
}
test_timeout = 900

test_main = static_library('test_main', 'support/main.cpp', dependencies: catch2_dep, kwargs: test_target)

unit_test_sources = []
subdir('ir')
subdir('jit')
subdir('backends/cpu')
if cuda_dep.found()
  subdir('backends/cuda')
endif

unit_tests = executable(
  'unit_tests',
  unit_test_sources,
  link_whole: test_main,
  dependencies: [ir_dep, jit_dep, cpu_dep, cuda_dep, catch2_dep],
  kwargs: test_target,
)
test('unit', unit_tests, timeout: test_timeout)

api_test_sources = files('support/places.cpp')
subdir('lib')

api_tests = executable(
  'api_tests',
  api_test_sources,
  link_whole: test_main,
  dependencies: [sinter_dep, fmt_dep, threads_dep, catch2_dep],
  kwargs: test_target,
)
test('api', api_tests, timeout: test_timeout)
