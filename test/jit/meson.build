unit_test_sources += files(
  'archive_test.cpp',
  'disk_cache_test.cpp',
  'failures_test.cpp',
  'series_test.cpp',
  'storage_test.cpp',
  'temporaries_test.cpp',
  'tuner_test.cpp',
)
