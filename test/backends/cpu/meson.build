unit_test_sources += files(
  'access_test.cpp',
  'backend_test.cpp',
  'control_test.cpp',
  'harness.cpp',
  'interpreter_test.cpp',
  'operators_test.cpp',
  'pool_test.cpp',
)
if llvm_dep.found()
  unit_test_sources += files('image_test.cpp', 'module_test.cpp')
endif
