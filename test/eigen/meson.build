eigen_tests = executable(
  'eigen_tests',
  files(
    '../support/allocations.cpp',
    'agree.cpp',
    'background_test.cpp',
    'dense_test.cpp',
    'products_test.cpp',
    'statements_test.cpp',
    'tensor_test.cpp',
  ),
  link_whole: test_main,
  link_with: test_support,
  dependencies: [sinter_dep, eigen_dep, fmt_dep, threads_dep, catch2_dep],
  kwargs: test_target,
)
test('eigen', eigen_tests, timeout: test_timeout)
