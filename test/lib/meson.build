api_test_sources += files(
  'accuracy_test.cpp',
)
