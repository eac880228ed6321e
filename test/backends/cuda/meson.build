unit_test_sources += files(
  'backend_test.cpp',
  'expressions_test.cpp',
  'printer_test.cpp',
  'products_test.cpp',
  'queue_test.cpp',
  'trial.cpp',
)
