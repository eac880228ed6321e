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

subdir('guest')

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

# The reference evaluator goes through every element, so it is optimised a little.
test_support = static_library(
  'test_support',
  files(
    'support/check.cpp',
    'support/expr.cpp',
    'support/folds.cpp',
    'support/guarded_memory.cpp',
    'support/indexing.cpp',
    'support/inputs.cpp',
    'support/matmul.cpp',
    'support/number.cpp',
    'support/operators.cpp',
    'support/places.cpp',
    'support/products.cpp',
    'support/programs.cpp',
    'support/reductions.cpp',
    'support/scans.cpp',
    'support/views.cpp',
  ),
  dependencies: [fmt_dep, catch2_dep, cuda_headers_dep, dl_dep],
  kwargs: test_target + {'override_options': ['optimization=1']},
)

api_test_sources = files(
  '../bench/agreement.cpp',
  '../bench/sweep/cases.cpp',
  '../bench/sweep/fields.cpp',
  '../bench/workloads.cpp',
  'support/allocations.cpp',
)
subdir('lib')

api_tests = executable(
  'api_tests',
  api_test_sources,
  link_whole: test_main,
  link_with: test_support,
  dependencies: [sinter_dep, fmt_dep, threads_dep, catch2_dep, cudart_dep, dlpack_dep],
  kwargs: test_target,
)

# The slow tags run side by side, and one more shard takes every test that has none of them.
other_tags = ''
foreach tag : api_test_shards
  test(tag, api_tests, args: '[@0@]'.format(tag), timeout: test_timeout)
  other_tags += '~[@0@]'.format(tag)
endforeach
test('api', api_tests, args: other_tags, timeout: test_timeout)

subdir('long')

if eigen_dep.found()
  subdir('eigen')
endif
