unit_test_sources += files(
  'index_test.cpp',
  'literals_test.cpp',
  'ranges_test.cpp',
  'region_test.cpp',
  'schedule_test.cpp',
  'schedule_text_test.cpp',
  'tiles_test.cpp',
)
